"""What plugins implement: the protocols, the hooks and parameters, and the registry that finds them."""
