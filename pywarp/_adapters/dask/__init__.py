"""What stands behind pywarp.dask."""
