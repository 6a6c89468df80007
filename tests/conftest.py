"""Back ends, markers and Hypothesis settings for the whole suite."""

import sys
from pathlib import Path

import hypothesis
import pytest

import pywarp
import pywarp.ndimage

pytest.register_assert_rewrite("tests.support.compare", "tests.support.processes")

_CUDA_TESTS = Path(__file__).resolve().parent / "cuda"
# These import optional packages, and so must be left out before they are collected.
_CPU_EXTRAS = ("adapters", "docs")
_BEYOND_CORE = (*_CPU_EXTRAS, "peers")
_EXAMPLES = {"cpu": 30, "cupy": 30, "emulated": 10}
_MARKERS = {
    "cpu_only": "runs only with --backend=cpu, as does any test here that does not use `pw`",
    "large": "too much work for the CUDA emulator",
    "linux": "needs Linux",
    "process": "starts subprocesses or measures memory",
    "toolchain": "is tied to NVRTC or the emulator, and so does not run with --backend=cupy",
}


def pytest_addoption(parser):
    parser.addoption("--backend", choices=list(_EXAMPLES), default="cpu", help="what `pw` runs on")
    parser.addoption("--core", action="store_true", help="only what needs no peer and no adapter")


def pytest_configure(config):
    for name, meaning in _MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    hypothesis.settings.register_profile(
        "pywarp",
        max_examples=_EXAMPLES[config.getoption("backend")],
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    hypothesis.settings.load_profile("pywarp")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("core") and collection_path.name in _BEYOND_CORE:
        return True
    if config.getoption("backend") != "cpu":
        return collection_path.name in _CPU_EXTRAS or None
    if collection_path.resolve() != _CUDA_TESTS:
        return None
    start = config.invocation_params.dir
    named = (Path(start, argument.split("::")[0]).resolve() for argument in config.args)
    return None if any(path.is_relative_to(_CUDA_TESTS) for path in named) else True


def _applies(item, backend):
    marked = {marker.name for marker in item.iter_markers()}
    if "linux" in marked and sys.platform != "linux":
        return False
    if backend == "cpu":
        return True
    if "cpu_only" in marked or ("large" in marked and backend == "emulated"):
        return False
    if "toolchain" in marked and backend == "cupy":
        return False
    return "pw" in getattr(item, "fixturenames", ()) or _CUDA_TESTS in item.path.resolve().parents


def pytest_collection_modifyitems(config, items):
    backend = config.getoption("backend")
    config.hook.pytest_deselected(items=[item for item in items if not _applies(item, backend)])
    items[:] = [item for item in items if _applies(item, backend)]


def pytest_generate_tests(metafunc):
    if "pw" in metafunc.fixturenames:
        backend = metafunc.config.getoption("backend")
        targets = pywarp._cpu.available_isas() if backend == "cpu" else [backend]
        metafunc.parametrize("pw", list(targets), indirect=True)


@pytest.fixture
def pw(request):
    """pywarp's public functions on NumPy arrays, run by the back end under test."""
    if request.config.getoption("backend") != "cpu":
        from tests.cuda.harness import proxy

        yield proxy(request.param)
        return
    before = pywarp._cpu.current_isa()
    pywarp._cpu.use_isa(request.param)
    yield pywarp
    pywarp._cpu.use_isa(before)


@pytest.fixture
def set_threads():
    """`pywarp.set_num_threads`, undone after the test."""
    yield pywarp.set_num_threads
    pywarp.set_num_threads(None)
