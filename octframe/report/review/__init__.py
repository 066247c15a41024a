"""The editor in the browser, and its server."""
