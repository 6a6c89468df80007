"""The separable engine on a GPU."""
