"""Align and co-add telescope frames that are big-endian, as in FITS, and have NaN pixels.

The sky is the Hubble eXtreme Deep Field (NASA, public domain), from scikit-image. The frames are
simulated from it, with noise, dead columns, flagged pixels and a pointing that is a little off.
"""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from scipy import ndimage, optimize

import pywarp

FRAMES = 12
NOISE = 0.04


def rigid(pose: np.ndarray, size: int, shape: tuple[int, ...]) -> np.ndarray:
    """From a sky of `shape` to a frame. A pose is a turn, in pixels at the edge, and a shift."""
    degrees = np.degrees(pose[0] / (size / 2))
    return pywarp.matrices.affine((size, size), shape, rotate=degrees, translate=pose[1:])


def observe(sky: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, their true poses, and the poses that the telescope reports."""
    rng = np.random.default_rng(0)
    poses = rng.uniform(-0.15 * size, 0.15 * size, (FRAMES, 3))
    reported = poses + rng.uniform(-1.5, 1.5, poses.shape)
    poses[0] = reported[0] = 0
    frames = np.empty((FRAMES, size, size), ">f4")
    for frame, pose in zip(frames, poses, strict=True):
        to_sky = np.linalg.inv(rigid(pose, size, sky.shape))
        frame[:] = ndimage.affine_transform(sky, to_sky, output_shape=frame.shape)
    frames += rng.normal(0, NOISE, frames.shape)
    frames[rng.random(frames.shape) < 0.003] = np.nan
    frames[:, :, [size // 3, size // 3 + 1, 3 * size // 4]] = np.nan
    return frames, poses, reported


def mismatch(pose: np.ndarray, frame: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    size, options = len(frame), {"method": "lanczos3", "fill": np.nan}
    matrix = rigid(pose, size, target.shape)
    residual = pywarp.warp(frame, matrix, **options) - target
    count = np.isfinite(residual).sum()
    # An output whose gy is zero adds nothing to the gradient, even though it is NaN.
    residual = np.nan_to_num(residual)
    by_matrix = pywarp.warp_backward_matrix(2 * residual / count, frame, matrix, **options)
    ahead, behind = ([rigid(pose + s * e, size, target.shape) for e in np.eye(3)] for s in (1, -1))
    return np.sum(residual**2, dtype=float) / count, np.tensordot(
        np.subtract(ahead, behind) / 2, by_matrix
    )


def coadd(frames: np.ndarray, poses: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The mean of the frames on the sky, and how many of them reach each pixel."""
    matrices = np.array([rigid(pose, frames.shape[1], shape) for pose in poses])
    # A NaN reaches only the outputs that it has weight in: four, with linear interpolation.
    layers = pywarp.warp(frames, matrices, shape, axes=(1, 2), fill=np.nan)
    coverage = np.isfinite(layers).sum(0)
    return np.nansum(layers, 0) / np.where(coverage, coverage, np.nan), coverage


def main(size: int = 320, output: Path = Path("coadd.png")) -> dict[str, float]:
    """`size` is the side of a frame: a multiple of 4, up to 580."""
    field = skimage.data.hubble_deep_field()[: 3 * size // 2, : 3 * size // 2].mean(2) / 255
    sky = ndimage.gaussian_filter(field, 1)  # the seeing
    frames, true_poses, poses = observe(sky, size)
    before = float(np.abs(poses - true_poses)[1:].mean())

    for k in range(1, FRAMES):
        fit = optimize.minimize(
            mismatch,
            poses[k],
            (frames[k], frames[0]),
            "L-BFGS-B",
            True,
            tol=1e-9,
            options={"maxfun": 12},
        )
        poses[k] = fit.x
    stacked, coverage = coadd(frames, poses, sky.shape)

    first, _ = coadd(frames[:1], poses[:1], sky.shape)
    shared = np.isfinite(first)
    merit = {
        "pointing error as reported, pixels": before,
        "pointing error as fitted, pixels": float(np.abs(poses - true_poses)[1:].mean()),
        "RMS error of one frame": float(np.sqrt(np.mean((first - sky)[shared] ** 2))),
        "RMS error of the co-add": float(np.sqrt(np.mean((stacked - sky)[shared] ** 2))),
    }
    for name, value in merit.items():
        print(f"{name:>34}: {value:.3f}")

    figure = Figure(figsize=(15, 5), layout="constrained")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": [], "facecolor": "#a33"})
    for panel, image in zip(panels, (frames[0], stacked), strict=False):
        panel.imshow(image, cmap="gray", vmin=0, vmax=0.4)
    figure.colorbar(panels[2].imshow(coverage), label="frames")
    titles = "one frame, with NaN in red", f"{FRAMES} frames aligned and co-added", "coverage"
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
    figure.savefig(output)
    print(f"Wrote {output}")
    return merit


if __name__ == "__main__":
    main()
