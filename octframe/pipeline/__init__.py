"""Pipelines: validating them, calling their stages, and storing them as models."""
