"""The footprints engine on the CPU."""
