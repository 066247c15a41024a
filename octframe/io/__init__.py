"""Finding and reading scans, data sets and tables."""
