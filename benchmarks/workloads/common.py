"""What a workload is, and the inputs and peers that several share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import onnx
import onnxruntime
import SimpleITK as sitk
import torch
import torch.nn.functional as F
from scipy import ndimage

aten = torch.ops.aten
tensor = torch.from_numpy
rng = np.random.default_rng(0)
ALL: dict[str, Callable] = {}
Shape = tuple[int, ...]
_scale = 1.0
threads = 1


@dataclass
class Workload:
    ours: Callable
    expected: Callable
    peers: dict
    floor: Callable
    bar: float
    tolerance: float = 1e-4


def use_threads(count: int) -> None:
    global threads
    threads = count
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)


def use_scale(scale: float) -> None:
    global _scale
    _scale = scale


def size(*lengths: int) -> Shape:
    """Every spatial size passes through here, so that a run can try other ones."""
    return tuple(max(round(length * _scale), 1) for length in lengths)


def noise(*shape: int) -> np.ndarray:
    return rng.random(shape, dtype=np.float32)


def scipy_affine(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    planes = np.moveaxis(np.atleast_3d(x), -1, 0)
    y = [
        ndimage.affine_transform(p, matrix, output=float, order=1, mode="grid-constant")
        for p in planes
    ]
    return np.stack(y, -1).reshape(x.shape)


def torch_affine(x: np.ndarray, matrix: torch.Tensor, mode: str) -> torch.Tensor:
    """The same warp through grid_sample. `matrix` is a tensor, and may ask for a gradient."""
    rows, columns = (torch.arange(n, dtype=matrix.dtype) for n in x.shape)
    coords = [m[0] * rows[:, None] + m[1] * columns + m[2] for m in matrix]
    grid = torch.stack(
        [(2 * c + 1) / n - 1 for c, n in zip(coords, x.shape, strict=True)][::-1], -1
    )
    return F.grid_sample(tensor(x).to(matrix.dtype)[None, None], grid[None], mode, "zeros", False)[
        0, 0
    ]


def floor(inputs: list[np.ndarray], out_shape: Shape, dtype: type = np.float32) -> Callable:
    flat = [a.reshape(-1).view(np.uint8) for a in inputs]
    words = [tensor(a[: a.size // 4 * 4].view(np.float32)) for a in flat]
    words = [w if w.isfinite().all() and w.abs().max() < 1e6 else torch.ones_like(w) for w in words]

    def stream() -> None:
        for array in words:
            array.sum()
        tensor(np.empty(out_shape, dtype)).fill_(1)

    return stream


def onnx_op(op: str, feeds: dict, constants: dict | None = None, **attributes: object) -> Callable:
    constants = constants or {}
    names = [*feeds, *constants]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, [n if n[0] != "_" else "" for n in names], ["y"], **attributes)],
        op,
        [
            onnx.helper.make_tensor_value_info(
                n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
            )
            for n, a in feeds.items()
        ],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(a, n) for n, a in constants.items() if a is not None],
    )
    model = onnx.helper.make_model(
        graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)]
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, feeds)


def rotation(shape: Shape, degrees: float = 15.0, zoom: float = 0.9) -> np.ndarray:
    """Output-to-input matrix about the centre, in array axis order. The corners fall outside."""
    c, s = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
    linear = np.eye(len(shape)) * zoom
    linear[-2:, -2:] = [[c, -s], [s, c]]
    centre = (np.array(shape) - 1) / 2
    return np.column_stack([linear, centre - linear @ centre])


def flow(shape: Shape) -> np.ndarray:
    """A smooth non-affine deformation that leaves the image at its corners."""
    index = np.indices(shape, dtype=np.float64)
    matrix = rotation(shape)
    coords = np.tensordot(matrix[:, :-1], index, 1) + matrix[:, -1].reshape(-1, *[1] * len(shape))
    return (coords + 3 * np.sin(index[::-1] / 23)).astype(np.float32)


def to_grid(coords: np.ndarray, shape: Shape) -> np.ndarray:
    """Pixel coordinates as a torch grid for align_corners=False."""
    axes = [(2 * c + 1) / n - 1 for c, n in zip(coords, shape, strict=True)]
    return np.stack(axes[::-1], -1)[None]


def boxes(count: int, batch: int, height: int, width: int) -> np.ndarray:
    extent = rng.uniform(0.08, 0.6, (count, 2)) * (width - 1, height - 1)
    start = rng.random((count, 2)) * ((width - 1, height - 1) - extent)
    index = np.sort(rng.integers(batch, size=count))
    return np.column_stack([index, start, start + extent]).astype(np.float32)


def workload(name: str, *args: object) -> Callable:
    def register(build: Callable) -> Callable:
        ALL[name] = partial(build, *args)
        return build

    return register
