"""Recover a sharp image from a burst of small, shaky, noisy frames, with SciPy's lsqr.

The scene is Lav Varshney's photograph of a cameraman (CC0), from scikit-image. The frames are
simulated with SciPy, so the solver is not handed its own model, and their motion is known.
"""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.sparse.linalg import lsqr

import pywarp
from pywarp.matrices import affine

FRAMES = 16
ZOOM = 3
NOISE = 0.005


def shoot(scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames, and the matrix from each one's subpixels to the scene."""
    rng, small = np.random.default_rng(0), len(scene) // ZOOM
    angles, shifts = rng.normal(0, 0.6, FRAMES), rng.uniform(-3, 3, (FRAMES, 2))
    angles[0] = shifts[0] = 0
    poses = zip(angles, shifts, strict=True)
    matrices = np.array([affine(scene.shape, rotate=a, translate=s) for a, s in poses])
    views = np.array([ndimage.affine_transform(scene, m, mode="reflect") for m in matrices])
    frames = views.reshape(FRAMES, small, ZOOM, small, ZOOM).mean((2, 4))
    return frames + rng.normal(0, NOISE, frames.shape), matrices


def main(size: int = 384, output: Path = Path("super_resolution.png")) -> dict[str, float]:
    """`size` is a multiple of ZOOM, up to 384."""
    scene = skimage.data.camera()[60 : 60 + size, 120 : 120 + size] / 255
    frames, matrices = shoot(scene)

    options = {"axes": (1, 2), "method": "cubic", "boundary": "symmetric"}
    motion = pywarp.linear_operator(pywarp.warp, (1, *scene.shape), matrices, **options)
    sensor = pywarp.linear_operator(
        pywarp.resize, motion.output_shape, frames.shape[1:], axes=(1, 2), method="area"
    )
    enlarged = pywarp.resize(frames[0], scene.shape, method="lanczos3")
    # lsqr damps towards its starting point, which keeps the noise from growing.
    solution = lsqr(sensor @ motion, frames.ravel(), damp=0.1, x0=enlarged.ravel(), iter_lim=40)[0]

    images = {"one frame, Lanczos": enlarged, "all frames, lsqr": solution.reshape(scene.shape)}
    psnr = {name: float(-10 * np.log10(np.mean((im - scene) ** 2))) for name, im in images.items()}
    shown = {f"one of {FRAMES} frames": frames[0]}
    for name, image in images.items():
        print(f"{name:>18}: PSNR {psnr[name]:.1f} dB")
        shown[f"{name}: {psnr[name]:.1f} dB"] = image
    shown["the scene"] = scene

    figure = Figure(figsize=(16, 4.4), layout="constrained")
    panels = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": []})
    for panel, (title, image) in zip(panels, shown.items(), strict=True):
        panel.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        panel.set_title(title)
    figure.savefig(output)
    print(f"Wrote {output}")
    return psnr


if __name__ == "__main__":
    main()
