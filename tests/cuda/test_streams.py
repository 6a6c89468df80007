"""Streams, graph capture, and what only a real GPU can show."""

import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import pywarp
from pywarp import _cuda
from pywarp._cuda.common import cache

from ..support import reference
from ..support.calls import call
from ..support.compare import assert_matches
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

            cache._entries.clear()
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
    cache._entries.clear()
    for stream in streams * 2:
        with stream:
            launches.clear()
            pywarp.resize_images(x, (13, 17))
            counts.append(len(launches))
    assert counts[0] == counts[1] > counts[2] == counts[3] == 1


def _used_bytes(cupy):
    """Once the cache is empty, and the threads that wait for dead graphs have had their turn."""
    cache._entries.clear()
    gc.collect()
    cupy.cuda.runtime.deviceSynchronize()
    for thread in threading.enumerate():
        if thread.name == "pywarp-graph":
            thread.join(0.25)
    return cupy.get_default_memory_pool().used_bytes()


def _capture(stream, one):
    with stream:
        stream.begin_capture()
        result = one.run(pywarp)
        return stream.end_capture(), result


@pytest.mark.parametrize("same_stream", [True, False], ids=["warmed here", "warmed elsewhere"])
@pytest.mark.parametrize("name", CALLS)
def test_memory_returns_when_a_graph_and_its_result_are_gone(cupy, name, same_stream):
    for one in CALLS[name].family(cotangent(CALLS[name])):
        stream, there = cupy.cuda.Stream(non_blocking=True), _on_device(cupy, one)
        cupy.cuda.runtime.deviceSynchronize()
        warmed = stream if same_stream else cupy.cuda.Stream()
        with warmed:
            there.run(pywarp)  # a method's own table stays for good
            before = _used_bytes(cupy)
            there.run(pywarp)
        cupy.cuda.runtime.deviceSynchronize()
        graph, result = _capture(stream, there)
        graph.launch(stream=stream)
        stream.synchronize()
        del graph
        assert _used_bytes(cupy) > before
        assert_matches(one, result.get(), one.run(reference))
        del result
        assert _used_bytes(cupy) == before


def test_each_graph_holds_its_own_memory(cupy):
    stream, there = cupy.cuda.Stream(non_blocking=True), _on_device(cupy, CALLS["shift"])
    there.run(pywarp)
    before = _used_bytes(cupy)
    graphs = [_capture(stream, there)[0] for _ in range(2)]  # which write to results now dropped
    both = _used_bytes(cupy) - before
    assert both >= 2 * X.nbytes
    del graphs[0]
    assert _used_bytes(cupy) - before == both / 2
    graphs[0].launch(stream=stream)
    del graphs[0]
    assert _used_bytes(cupy) == before


def test_a_live_graph_does_not_hold_up_the_exit(cupy, request):
    script = f"""
import numpy, pywarp
from tests.cuda.harness import library
cupy = library({"cupy" if request.config.getoption("backend") == "cupy" else "emulated"!r})
with cupy.cuda.Stream(non_blocking=True) as stream:
    x = cupy.asarray(numpy.ones((1, 9, 3, 3), "f4"))
    pywarp.shift(x)
    stream.begin_capture()
    pywarp.shift(x)
    graph = stream.end_capture()
"""
    command, root = [sys.executable, "-c", script], request.config.rootpath
    subprocess.run(command, cwd=root, check=True, timeout=120)


def test_a_host_lends_its_stream(cupy):
    stream, before = cupy.cuda.Stream(), cupy.cuda.get_current_stream().ptr
    for given, current in ((stream.ptr, stream.ptr), (0, 1)):  # 0 can mean the per-thread stream
        with _cuda.hosted(0, given, None):
            assert cupy.cuda.get_current_stream().ptr == current
        assert cupy.cuda.get_current_stream().ptr == before


@pytest.mark.parametrize("name", CALLS)
def test_a_host_lends_results_and_scratch_but_not_cached_tables(cupy, name):
    class Block:
        def __init__(self, size):
            self.pointer = cupy.cuda.alloc(size)

    def allocate(size):
        block = Block(size)
        lent.append(weakref.ref(block))
        return block.pointer.ptr, block

    for one in CALLS[name].family(cotangent(CALLS[name])):
        there, lent = _on_device(cupy, one), []
        cache._entries.clear()
        with _cuda.hosted(0, 0, allocate):
            result = there.run(pywarp)
        assert_matches(one, result.get(), one.run(reference))
        assert _cuda.owner(result) == (lent[0](), 0)
        assert len(lent) > 1 or name not in ("spline", "boxes")
        del result
        count = len(lent)
        there.run(pywarp)
        assert [block() for block in lent] == [None] * count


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


@pytest.fixture
def torch(gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    return torch


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_pytorch_tensors_and_their_gradients(torch, on_side_stream):
    from pywarp.torch import grid_sample

    def results(device):
        arrays = X, CALLS["grid"].arguments["grid"]
        x, grid = (torch.tensor(array, device=device).double().requires_grad_() for array in arrays)
        y = grid_sample(x, grid)
        assert y.device == x.device
        return [t.detach().cpu() for t in (y, *torch.autograd.grad(y.square().sum(), (x, grid)))]

    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        torch.testing.assert_close(results("cuda"), results("cpu"))


def test_pytorch_owns_its_results(torch):
    from pywarp.torch import shift

    x = torch.tensor(X, device="cuda")
    gc.collect()
    before = torch.cuda.memory_allocated()
    y = shift(x)
    assert torch.cuda.memory_allocated() >= before + X.nbytes
    del y
    assert torch.cuda.memory_allocated() == before


def test_pytorch_captures_a_graph(torch):
    from pywarp.torch import warp

    x, graph = torch.zeros(X.shape, device="cuda"), torch.cuda.CUDAGraph()
    options = {"matrix": _MATRICES, "axes": (2, 3), "method": "spline3"}
    warp(x, **options)
    with torch.cuda.graph(graph):
        y = warp(x, **options)
    x.copy_(torch.tensor(X))
    graph.replay()
    assert_matches(CALLS["spline"], y.cpu().numpy(), CALLS["spline"].run(reference))


@pytest.mark.large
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
