"""Register two tissue sections: affine, then deformable, each over a pyramid, with L-BFGS.

The section is a micrograph of colonic glands from the Center for Microscopy and Molecular Imaging
(no known copyright restrictions), from scikit-image. Its partner is the same section moved by a
known map, so that the error of the result can be given in pixels.
"""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from scipy import ndimage, optimize

import pywarp

COARSEST = 16  # pixels a side at the top of the pyramid
CONTROLS = 12  # control points a side of the deformation
STIFFNESS = 3e-5
SAMPLING = {"method": "cubic", "boundary": "symmetric"}
SPREADING = {"axes": (1, 2), "method": "cubic", "align_corners": True}


def make_pair(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fixed image, the moving one, and where each fixed pixel truly lies in the moving one."""
    moving = pywarp.resize(skimage.data.immunohistochemistry().mean(2) / 255, (size, size))
    v, u = np.indices(moving.shape) / size - 0.5
    rows = 0.90 * v + 0.12 * u + 0.02 + 0.015 * np.sin(9 * u)
    columns = -0.10 * v + 0.88 * u - 0.03 + 0.015 * np.cos(8 * v + 3 * u)
    truth = (np.array([rows, columns]) + 0.5) * size
    fixed = ndimage.map_coordinates(moving, truth, mode="reflect")
    return fixed + np.random.default_rng(0).normal(0, 0.01, fixed.shape), moving, truth


def pyramid(fixed: np.ndarray, moving: np.ndarray) -> list[np.ndarray]:
    """Both images at each level, coarsest first."""
    levels = [np.array([fixed, moving])]
    while (size := levels[0].shape[1] // 2) >= COARSEST:
        levels.insert(0, pywarp.resize(levels[0], (size, size), axes=(1, 2)))
    return levels


def unit_to_pixels(size: int) -> np.ndarray:
    """Parameters are kept in units in which every level is 1 wide."""
    return pywarp.matrices.resizing((size, size), (1, 1))


def in_pixels(affine: np.ndarray, size: int) -> np.ndarray:
    frame = unit_to_pixels(size)
    return frame[:2] @ np.vstack([affine.reshape(2, 3), [0, 0, 1]]) @ np.linalg.inv(frame)


def positions(affine: np.ndarray, controls: np.ndarray, size: int) -> np.ndarray:
    coords = pywarp.matrices.positions(in_pixels(affine, size), (size, size))
    return coords + pywarp.resize(controls * (size / 2), (size, size), **SPREADING)


def affine_cost(
    affine: np.ndarray, fixed: np.ndarray, moving: np.ndarray
) -> tuple[float, np.ndarray]:
    size = len(fixed)
    matrix, frame = in_pixels(affine, size), unit_to_pixels(size)
    residual = pywarp.warp(moving, matrix, **SAMPLING) - fixed
    by_matrix = pywarp.warp_backward_matrix(
        2 * residual / residual.size, moving, matrix, **SAMPLING
    )
    return np.mean(residual**2), (size * by_matrix @ np.linalg.inv(frame).T).ravel()


def deformable_cost(
    flat: np.ndarray, affine: np.ndarray, fixed: np.ndarray, moving: np.ndarray
) -> tuple[float, np.ndarray]:
    size, controls = len(fixed), flat.reshape(2, CONTROLS, CONTROLS)
    coords = positions(affine, controls, size)
    residual = pywarp.sample(moving, coords, **SAMPLING) - fixed
    by_coords = pywarp.sample_backward_coords(
        2 * residual / residual.size, moving, coords, **SAMPLING
    )
    by_controls = size / 2 * pywarp.resize_backward(by_coords, controls.shape, **SPREADING)
    # The squared differences of neighbouring controls, whose gradient is a Laplacian.
    tension = -STIFFNESS * np.array([ndimage.laplace(plane) for plane in controls])
    return np.mean(residual**2) + np.sum(controls * tension), (by_controls + 2 * tension).ravel()


def main(size: int = 256, output: Path = Path("registration.png")) -> dict[str, float]:
    fixed, moving, truth = make_pair(size)
    levels = pyramid(fixed, moving)
    solver = {"jac": True, "method": "L-BFGS-B", "tol": 1e-10, "options": {"maxiter": 60}}

    affine, controls = np.eye(2, 3).ravel(), np.zeros((2, CONTROLS, CONTROLS))
    stages = {"unregistered": positions(affine, controls, size)}
    for level in levels:
        affine = optimize.minimize(affine_cost, affine, tuple(level), **solver).x
    stages["affine"] = positions(affine, controls, size)
    for level in levels[1:]:
        fit = optimize.minimize(deformable_cost, controls.ravel(), (affine, *level), **solver)
        controls = fit.x.reshape(controls.shape)
    stages["deformable"] = positions(affine, controls, size)

    figure = Figure(figsize=(13, 5), layout="constrained")
    figure.suptitle("Fixed section in green, moving section in magenta: grey where they agree")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
    errors = {}
    for panel, (stage, coords) in zip(panels, stages.items(), strict=True):
        errors[stage] = float(np.linalg.norm(coords - truth, axis=0).mean())
        print(f"{stage:>12}: mean position error {errors[stage]:.3f} pixels")
        moved = pywarp.sample(moving, coords, **SAMPLING)
        panel.imshow(np.dstack([moved, fixed, moved]).clip(0, 1))
        panel.set_title(f"{stage}: off by {errors[stage]:.2f} pixels")
    figure.savefig(output)
    print(f"Wrote {output}")
    return errors


if __name__ == "__main__":
    main()
