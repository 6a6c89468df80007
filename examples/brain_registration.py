"""Register a 3-D MRI: a pyramid, an affine stage, then a cubic B-spline grid, all by L-BFGS.

The volume is the ICBM 152 2009a T1 template, the mean of 152 scans (Fonov et al., 2009 and 2011;
McConnell Brain Imaging Centre, McGill University), from Nilearn. Its partner is the same volume
under a known deformation, with noise, so that the error can be given in voxels.
"""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage, optimize

import pywarp
from pywarp import matrices

CELLS = np.array([8, 8, 8])  # of the control grid
SPREADING = {"axes": (1, 2, 3), "method": "bspline3"}


def make_pair(voxel: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fixed volume, the moving one, and where each fixed voxel truly lies in the moving one."""
    from nilearn.datasets import load_mni152_template

    scan = load_mni152_template(resolution=1).get_fdata(dtype=np.float32)
    moving = pywarp.resize(scan, [round(n / voxel) for n in scan.shape])
    pose = matrices.affine(
        moving.shape, rotate=(4, -3, 6), scale=(1.04, 0.95, 1), translate=3 / voxel
    )
    truth = matrices.positions(pose, moving.shape)
    x, y, z = (index * voxel / 30 for index in np.indices(moving.shape, sparse=True))
    for position, wave in zip(
        truth, [np.sin(y + z), np.cos(x - z), np.sin(x) * np.cos(y)], strict=True
    ):
        position += 4 / voxel * wave
    noise = np.random.default_rng(0).normal(0, 0.01, moving.shape).astype(np.float32)
    return ndimage.map_coordinates(moving, truth) + noise, moving, truth


def matrix_for(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Parameters are in units of the volume's size, and so serve every level."""
    units = matrices.resizing(shape, (1, 1, 1))
    return units[:3] @ np.vstack([affine.reshape(3, 4), [0, 0, 0, 1]]) @ np.linalg.inv(units)


def grid_for(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """From a voxel to its place among the controls, and the voxels to a unit of theirs."""
    spread = matrices.affine(CELLS, translate=-1.5) @ matrices.resizing(CELLS, shape)
    return spread, np.float32(shape).reshape(3, 1, 1, 1) / 10


def field_for(controls: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    spread, voxels = grid_for(shape)
    return pywarp.warp(
        np.float32(controls).reshape(3, *CELLS + 3) * voxels, spread, shape, **SPREADING
    )


def affine_cost(affine: np.ndarray, fixed: np.ndarray, moving: np.ndarray) -> tuple:
    matrix, units = matrix_for(affine, fixed.shape), matrices.resizing(fixed.shape, (1, 1, 1))
    residual = pywarp.warp(moving, matrix) - fixed
    by_matrix = pywarp.warp_backward_matrix(residual, moving, matrix)
    return np.sum(residual**2, dtype=float) / 2, units[:3, :3] @ by_matrix @ np.linalg.inv(units).T


def grid_cost(
    controls: np.ndarray, fixed: np.ndarray, moving: np.ndarray, affine: np.ndarray
) -> tuple:
    field, matrix = field_for(controls, fixed.shape), matrix_for(affine, fixed.shape)
    residual = pywarp.deform(moving, field, matrix) - fixed
    by_field = pywarp.deform_backward_field(residual, moving, field, matrix)
    spread, voxels = grid_for(fixed.shape)
    by_controls = pywarp.warp_backward(by_field, (3, *CELLS + 3), spread, **SPREADING)
    return np.sum(residual**2, dtype=float) / 2, by_controls * voxels


def minimise(cost: Callable, start: np.ndarray, iterations: int, *given: np.ndarray) -> np.ndarray:
    numbers = itertools.count(1)

    def flat(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost(parameters, *given)
        return value, gradient.ravel().astype(float)

    def show(intermediate_result: optimize.OptimizeResult) -> None:
        rms = np.sqrt(2 * intermediate_result.fun / given[0].size)
        print(
            f"\r{cost.__name__} on {given[0].shape}, iteration {next(numbers)}: RMS {rms:.4f}",
            end="",
            flush=True,
        )

    options = {"maxiter": iterations}
    fit = optimize.minimize(
        flat, start, method="L-BFGS-B", jac=True, callback=show, options=options
    )
    print()
    return fit.x


def register(fixed: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the field under which `deform` takes `moving` onto `fixed`."""
    levels = [(fixed, moving)]
    while min(shape := [n // 2 for n in levels[0][0].shape]) >= 20:
        levels.insert(0, tuple(pywarp.resize(volume, shape) for volume in levels[0]))
    affine, controls = np.eye(3, 4).ravel(), np.zeros(3 * np.prod(CELLS + 3))
    for level in levels[:2]:
        affine = minimise(affine_cost, affine, 30, *level)
    for level in levels:
        controls = minimise(grid_cost, controls, 10 if level is levels[-1] else 40, *level, affine)
    return matrix_for(affine, fixed.shape), field_for(controls, fixed.shape)


def main(voxel: float = 1, output: Path = Path("brain_registration.png")) -> dict[str, float]:
    """`voxel` is in millimetres."""
    from matplotlib.figure import Figure

    fixed, moving, truth = make_pair(voxel)
    matrix, field = register(fixed, moving)
    stages = {"unregistered": (np.eye(3, 4), 0), "affine": (matrix, 0), "deformable": (matrix, 1)}
    figure, errors, brain = (
        Figure(figsize=(11, 5), layout="constrained"),
        {},
        np.nonzero(fixed > 0.1),
    )
    figure.suptitle("Fixed volume in green, moving volume in magenta: grey where they agree")
    panels = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
    for panel, (stage, (own, share)) in zip(panels, stages.items(), strict=True):
        found = own[:, :3] @ (brain + share * field[:, *brain]) + own[:, 3:]
        errors[stage] = float(np.linalg.norm(found - truth[:, *brain], axis=0).mean())
        print(f"{stage:>12}: mean error in the brain {errors[stage]:.3f} voxels")
        moved = pywarp.deform(moving, share * field, own)
        picture = np.stack([v[..., v.shape[2] // 2].T for v in (moved, fixed, moved)], -1)
        panel.imshow(picture.clip(0, 1), origin="lower")
        panel.set_title(f"{stage}: off by {errors[stage]:.2f} voxels")
    figure.savefig(output)
    print(f"Wrote {output}")
    return errors


if __name__ == "__main__":
    main()
