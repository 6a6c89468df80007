"""Streams, graph capture, and what only a real GPU can show."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import pywarp
from pywarp import _cache, _cuda

from .. import reference
from ..calls import call
from ..compare import assert_matches
from .variants import cotangent, noise

X = noise((2, 9, 6, 7))
_MATRICES = np.eye(2, 3) + (noise((2, 2, 3), "f8") - 50) / 200
_ROIS = np.array([[1, 0.5, 1.2, 5.5, 4.1], [0, -1.5, 2, 9, 5]])
CALLS = {
    "shift": call("shift", x=X),
    "volume": call("resize", x=X, shape=(4, 11, 5), axes=(1, 2, 3), method="cubic"),
    "nearest": call("resize", x=X, shape=(11, 5), axes=(2, 3), method="nearest"),
    "spline": call("warp", x=X, matrix=_MATRICES, axes=(2, 3), method="spline3"),
    "grid": call("grid_sample", x=X, grid=noise((2, 4, 5, 2)) / 50 - 1, mode="bicubic"),
    "boxes": call("roi_align", x=X, rois=_ROIS, output_shape=(2, 3)),
}


def _on_device(cupy, one):
    on_host = {name: one.arguments[name] for name in ("matrix", "rois") if name in one.arguments}
    return one.map_arrays(cupy.asarray).replace(**on_host)


@pytest.mark.parametrize("same_stream", [True, False], ids=["warmed here", "warmed elsewhere"])
@pytest.mark.parametrize("name", CALLS)
def test_a_graph_replays_after_the_cache_is_emptied(cupy, name, same_stream):
    for one in CALLS[name].family(cotangent(CALLS[name])):
        stream, other = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
        there = _on_device(cupy, one)
        cupy.cuda.runtime.deviceSynchronize()
        with stream if same_stream else other:
            there.run(pywarp)
        cupy.cuda.runtime.deviceSynchronize()
        with stream:
            stream.begin_capture()
            result = there.run(pywarp)
            graph = stream.end_capture()
            # Nothing that was captured has run yet, so this must not count on it.
            assert_matches(one, there.run(pywarp).get(), one.run(reference))

            _cache._entries.clear()
            gc.collect(0)
            litter = [cupy.asarray(np.full(2**k, np.nan, "f4")) for k in range(12)]
            changed = one.on(one.first[::-1].copy())
            there.first.set(changed.first)
            graph.launch(stream=stream)
            assert_matches(changed, result.get(), changed.run(reference))
            assert all(np.isnan(array.get()).all() for array in litter)


def test_a_table_is_sent_once_to_each_stream(cupy, launches):
    x, counts = cupy.asarray(X), []
    cupy.cuda.runtime.deviceSynchronize()
    streams = cupy.cuda.Stream(), cupy.cuda.Stream()
    _cache._entries.clear()
    for stream in streams * 2:
        with stream:
            launches.clear()
            pywarp.resize_images(x, (13, 17))
            counts.append(len(launches))
    assert counts[0] == counts[1] > counts[2] == counts[3] == 1


def test_an_external_stream_becomes_current(cupy):
    stream, before = cupy.cuda.Stream(), cupy.cuda.get_current_stream().ptr
    with _cuda.external_stream(0, stream.ptr):
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
    assert cupy.cuda.get_current_stream().ptr == before


def test_status_names_the_devices(cupy):
    assert _cuda.status().startswith(f"CuPy {cupy.__version__}, on ")


def test_cupy_is_imported_only_when_needed():
    script = (
        "import sys, pywarp._cuda; assert 'cupy' not in sys.modules;"
        "sys.modules['cupy'] = None; print(pywarp._cuda.status())"
    )
    assert "not installed" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.fixture
def gpu(request, cupy):
    if request.config.getoption("backend") != "cupy":
        pytest.skip("needs a GPU, and --backend=cupy")
    return cupy


def test_a_call_neither_waits_for_its_stream_nor_runs_ahead_of_it(gpu):
    spin = gpu.RawKernel(
        'extern "C" __global__ void spin(long long cycles) {'
        "  for (long long start = clock64(); clock64() - start < cycles;) {} }",
        "spin",
    )
    for one in CALLS.values():
        with gpu.cuda.Stream(non_blocking=True) as stream:
            there, late = _on_device(gpu, one), gpu.asarray(X)
            there.run(pywarp)
            there.first.fill(0)
            spin((1,), (1,), (10**9,))
            there.first.data.copy_from_device_async(late.data, late.nbytes, stream)
            result = there.run(pywarp)
            assert not stream.done
            assert_matches(one, result.get(), one.run(reference))


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_pytorch_tensors_and_their_gradients(gpu, on_side_stream):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    from pywarp.torch import grid_sample

    def results(device):
        arrays = X, CALLS["grid"].arguments["grid"]
        x, grid = (torch.tensor(array, device=device).double().requires_grad_() for array in arrays)
        y = grid_sample(x, grid)
        assert y.device == x.device
        return [t.detach().cpu() for t in (y, *torch.autograd.grad(y.square().sum(), (x, grid)))]

    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        torch.testing.assert_close(results("cuda"), results("cpu"))


def test_more_than_two_to_the_31_elements(gpu):
    height, width = 32769, 65536
    x = gpu.zeros((height, width), "u1")
    x[-1, -1] = 7
    corner = gpu.asarray([[height - 1.0], [width - 1.0]])
    for method in ("nearest", "linear"):
        assert pywarp.sample(x, corner, method=method).get() == [7]
        wider = pywarp.resize(x, (height, width + 1), method=method)
        assert wider[-1, -1].get() == 7
        assert not wider[:-1].any().get()
    assert pywarp.warp(x, np.eye(2, 3))[-1, -2:].get().tolist() == [0, 7]
    planes = gpu.zeros((1, 9, height // 9 + 1, width), "f2")
    planes[0, -1, -1, -1] = 7
    assert pywarp.shift(planes)[0, -1, -1, -2:].get().tolist() == [0, 7]
