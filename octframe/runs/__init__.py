"""Runs over many scans that write an output folder: cohorts, evaluations and studies."""
