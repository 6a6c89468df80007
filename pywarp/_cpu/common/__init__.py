"""What the CPU's engines share: threads, items, rows and the table of kernels."""
