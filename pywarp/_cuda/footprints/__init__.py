"""The footprints engine on a GPU."""
