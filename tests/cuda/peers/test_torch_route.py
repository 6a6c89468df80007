"""pywarp.torch's route for CUDA tensors, on the emulator, with CPU tensors posing as them."""

from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

import pywarp.torch
from tests.adapters.cases import CALLS, arrays_of, batches
from tests.cuda.harness import library

pytestmark = pytest.mark.toolchain


def pose_as_cuda(monkeypatch):
    """Returns the list that collects the storage of each tensor that torch.empty makes."""
    cupy, storages, empty = library("emulated"), [], torch.empty

    def export(tensor, stream):
        assert stream == 1
        memory = cupy.UnownedMemory(tensor.data_ptr(), tensor.nbytes, tensor, 0)
        array = tensor.numpy()
        return cupy.ndarray(array.shape, array.dtype, cupy.MemoryPointer(memory, 0), array.strides)

    def watched(*args, **kwargs):
        tensor = empty(*args, **kwargs)
        storages.append(tensor.untyped_storage())
        return tensor

    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(torch.Tensor, "get_device", lambda _: 0, raising=False)
    monkeypatch.setattr(torch.Tensor, "__dlpack__", export)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=0))
    monkeypatch.setattr(torch, "empty", watched)
    return storages


@pytest.mark.parametrize("name", ["shift", "sample_bilinear", "roi_align"])
def test_results_and_gradients_are_on_pytorchs_own_storage(monkeypatch, name):
    def results():
        one = CALLS[name].map_arrays(lambda array: torch.tensor(array, requires_grad=True))
        leaves = [value for value in one.arguments.values() if isinstance(value, torch.Tensor)]
        y = one.run(pywarp.torch).mul_(2)  # autograd would forbid this on a view
        return y, *torch.autograd.grad(y.square().sum(), leaves)

    expected, storages = results(), pose_as_cuda(monkeypatch)
    found = results()
    monkeypatch.undo()
    assert_close(found, expected)
    for tensor in found:
        assert any(tensor.untyped_storage() is storage for storage in storages)


@pytest.mark.parametrize("name", ["sample", "sample_bilinear", "roi_warping", "roi_align"])
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # PyTorch's decompositions
def test_forward_mode_and_batches(monkeypatch, name):
    """These reach what only the adapters ask of the kernels: items of points, and corners."""
    arrays, with_arrays = arrays_of(CALLS[name])
    *_, (stacks, axes) = batches(CALLS[name])

    def function(*tensors):
        return with_arrays(*tensors).run(pywarp.torch)

    def results():
        tensors, leaves = (
            tuple(map(torch.tensor, arrays)),
            [torch.tensor(a, requires_grad=True) for a in stacks],
        )
        y = torch.vmap(function, axes)(*leaves)
        return (
            torch.func.jvp(function, tensors, tensors),
            y,
            torch.autograd.grad(y.square().sum(), leaves),
        )

    expected, storages = results(), pose_as_cuda(monkeypatch)
    found = results()
    monkeypatch.undo()
    assert storages
    assert_close(found, expected)


@pytest.mark.parametrize("is_on", [False, True])
def test_deterministic_algorithms_are_followed(monkeypatch, launches, is_on):
    x = torch.tensor(CALLS["warp"].first, requires_grad=True)
    pose_as_cuda(monkeypatch)
    torch.use_deterministic_algorithms(is_on)
    try:
        CALLS["warp"].on(x).run(pywarp.torch).sum().backward()
    finally:
        torch.use_deterministic_algorithms(False)
    assert ("settle" in dict(launches)) == is_on
    assert not pywarp.get_deterministic()
