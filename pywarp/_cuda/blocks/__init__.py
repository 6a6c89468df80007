"""The blocks engine on a GPU."""
