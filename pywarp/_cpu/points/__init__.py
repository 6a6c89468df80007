"""The points engine on the CPU."""
