"""Deskew a stage-scanned light-sheet volume from Zarr to Zarr with Dask, with a progress bar.

The specimen is a micrograph of colonic glands from the Center for Microscopy and Molecular Imaging
(no known copyright restrictions), from scikit-image, laid on a rippled sheet. The scan is
simulated.
"""

import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import skimage.data
from dask.diagnostics import ProgressBar
from matplotlib.figure import Figure

import pywarp
import pywarp.dask

TILT = np.radians(30)  # of the light sheet against the stage
STEP = 0.8  # of the stage between frames, in camera pixels


def specimen(stain: np.ndarray, depth: int, z: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The brightness at heights `z` and stage positions `x`, with a last axis along y."""
    x = x - depth / np.tan(TILT)  # start where the sheet has fully entered the scan
    y = np.arange(len(stain))
    lines = pywarp.sample(stain, [x], axes=0, method="spline3").clip(0)
    middle = depth * (0.5 + 0.25 * np.sin(12 * x[..., None] / len(y)) * np.cos(5 * y / len(y)))
    return (1000 + 50000 * lines * np.exp(-(((z[..., None] - middle) / (depth / 12)) ** 2))).round()


def scan(stain: np.ndarray, depth: int) -> da.Array:
    """The camera's frames, as (frame, row, y). A row further down is deeper and further along."""
    rows = np.arange(round(depth / np.sin(TILT)))
    count = round((len(stain) + depth / np.tan(TILT)) / STEP)

    def expose(frames: np.ndarray) -> np.ndarray:
        x = frames[:, None] * STEP + rows * np.cos(TILT)
        return specimen(stain, depth, rows * np.sin(TILT), x).astype(np.uint16)

    frames = da.arange(count, chunks=32)
    chunks = (frames.chunks[0], len(rows), len(stain))
    return frames.map_blocks(expose, new_axis=(1, 2), chunks=chunks, meta=np.empty((0, 0, 0), "u2"))


def main(size: int = 320, output: Path = Path("deskew.png")) -> float:
    photo = pywarp.resize(skimage.data.immunohistochemistry().mean(2), (size, size))
    stain, depth = 1 - photo / 255, size // 4

    with tempfile.TemporaryDirectory() as folder:
        print("Scanning")
        with ProgressBar():
            scan(stain, depth).rechunk((32, size // 4, size // 2)).to_zarr(f"{folder}/raw.zarr")

        raw = da.from_zarr(f"{folder}/raw.zarr")
        start = depth / np.tan(TILT)
        matrix = [  # from (z, x, y) in the specimen to (frame, row, y) in the scan
            [-1 / (np.tan(TILT) * STEP), 1 / STEP, 0, start / STEP],
            [1 / np.sin(TILT), 0, 0, 0],
            [0, 0, 1, 0],
        ]
        lazy = pywarp.dask.warp(raw, matrix, (depth, size, size), method="cubic", boundary="edge")
        print(f"Deskewing {raw.shape} to {lazy.shape}, in {lazy.npartitions} chunks")
        with ProgressBar():
            lazy.to_zarr(f"{folder}/deskewed.zarr")

        deskewed = da.from_zarr(f"{folder}/deskewed.zarr")
        section = deskewed[:, :, size // 8].compute()
        views = {
            "the scan, projected along the rows": raw.max(1).T.compute(),
            "deskewed, projected along z": deskewed.max(0).T.compute(),
            "the scan, one section": raw[:, :, size // 8].T.compute(),
            "deskewed, the same section": section,
        }

    z, x = np.indices(section.shape)
    truth = specimen(stain, depth, z, x + start)[..., size // 8]
    error = float(np.linalg.norm(section - truth) / np.linalg.norm(truth))
    print(f"RMS error of one section against the specimen: {error:.2%}")

    figure = Figure(figsize=(11, 9), layout="constrained")
    panels = figure.subplots(2, 2, height_ratios=(2, 1), subplot_kw={"xticks": [], "yticks": []})
    for panel, (title, view) in zip(panels.flat, views.items(), strict=True):
        panel.imshow(view, cmap="magma")
        panel.set_title(title)
    figure.savefig(output)
    print(f"Wrote {output}")
    return error


if __name__ == "__main__":
    main()
