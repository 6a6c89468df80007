"""Align and co-add telescope frames that are big-endian, as in FITS, and have holes.

The sky is the Hubble eXtreme Deep Field (NASA, public domain), from scikit-image. The frames are
simulated from it, with larger pixels, unequal noise, dead columns, flagged pixels and a pointing
that is a little off. The co-add is weighted by inverse variance, and keeps the flux.
"""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from scipy import ndimage, optimize

import pywarp

FRAMES = 12
PIXEL = 1.5  # of a frame, in those of the sky
NOISE = np.resize([0.06, 0.09, 0.25], FRAMES)  # of each frame, in counts


def rigid(pose: np.ndarray, size: int, shape: tuple[int, ...], scale: float = 1) -> np.ndarray:
    """From a grid of `shape` to a frame. A pose is a turn, in pixels at the edge, and a shift."""
    degrees = np.degrees(pose[0] / (size / 2))
    return pywarp.matrices.affine(
        (size, size), shape, rotate=degrees, scale=scale, translate=scale * pose[1:]
    )


def observe(sky: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, their true poses, and the poses that the telescope reports."""
    rng = np.random.default_rng(0)
    poses = rng.uniform(-0.12 * size, 0.12 * size, (FRAMES, 3))
    reported = poses + rng.uniform(-1.5, 1.5, poses.shape)
    poses[0] = reported[0] = 0
    to_sky = np.linalg.inv([rigid(pose, size, sky.shape, PIXEL) for pose in poses])
    frames = pywarp.warp(sky[None], to_sky, (size, size), axes=(1, 2), method="sum")
    frames += NOISE[:, None, None] * rng.normal(size=frames.shape)
    frames[rng.random(frames.shape) < 0.003] = np.nan
    frames[:, :, [size // 3, size // 3 + 1, 3 * size // 4]] = np.nan
    return frames.astype(">f4"), poses, reported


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
    """The counts in each pixel of the sky, and their weight."""
    matrices = np.array([rigid(pose, frames.shape[1], shape, PIXEL) for pose in poses])
    weights = NOISE[: len(frames), None, None] ** -2
    holes = {"nodata": np.nan, "min_valid": 0, "fill": 0, "return_coverage": True}
    means, coverage = pywarp.warp(
        frames, matrices, shape, axes=(1, 2), method="area", weights=weights, **holes
    )
    weight = coverage.sum(0)
    # A mean is per pixel of a frame, which has PIXEL**2 of the sky's.
    return (means * coverage).sum(0) / np.where(weight, weight, np.nan) / PIXEL**2, weight


def main(size: int = 320, output: Path = Path("coadd.png")) -> dict[str, float]:
    """`size` is the side of a frame, up to 400."""
    side = round(1.45 * PIXEL * size)
    field = skimage.data.hubble_deep_field()[:side, :side].mean(2) / 255
    sky = ndimage.gaussian_filter(field, 2)  # the seeing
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
        "flux of the co-add over the sky's": float(stacked[shared].sum() / sky[shared].sum()),
    }
    for name, value in merit.items():
        print(f"{name:>34}: {value:.3f}")

    figure = Figure(figsize=(15, 5), layout="constrained")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": [], "facecolor": "#a33"})
    for panel, image in zip(panels, (frames[0] / PIXEL**2, stacked), strict=False):
        panel.imshow(image, cmap="gray", vmin=0, vmax=0.4)
    figure.colorbar(panels[2].imshow(coverage), label="inverse variance")
    titles = "one frame, with NaN in red", f"{FRAMES} frames aligned and co-added", "weight"
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
    figure.savefig(output)
    print(f"Wrote {output}")
    return merit


if __name__ == "__main__":
    main()
