"""Errors, files and threads: what every other part uses."""
