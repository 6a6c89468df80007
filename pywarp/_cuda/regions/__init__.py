"""The regions engine on a GPU."""
