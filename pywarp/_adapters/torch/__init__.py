"""What stands behind pywarp.torch."""
