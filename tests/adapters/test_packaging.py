"""What the adapters export, import and promise in their docstrings."""

import doctest
import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from torch.torch_version import TorchVersion

import pywarp
import pywarp.dask
import pywarp.jax
import pywarp.torch
from tests.support.calls import OPERATORS

ADAPTED = [
    getattr(module, name)
    for module in (pywarp.torch, pywarp.jax, pywarp.dask)
    for name in module.__all__
]


def full_name(function):
    return f"{function.__module__}.{function.__name__}"


def test_exports():
    assert sorted(pywarp.torch.__all__) == sorted([*OPERATORS, "spline_filter"])
    assert pywarp.jax.__all__ == pywarp.torch.__all__
    assert pywarp.dask.__all__ == ["deform", "resize", "resize_backward", "sample", "warp"]


@pytest.mark.parametrize("function", ADAPTED, ids=full_name)
def test_signature_is_the_original_less_out(function):
    def parameters(f):
        return [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]

    original = parameters(getattr(pywarp, function.__name__))
    assert parameters(function) == [p for p in original if p[0] != "out"]


@pytest.mark.parametrize("name", pywarp.torch.__all__)
def test_pytorch_passes_every_argument_on(name, monkeypatch):
    monkeypatch.setattr(pywarp.torch, "_apply", lambda *name, **arguments: (name, arguments))
    function = getattr(pywarp.torch, name)
    arguments = {own: object() for own in inspect.signature(function).parameters}
    assert function(**arguments) == ((name,), arguments)


def test_an_old_pytorch_is_named(monkeypatch):
    monkeypatch.setattr("torch.torch_version.__version__", TorchVersion("2.6.0"))
    monkeypatch.delitem(sys.modules, "pywarp.torch")
    with pytest.raises(ImportError, match=r"2\.7 or later, not 2\.6"):
        importlib.import_module("pywarp.torch")


@pytest.mark.parametrize("function", [*ADAPTED, pywarp.linear_operator], ids=full_name)
def test_docstring_example(function):
    scope = {"np": np, "pywarp": pywarp}
    example = doctest.DocTestParser().get_doctest(function.__doc__, scope, "", None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


@pytest.mark.process
def test_importing_pywarp_imports_no_extra():
    script = (
        "import sys, pywarp.ndimage; print({'scipy', 'torch', 'jax', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("extra", "missing"), [("torch", "torch"), ("jax", "jax"), ("dask", "dask.array")]
)
def test_missing_package_names_the_extra(monkeypatch, extra, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, f"pywarp.{extra}")
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(f"pywarp.{extra}")


def test_missing_scipy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse.linalg", None)
    monkeypatch.delitem(sys.modules, "pywarp._adapters.flattened", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[scipy\]"'):
        pywarp.linear_operator(pywarp.resize, (2,), (4,))
