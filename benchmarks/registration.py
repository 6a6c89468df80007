"""examples/brain_registration.py beside SimpleITK's B-spline registration of the same pair.

Both have the same levels, control grid, metric and limits on iterations. Each runs in a process of
its own, whose peak memory is counted from when it holds the two volumes. It needs Linux.
SimpleITK draws random samples, since its time grows with their number.
"""

import argparse
import contextlib
import io
import multiprocessing
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import pywarp

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "brain_registration.py"))
Locator = Callable[[np.ndarray], np.ndarray]  # from (3, n) fixed voxels to moving positions


def by_pywarp(fixed: np.ndarray, moving: np.ndarray) -> Locator:
    with contextlib.redirect_stdout(io.StringIO()):
        matrix, field = EXAMPLE["register"](fixed, moving)
    return lambda voxels: matrix[:, :3] @ (voxels + field[:, *voxels]) + matrix[:, 3:]


def by_simpleitk(most_samples: float, *volumes: np.ndarray) -> Locator:
    fixed, moving = map(sitk.GetImageFromArray, volumes)

    def method_for(transform: sitk.Transform, factor: int) -> sitk.ImageRegistrationMethod:
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMeanSquares()
        method.SetInterpolator(sitk.sitkLinear)
        method.SetShrinkFactorsPerLevel([factor])
        method.SetSmoothingSigmasPerLevel([factor / 2 * (factor > 1)])
        method.SetInitialTransform(transform, inPlace=True)
        if (share := most_samples * factor**3 / volumes[0].size) < 1:
            method.SetMetricSamplingStrategy(method.RANDOM)
            method.SetMetricSamplingPercentage(share, seed=1)
        return method

    affine = sitk.AffineTransform(3)
    affine.SetCenter([(n - 1) / 2 for n in fixed.GetSize()])
    for factor in (8, 4):
        method = method_for(affine, factor)
        method.SetOptimizerAsRegularStepGradientDescent(2, 1e-3, 100, gradientMagnitudeTolerance=0)
        method.SetOptimizerScalesFromPhysicalShift()
        method.Execute(fixed, moving)
    grid = sitk.BSplineTransformInitializer(fixed, EXAMPLE["CELLS"].tolist())
    for factor in (8, 4, 2, 1):
        method = method_for(grid, factor)
        method.SetMovingInitialTransform(affine)
        method.SetOptimizerAsLBFGSB(0, 40 if factor > 1 else 10, 10, 2000, 1)
        method.Execute(fixed, moving)
    both = sitk.CompositeTransform([affine, grid])

    def locate(voxels: np.ndarray) -> np.ndarray:
        field = sitk.TransformToDisplacementField(both, size=fixed.GetSize())
        return voxels + sitk.GetArrayFromImage(field)[*voxels, ::-1].T

    return locate


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024e-6


def measure(register: Callable, threads: int, *pair: np.ndarray) -> str:
    fixed, moving, truth = pair
    pywarp.set_num_threads(threads)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    Path("/proc/self/clear_refs").write_text("5")  # start the peak afresh
    before, start = megabytes("VmRSS"), time.perf_counter()
    locate = register(fixed, moving)
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM") - before
    brain = np.array(np.nonzero(fixed > 0.1))
    error = np.linalg.norm(locate(brain) - truth[:, *brain], axis=0).mean()
    return f"{seconds:.1f} | {peak:.0f} | {error:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxel", type=float, default=1, help="in millimetres")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    pair = EXAMPLE["make_pair"](args.voxel)
    contenders = {
        "pywarp": by_pywarp,
        "SimpleITK, 10,000 samples a level": partial(by_simpleitk, 1e4),
        "SimpleITK, 100,000 samples a level": partial(by_simpleitk, 1e5),
    }
    print("| registration | seconds | peak memory, MB | mean error, voxels |")
    print("| --- | ---: | ---: | ---: |")
    for name, register in contenders.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(
                f"| {name} | {pool.apply(measure, (register, args.threads, *pair))} |", flush=True
            )


if __name__ == "__main__":
    main()
