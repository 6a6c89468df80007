"""Time pywarp on a GPU beside PyTorch, torchvision and cupyx.scipy.ndimage, with device events.

Run ``python benchmarks/gpu.py [words]``; the words pick rows. It prints a Markdown table, leaves
out a peer that is not installed, and goes on past a row that fails or whose peer disagrees.
"""

import functools
import importlib
import statistics
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage

import pywarp

REPEATS = 15


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


torch = optional("torch")
if torch and not torch.cuda.is_available():
    torch = None
vision = optional("torchvision.ops") if torch else None


class Row(NamedTuple):
    name: str
    source: cp.ndarray  # it and the result are the bytes that must move
    ours: Callable
    peers: dict[str, Callable]


def milliseconds(function):
    """The median. CuPy and PyTorch both run on the default stream here."""
    function()
    events = [(cp.cuda.Event(), cp.cuda.Event()) for _ in range(REPEATS)]
    for start, stop in events:
        start.record()
        function()
        stop.record()
    events[-1][1].synchronize()
    return statistics.median(cp.cuda.get_elapsed_time(*pair) for pair in events)


def noise(*shape, dtype="f4"):
    values = cp.random.default_rng(0).random(shape, cp.float32)
    return (values * 255 if dtype[0] == "u" else values).astype(dtype, copy=False)


def with_gradients(name, arrays, forward, gradients, peer):
    """A forward row, and one for each gradient. `peer` is a name and a function of tensors."""
    gy = noise(*forward().shape, dtype=arrays[0].dtype.str[1:])
    peers = [{} for _ in range(1 + len(gradients))]
    if peer:
        label, function = peer
        tensors = [torch.from_dlpack(array) for array in arrays]
        peers[0][label] = lambda: function(*tensors)
        for k in range(len(arrays)):
            leaves = [t.detach().requires_grad_(j == k) for j, t in enumerate(tensors)]
            graph = function(*leaves), leaves[k], torch.from_dlpack(gy)
            peers[1 + k][label] = lambda g=graph: torch.autograd.grad(*g, retain_graph=True)[0]
    yield Row(name, arrays[0], forward, peers[0])
    for (suffix, gradient), others in zip(gradients.items(), peers[1:], strict=True):
        yield Row(f"{name}, {suffix}", gy, lambda f=gradient: f(gy), others)


def resize_rows(name, shape, new, method="linear", antialias=False, dtype="f4"):
    x, axes = noise(*shape, dtype=dtype), tuple(range(2, len(shape)))
    modes = {"linear": ("bi", "tri")[len(new) - 2] + "linear", "nearest": "nearest-exact"}
    theirs = {"mode": modes.get(method, "bicubic"), "antialias": antialias}
    ours = {"method": method, "antialias": antialias}
    peer = torch and ("PyTorch", lambda t: torch.nn.functional.interpolate(t, new, **theirs))
    return with_gradients(
        f"resize {name}",
        [x],
        lambda: pywarp.resize(x, new, axes=axes, **ours),
        {"backward": lambda gy: pywarp.resize_backward(gy, shape, **ours)},
        peer,
    )


def channels_last_rows(name, shape, new, antialias=False, dtype="f4"):
    x, peers = noise(*shape, dtype=dtype), {}
    if torch:
        planes = torch.from_dlpack(x).permute(0, 3, 1, 2)

        def interpolate():  # it takes no integers on a GPU
            options = {"mode": "bilinear", "antialias": antialias}
            result = torch.nn.functional.interpolate(planes.float(), new, **options)
            return result.permute(0, 2, 3, 1)

        peers["PyTorch"] = interpolate
    ours = lambda: pywarp.resize(x, new, axes=(1, 2), antialias=antialias)  # noqa: E731
    yield Row(f"resize {name}", x, ours, peers)


def block_rows():
    x = noise(64, 288, 56, 56)
    shift = {"backward": pywarp.shift_backward}
    yield from with_gradients("shift", [x], lambda: pywarp.shift(x), shift, None)
    assemble = {"backward": lambda gy: pywarp.assemble_2d_backward(gy, x.shape, 3)}
    both = with_gradients("assemble_2d", [x], lambda: pywarp.assemble_2d(x, 3), assemble, None)
    yield next(both)._replace(source=x[:, ::9])  # it reads a ninth of x
    yield from both


def grid_rows(name, shape, mode="bilinear"):
    x, lengths = noise(*shape), shape[2:]
    ramps = cp.meshgrid(*(cp.linspace(-1, 1, n, dtype="f4") for n in lengths), indexing="ij")
    grid = cp.stack(ramps[::-1], -1) + (noise(shape[0], *lengths, len(lengths)) - 0.5) / 50
    gradients = {
        "backward": lambda gy: pywarp.grid_sample_backward(gy, shape, grid, mode),
        "by grid": lambda gy: pywarp.grid_sample_backward_grid(gy, x, grid, mode),
    }
    peer = torch and (
        "PyTorch",
        lambda *t: torch.nn.functional.grid_sample(*t, mode, align_corners=False),
    )
    forward = lambda: pywarp.grid_sample(x, grid, mode)  # noqa: E731
    return with_gradients(f"grid_sample {name}", [x, grid], forward, gradients, peer)


def warp_rows():
    x, matrix = noise(8192, 8192), np.array([[0.96, -0.26, 1200], [0.26, 0.96, -900]])
    on_device = cp.asarray(matrix)
    field = cp.rint(noise(2, *x.shape) * 4096) / 1024  # which float32 adds to an index exactly
    coords = cp.indices(x.shape, "f4") + field
    for method, order in (("nearest", 0), ("linear", 1), ("spline3", 3)):
        theirs = {"order": order, "mode": "grid-constant"}
        yield Row(
            f"warp {method}",
            x,
            lambda m=method: pywarp.warp(x, matrix, method=m),
            {"cupyx": lambda o=theirs: ndimage.affine_transform(x, on_device, **o)},
        )
        yield Row(
            f"deform {method}",
            x,
            lambda m=method: pywarp.deform(x, field, method=m),
            {"cupyx": lambda o=theirs: ndimage.map_coordinates(x, coords, **o)},
        )
        yield Row(
            f"sample {method}",
            x,
            lambda m=method: pywarp.sample(x, coords, method=m),
            {"cupyx": lambda o=theirs: ndimage.map_coordinates(x, coords, **o)},
        )
    yield Row("warp, backward", x, lambda: pywarp.warp_backward(x, x.shape, matrix), {})
    yield Row("warp, by matrix", x, lambda: pywarp.warp_backward_matrix(x, x, matrix), {})
    yield Row("sample_lanczos", x, lambda: pywarp.sample_lanczos(x, coords[1], coords[0]), {})


def other_warp_rows():
    turn = np.array([[0.96, -0.26, 0.1, 60], [0.26, 0.96, 0, -50], [-0.1, 0, 1, 20]])
    theirs = {"order": 1, "mode": "grid-constant"}
    volume, on_device = noise(400, 400, 400), cp.asarray(turn)
    peers = {"cupyx": lambda: ndimage.affine_transform(volume, on_device, **theirs)}
    yield Row("warp volume", volume, lambda: pywarp.warp(volume, turn), peers)
    photo, flat = noise(8192, 8192, 3, dtype="u1"), turn[:2, [0, 1, 3]]
    yield Row("warp uint8 RGB", photo, lambda: pywarp.warp(photo, flat, axes=(0, 1)), {})


def region_rows():
    x, rois = noise(8, 256, 200, 200), noise(4096, 5) * 150
    rois[:, 0], rois[:, 3:] = cp.arange(len(rois)) % len(x), rois[:, 1:3] + rois[:, 3:] / 4 + 4
    boxes = vision and torch.from_dlpack(rois)
    twice = lambda t: vision.roi_align(t, boxes, 7, sampling_ratio=2)  # noqa: E731
    peer = vision and ("torchvision", lambda t: vision.roi_align(t, boxes, 7))
    for name, other, options in (
        ("roi_align", peer, {}),
        ("roi_align", vision and ("torchvision", twice), {"sampling_ratio": 2}),
        ("roi_warping", None, {}),
    ):
        forward, backward, by_rois = (
            functools.partial(getattr(pywarp, name + suffix), **options)
            for suffix in ("", "_backward", "_backward_rois")
        )
        gradients = {
            "backward": lambda gy, f=backward: f(gy, x.shape, rois),
            "by boxes": lambda gy, f=by_rois: f(gy, x, rois),
        }
        name += " 2 by 2" * bool(options)
        yield from with_gradients(name, [x], lambda f=forward: f(x, rois, (7, 7)), gradients, other)


def rows():
    """Each moves several times the 50 MB of an H100's second-level cache."""
    yield from resize_rows("up", (16, 64, 128, 128), (256, 256))
    yield from resize_rows("down, antialiased", (16, 3, 1080, 1920), (360, 640), antialias=True)
    yield from resize_rows("one plane", (1, 1, 8192, 8192), (10000, 10000))
    yield from resize_rows("small planes", (256, 512, 14, 14), (28, 28))
    yield from resize_rows("volume", (1, 2, 192, 192, 192), (320, 320, 320))
    yield from resize_rows("down", (16, 64, 256, 256), (160, 160))
    yield from resize_rows("cubic", (16, 16, 256, 256), (600, 600), "cubic_sharp")
    yield from resize_rows("nearest", (16, 64, 128, 128), (256, 256), "nearest")
    yield from resize_rows("float16", (32, 64, 128, 128), (256, 256), dtype="f2")
    yield from channels_last_rows("channels last", (16, 128, 128, 64), (256, 256))
    yield from channels_last_rows("uint8 RGB", (64, 1080, 1920, 3), (360, 640), True, "u1")
    yield from block_rows()
    yield from grid_rows("2-D", (16, 16, 512, 512))
    yield from grid_rows("3-D", (2, 2, 256, 256, 256))
    yield from grid_rows("RGB", (16, 3, 1024, 1024))
    yield from grid_rows("bicubic", (16, 3, 1024, 1024), "bicubic")
    yield from warp_rows()
    yield from other_warp_rows()
    yield from region_rows()
    yield from resize_rows("tiny", (1, 3, 32, 32), (64, 64))
    yield from grid_rows("tiny", (1, 3, 32, 32))


def expect_close(name, ours, theirs):
    """Peers keep positions in float32, so compare on average."""
    theirs = theirs if isinstance(theirs, cp.ndarray) else cp.from_dlpack(theirs.detach())
    ours = ours.astype("f4")
    error = float(abs(ours - theirs).mean() / abs(ours).mean())
    if not error < 0.01:
        raise AssertionError(f"{name}: the results differ by {error:.2%}")


def measure(row, copy_rate):
    result, ours = row.ours(), milliseconds(row.ours)
    share = (row.source.nbytes + result.nbytes) / ours / copy_rate
    for label, peer in row.peers.items():
        expect_close(f"{row.name}, {label}", result, peer())
    times = sorted((milliseconds(peer), label) for label, peer in row.peers.items())
    versus = f"{times[0][0]:.3f} ({times[0][1]}) | {times[0][0] / ours:.2f}x" if times else "|"
    print(f"| {row.name} | {ours:.3f} | {share:.0%} | {versus} |", flush=True)


def main(words):
    source = noise(2**27)
    target = cp.empty_like(source)
    copy_rate = 2 * source.nbytes / milliseconds(lambda: cp.copyto(target, source))
    pywarp.show_config()
    print(f"\nCopy bandwidth: {copy_rate / 1e6:.0f} GB/s\n")
    print("| workload | pywarp, ms | of copy bandwidth | fastest peer, ms | lead |")
    print("| --- | --- | --- | --- | --- |")
    failed = []
    for row in rows():
        if all(word in row.name for word in words):
            try:
                measure(row, copy_rate)
            except Exception:
                traceback.print_exc()
                failed.append(row.name)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
