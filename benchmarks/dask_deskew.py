"""Deskew a uint16 volume from Zarr to Zarr, on workers that together hold a quarter of it.

    python benchmarks/dask_deskew.py [--operator warp] [--workers 2] [--memory-mib 384] [--ratio 4]

It needs requirements/adapters.txt, Linux or macOS, and disk for a little over twice the volume.
The stores are not compressed. Every voxel of the result is checked against SciPy.
"""

import argparse
import math
import os
import resource
import sys
import tempfile
import time

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from scipy import ndimage

import pywarp
import pywarp.dask

MIB = 2**20
ROWS, COLUMNS = 512, 2048  # of the camera
CHUNKS = (64, 128, 256)
POINT_CHUNKS = (32, 128, 256)  # a position takes twelve times the memory of a voxel
TILT, STEP = math.radians(30), 1.0
MATRIX = np.array(  # from (z, x, y) in the specimen to (frame, row, y) in the scan
    [[-1 / (math.tan(TILT) * STEP), 1 / STEP, 0, 0], [1 / math.sin(TILT), 0, 0, 0.25], [0, 0, 1, 0]]
)


def patterns(frames: int) -> tuple[np.ndarray, np.ndarray]:
    """The scan is the sum of a random plane and a random line, so 2-D warps predict its deskew."""
    rng = np.random.default_rng(0)
    return rng.integers(0, 2**15, (frames, ROWS), "u2"), rng.integers(0, 2**15, COLUMNS, "u2")


def new_store(path: str, shape: tuple[int, ...], chunks: tuple[int, ...]) -> zarr.Array:
    return zarr.open_array(
        path, mode="w", shape=shape, chunks=chunks, dtype="u2", zarr_format=2, compressor=None
    )


def write_scan(path: str, frames: int) -> None:
    plane, line = patterns(frames)
    scan = da.from_array(plane, CHUNKS[:2])[..., None] + da.from_array(line, CHUNKS[2])
    scan.store(new_store(path, scan.shape, CHUNKS), lock=False)


def largest_error(path: str, frames: int) -> float:
    result, (plane, line) = da.from_zarr(path), patterns(frames)

    def warped(image: np.ndarray) -> da.Array:
        flat = ndimage.affine_transform(
            image, MATRIX[:2, :2], MATRIX[:2, 3], result.shape[:2], "f4", 1, "grid-constant"
        )
        return da.from_array(flat, result.chunks[:2])[..., None]

    expected = warped(plane) + warped(np.ones_like(plane)) * da.from_array(line, result.chunks[2:])
    return float(abs(result - expected).max().compute())


def deskew(operator: str, scan: da.Array, shape: tuple[int, ...]) -> da.Array:
    """The same map as a matrix, as chunked coordinates, or as a chunked field before a matrix."""
    if operator == "warp":
        return pywarp.dask.warp(scan, MATRIX, shape)
    if operator == "deform":
        field = da.full((3, *shape), 0.5, dtype="f4", chunks=(3, *POINT_CHUNKS))
        return pywarp.dask.deform(
            scan, field, MATRIX @ (np.eye(4) - np.outer([1, 1, 1, 0], [0, 0, 0, 0.5]))
        )
    z, x, y = (da.arange(n, chunks=size) for n, size in zip(shape, POINT_CHUNKS, strict=True))
    frames, rows = (row[0] * z[:, None, None] + row[1] * x[:, None] + row[3] for row in MATRIX[:2])
    return pywarp.dask.sample(scan, (frames, rows, y))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (sys.platform == "darwin" or 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--operator", choices=["warp", "sample", "deform"], default="warp")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory-mib", type=int, default=384, help="the limit of each worker")
    parser.add_argument("--ratio", type=float, default=4, help="the volume over all the limits")
    parser.add_argument("--folder", help="where to keep the stores while it runs")
    options = parser.parse_args()
    limit = options.workers * options.memory_mib * MIB
    frames = math.ceil(options.ratio * limit / (2 * ROWS * COLUMNS))
    shape = round(ROWS * math.sin(TILT)), round(frames * STEP + ROWS * math.cos(TILT)), COLUMNS

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        scan_path, result_path = f"{folder}/scan.zarr", f"{folder}/deskewed.zarr"
        cluster = LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            memory_limit=options.memory_mib * MIB,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=folder,
        )
        with cluster, Client(cluster) as client:
            processes = client.run(os.getpid)
            write_scan(scan_path, frames)
            started = time.perf_counter()
            scan = da.from_zarr(scan_path)
            deskewed = deskew(options.operator, scan, shape)
            planned = time.perf_counter()
            deskewed.store(new_store(result_path, shape, deskewed.chunksize), lock=False)
            seconds = time.perf_counter() - started
            peaks = client.run(peak_bytes).values()
            if client.run(os.getpid) != processes:
                sys.exit("A worker ran out of memory and was restarted.")
        error = largest_error(result_path, frames)

    pywarp.show_config()
    print(f"workers       {options.workers}, each of 1 thread and {options.memory_mib} MiB")
    print(f"input         {scan.shape}, {scan.nbytes / MIB:.0f} MiB, chunks of {CHUNKS}")
    print(f"              {scan.nbytes / limit:.2f} times the workers' total limit")
    print(f"output        {shape}, {deskewed.nbytes / MIB:.0f} MiB")
    print(f"time          {seconds:.1f} s, of which {planned - started:.1f} s built the graph")
    print(f"throughput    {scan.nbytes / MIB / seconds:.0f} MiB/s of input")
    print(f"peak memory   {', '.join(f'{peak / MIB:.0f} MiB' for peak in peaks)} (resident)")
    print(f"largest error {error:.2f}, of which 0.5 is the rounding to uint16")
    if not error <= 1:
        sys.exit("The result is wrong.")


if __name__ == "__main__":
    main()
