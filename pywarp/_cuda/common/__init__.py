"""What the GPU's engines share: the device, its kernels and their arguments."""
