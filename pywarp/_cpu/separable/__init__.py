"""The separable engine on the CPU."""
