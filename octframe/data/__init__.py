"""Scans, boundaries, regions and their geometry."""
