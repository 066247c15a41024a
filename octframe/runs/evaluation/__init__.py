"""Judging a model against labelled scans."""
