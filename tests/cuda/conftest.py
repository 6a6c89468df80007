"""These tests run on a GPU with --backend=cupy, and on the emulator otherwise."""

import pytest

from . import harness, variants


def _kind(config):
    return "cupy" if config.getoption("backend") == "cupy" else "emulated"


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        harness.library(_kind(metafunc.config))
        pairs = [(kernel, variant) for kernel in variants.kernels() for variant in kernel.variants]
        names = [f"{kernel.file}-{kernel.expression(variant)}" for kernel, variant in pairs]
        metafunc.parametrize(("kernel", "variant"), pairs, ids=names)


@pytest.fixture
def cupy(request):
    return harness.library(_kind(request.config))


@pytest.fixture
def on_device(request):
    """pywarp on NumPy arrays, by way of the device."""
    return harness.proxy(_kind(request.config))


@pytest.fixture
def launches(cupy, monkeypatch):
    """The expression and arguments of each kernel launched during the test."""
    from pywarp._cuda.common import runtime

    seen, launch = [], runtime.launch

    def watched(device, file, expression, blocks, values):
        seen.append((expression, values))
        launch(device, file, expression, blocks, values)

    monkeypatch.setattr(runtime, "launch", watched)
    return seen
