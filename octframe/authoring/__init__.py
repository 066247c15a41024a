"""Tools for the authors of plugins and pipelines."""
