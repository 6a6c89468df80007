"""What stands behind pywarp.jax."""
