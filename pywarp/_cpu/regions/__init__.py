"""The regions engine on the CPU."""
