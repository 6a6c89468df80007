"""What the PyTorch and JAX adapters share: a few primitives, and each rule about them, once."""
