"""Comparing variants of pipelines by cross-validation."""
