"""Hunt for cliffs: vary one thing at a time around each operator's plain case.

A row is flagged SLOWER if SciPy, OpenCV or PyTorch does the same call faster, and CLIFF if it costs
over three times as much per tap as the median of the rows that vary the same thing.
"""

import argparse
import itertools
import statistics
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torchvision import ops

import pywarp

from . import timing
from .workloads.common import aten, boxes, rotation, to_grid
from .workloads.everyday import MOTIONS, OPENCV_METHODS, opencv_warp, positions

ELEMENTS = 2**20
TAPS = {"nearest": 1, "linear": 2, "area": 2, "lanczos3": 6}  # the cubics have 4
SCIPY_ORDERS = {"nearest": 0, "linear": 1, "spline3": 3}
SCIPY_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "wrap": "grid-wrap",
}
TORCH_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic_sharp": "bicubic"}
TORCH_PADDINGS = {"constant": "zeros", "edge": "border", "symmetric": "reflection"}
rng = np.random.default_rng(0)


class Case(NamedTuple):
    dtype: str = "f4"
    method: str = "linear"
    boundary: str = "constant"
    planes: int = 1
    interleaved: int = 1
    layout: str = "C"
    width: int = 0  # 0 makes a square
    turn: float | str = 15
    ratio: float = 0.6
    antialias: bool = True


class Contest(NamedTuple):
    ours: Callable
    peers: dict[str, Callable]
    taps: float


CHANNELS = [1, 2, 3, 4, 5, 64, 1000]
FLOATS = {"dtype": ["f4", "f2", "f8", ">f4", ">f8"]}
INEXACT = {"dtype": [*FLOATS["dtype"], "c8", "c16"]}
NUMBERS = {"dtype": [*INEXACT["dtype"], "u1", "i1", "u2", "i2", ">i2", "i4", "i8"]}
SHAPES = {
    "planes": CHANNELS,
    "interleaved": CHANNELS,
    "layout": ["C", "F", "flipped", "strided"],
    "width": [7, 65, 1021, 1024, 4096],
}
LOCAL = ["nearest", "linear", "cubic", "cubic_sharp", "lanczos3"]
RESIZING = {**SHAPES, "method": [*LOCAL, "area"], "ratio": [0.05, 0.25, 0.6, 0.99, 1.5, 4]}
PLAIN_RESIZING = {**SHAPES, "method": list(OPENCV_METHODS), "ratio": [0.1, 0.37, 0.5, 1.5, 4]}
TURNS = {"turn": [0, 15, 45, 90]}
MOVING = {**SHAPES, "turn": ["shift", "zoom", "quarter", "keystone"], "method": list(TORCH_MODES)}
WARPING = {**SHAPES, **TURNS, "method": [*LOCAL, "spline3"], "boundary": list(SCIPY_MODES)}
SAMPLING = {**WARPING, "turn": [*TURNS["turn"], "scattered"]}
GRIDS = {**SAMPLING, "method": list(TORCH_MODES), "boundary": list(TORCH_PADDINGS)}


def plane_shape(case: Case) -> tuple[int, int]:
    pixels = ELEMENTS // min(case.planes * case.interleaved, 256)
    width = case.width or int(pixels**0.5) - 3
    return pixels // width, width


def batch(case: Case, plane: tuple[int, ...], channels: int = 1) -> np.ndarray:
    """An array of shape (1, c, h, w), laid out as the case says."""
    shape = (1, channels * case.planes * case.interleaved, *plane)
    x = (rng.random(shape, np.float32) * 100).astype(case.dtype)
    if case.interleaved > 1:
        return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    if case.layout == "strided":
        return np.repeat(x, 2, -1)[..., ::2]
    return x[..., ::-1] if case.layout == "flipped" else np.asarray(x, order=case.layout)


def like_result(x: np.ndarray, case: Case, plane: tuple[int, ...]) -> np.ndarray:
    return batch(case._replace(layout="C"), plane).astype(x.dtype.newbyteorder("="))


def general(case: Case, *arrays: np.ndarray) -> tuple:
    """The spatial axes, then the arrays as users of the general operators would hold them."""
    if case.interleaved > 1:
        return (0, 1), *(array[0].transpose(1, 2, 0) for array in arrays)
    return (1, 2), *(array[0] for array in arrays)


def by_opencv(case: Case, image: np.ndarray, call: Callable) -> dict[str, Callable]:
    """It takes one plane at a time, and would misread another byte order."""
    planes = [image] if case.interleaved > 1 else list(image)
    return {"opencv": lambda: [call(plane) for plane in planes]} if image.dtype.isnative else {}


def signal(case: Case) -> Contest:
    x = batch(case, (1, plane_shape(case)[0] ** 2))
    new, (axes, image) = round(x.shape[3] * case.ratio) + 1, general(case, x)
    options = {"axes": axes[1], "method": case.method, "antialias": False}
    flag = OPENCV_METHODS[case.method]
    peers = by_opencv(case, image, lambda p: cv2.resize(p, (new, 1), interpolation=flag))
    taps = x.size * max(case.ratio, 1) * TAPS.get(case.method, 4)
    return Contest(lambda: pywarp.resize(image, new, **options), peers, taps)


def collapsing(case: Case) -> Contest:
    """Lanczos on `width` axes, beside the same call an axis at a time."""
    rank = case.width or 3
    x = batch(case, (round((16 * ELEMENTS) ** (1 / rank)),) * rank)[0, 0]
    new = max(round(len(x) * case.ratio), 1)

    def by_axes() -> None:
        y = x
        for axis in range(rank):
            y = pywarp.resize(y, new, axes=axis, method="lanczos3")

    def at_once() -> np.ndarray:
        return pywarp.resize(x, (new,) * rank, method="lanczos3")

    return Contest(at_once, {"its axes in turn": by_axes}, x.size * rank)


def resizing(case: Case, job: str) -> Contest:
    old = plane_shape(case)
    new = tuple(max(round(n * case.ratio), 1) for n in old)
    x, gy = batch(case, old), batch(case, new)
    axes, image, values = general(case, x, gy)
    options = {"axes": axes, "method": case.method, "antialias": case.antialias}
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(case.method)
    taps = max(x.size, gy.size) * TAPS.get(case.method, 4)
    if job == "adjoint":
        peer = mode and getattr(aten, f"_upsample_{mode}2d_aa_backward")
        peers = {"torch": lambda: peer(torch.from_numpy(gy), new, x.shape, False)}
        return Contest(lambda: pywarp.resize_backward(values, image.shape, **options), peers, taps)
    peer = {"mode": mode, "antialias": case.antialias} if mode else {"mode": f"{case.method}-exact"}
    peers = {"torch": lambda: F.interpolate(torch.from_numpy(x), new, **peer)}
    if not case.antialias:
        flag = OPENCV_METHODS[case.method]
        peers |= by_opencv(case, image, lambda p: cv2.resize(p, new[::-1], interpolation=flag))
    return Contest(lambda: pywarp.resize(image, new, **options), peers, taps)


def sampling(case: Case, operator: str, job: str) -> Contest:
    plane = plane_shape(case)
    x = batch(case, plane)
    gy = like_result(x, case, plane)
    if case.turn in MOTIONS:
        matrix = MOTIONS[case.turn](plane)
    else:
        matrix = rotation(plane, 0 if case.turn == "scattered" else case.turn)
    coords = np.ascontiguousarray(positions(matrix, plane), np.float32)
    if case.turn == "scattered":
        coords = rng.permutation(coords.reshape(2, -1), axis=1).reshape(coords.shape).copy()
    grid = to_grid(coords, plane).astype(x.dtype.char if x.dtype.char in "ed" else "f")
    mode, padding = TORCH_MODES.get(case.method), TORCH_PADDINGS.get(case.boundary)
    axes, image, values = general(case, x, gy)
    where = matrix if operator == "warp" else coords
    options = {"axes": axes, "method": case.method, "boundary": case.boundary}
    if operator == "grid_sample":
        image, values, where, options = x, gy, grid, {"mode": mode, "padding_mode": padding}
    by = {"sample": "coords", "warp": "matrix", "grid_sample": "grid"}[operator]
    name, arguments = {
        "forward": (operator, (image, where)),
        "adjoint": (f"{operator}_backward", (values, image.shape, where)),
        "gradient": (f"{operator}_backward_{by}", (values, image, where)),
    }[job]

    def by_torch() -> object:
        tensors = [torch.from_numpy(array) for array in (gy, x, grid)]
        codes = (
            ["bilinear", "nearest", "bicubic"].index(mode),
            list(TORCH_PADDINGS).index(case.boundary),
        )
        if job == "forward":
            return aten.grid_sampler_2d(*tensors[1:], *codes, False)
        if x.dtype == np.float16:
            raise NotImplementedError("PyTorch 2.14 corrupts its heap on this call")
        return aten.grid_sampler_2d_backward(*tensors, *codes, False, [job == "adjoint", True])

    def by_scipy() -> object:
        order, boundary = SCIPY_ORDERS[case.method], SCIPY_MODES[case.boundary]
        return [ndimage.map_coordinates(p, coords, order=order, mode=boundary) for p in x[0]]

    peers = {"torch": by_torch, **({"scipy": by_scipy} if job == "forward" else {})}
    if operator == "warp" and job == "forward" and mode and case.boundary == "constant":
        peers |= by_opencv(case, image, opencv_warp(matrix, plane, case.method))
    # One tap more stands for finding the point and storing its value.
    taps = (
        (x.size + 2 * coords.size)
        * (TAPS.get(case.method, 4) ** 2 + 4)
        * (1 + (x.dtype.kind == "c"))
    )
    return Contest(lambda: getattr(pywarp, name)(*arguments, **options), peers, taps)


def regions(case: Case, operator: str, job: str) -> Contest:
    x, bins = batch(case, plane_shape(case)), (14, 14)
    rois = boxes(max(4096 // x.shape[1], 32), 1, *x.shape[2:])
    options = {"sampling_ratio": 2} if operator == "roi_align" else {}
    gy = getattr(pywarp, operator)(x, rois, bins)
    name, arguments = {
        "forward": (operator, (x, rois, bins)),
        "adjoint": (f"{operator}_backward", (gy, x.shape, rois)),
        "gradient": (f"{operator}_backward_rois", (gy, x, rois)),
    }[job]

    def by_torchvision() -> object:
        ratio, corners = options.get("sampling_ratio", 1), torch.from_numpy(rois.astype(gy.dtype))
        if job == "forward":
            return ops.roi_align(torch.from_numpy(x), corners, bins, 1.0, ratio)
        backward = torch.ops.torchvision._roi_align_backward
        return backward(torch.from_numpy(gy), corners, 1.0, *bins, *x.shape, ratio, False)

    peers = {} if job == "gradient" else {"torchvision": by_torchvision}
    return Contest(lambda: getattr(pywarp, name)(*arguments, **options), peers, gy.size * 4)


def blocks(case: Case, name: str) -> Contest:
    x = batch(case, tuple(max(n // 2, 3) for n in plane_shape(case)), 9)
    gy = pywarp.assemble_2d(x, 3)
    arguments = (gy, x.shape, 3) if name == "assemble_2d_backward" else (x, 3)
    return Contest(lambda: getattr(pywarp, name)(*arguments), {}, x.size)


def operators() -> Iterator[tuple]:
    """A name, a builder and its arguments, what to vary, and perhaps the case to start from."""
    yield "resize forward", resizing, ("forward",), {**NUMBERS, **RESIZING}
    yield "resize adjoint", resizing, ("adjoint",), {**INEXACT, **RESIZING}
    plain = Case(antialias=False)
    for dtype in ("u1", "f4"):
        own = plain._replace(dtype=dtype)
        yield f"resize plain {dtype}", resizing, ("forward",), PLAIN_RESIZING, own
        yield (
            f"warp moving {dtype}",
            sampling,
            ("warp", "forward"),
            MOVING,
            own._replace(turn="shift"),
        )
    yield "warp moving adjoint", sampling, ("warp", "adjoint"), MOVING, Case(turn="shift")
    signals = {**FLOATS, "method": list(OPENCV_METHODS), "ratio": [0.1, 0.37, 1.09]}
    yield "resize signal", signal, (), signals, plain
    yield "resize collapsing", collapsing, (), {"width": [2, 3, 5, 7], "ratio": [0.01, 0.1, 0.9]}
    jobs = {"forward": NUMBERS, "adjoint": INEXACT, "gradient": INEXACT}
    for name, varied in (("sample", SAMPLING), ("warp", WARPING), ("grid_sample", GRIDS)):
        for job, dtypes in jobs.items():
            dtypes = FLOATS if name == "grid_sample" else dtypes
            yield f"{name} {job}", sampling, (name, job), {**dtypes, **varied}
    for name, job in itertools.product(("roi_warping", "roi_align"), jobs):
        yield f"{name} {job}", regions, (name, job), {**FLOATS, **SHAPES}
    for name in ("shift", "assemble_2d", "assemble_2d_backward"):
        yield name, blocks, (name,), {**FLOATS, **SHAPES}


def seconds(call: Callable, duration: float = 0.06) -> float:
    """The least time."""
    times = []
    while sum(times) < duration:
        times.append(timing.median_seconds(call, 0))
    return min(times)


def fastest_peer(peers: dict[str, Callable]) -> tuple[float, str]:
    times = [(np.inf, "no peer")]
    for name, call in peers.items():
        try:
            times.append((seconds(call, 0.02), name))
        except (KeyError, NotImplementedError, RuntimeError, TypeError, ValueError, cv2.error):
            continue  # this peer has no such call
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="of the operators to sweep")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--all", action="store_true", help="also print the rows with no flag")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    timing.keep_freed_memory()
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(args.threads)
    pywarp.set_num_threads(args.threads)
    count = slower = cliffs = 0
    for name, build, arguments, varied, *start in operators():
        for field, values in varied.items() if name.startswith(tuple(args.prefixes)) else ():
            rows = []
            for value in values:
                contest = build((start or [Case()])[0]._replace(**{field: value}), *arguments)
                ours = seconds(contest.ours)
                rows.append((value, ours, ours / contest.taps, *fastest_peer(contest.peers)))
            usual = statistics.median(row[2] for row in rows)
            for value, ours, per_tap, theirs, peer in rows:
                flags = " SLOWER" * (theirs < ours) + " CLIFF" * (per_tap > 3 * usual)
                count, slower, cliffs = (
                    count + 1,
                    slower + (theirs < ours),
                    cliffs + ("CLIFF" in flags),
                )
                if flags or args.all:
                    print(
                        f"{name:21} {field + '=' + str(value):19} {ours * 1e3:7.2f} ms, "
                        f"{per_tap / usual:4.1f}x usual, "
                        f"lead {theirs / ours:5.1f} on {peer}{flags}",
                        flush=True,
                    )
    print(f"{count} cases: {slower} slower than a peer, {cliffs} cliffs")


if __name__ == "__main__":
    main()
