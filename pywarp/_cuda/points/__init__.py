"""The points engine on a GPU."""
