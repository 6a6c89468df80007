"""The results in tests/data, as calls with what they should give."""

from pathlib import Path

import numpy as np

from .calls import Call

_RESULTS = ("y", "gy", "gx", "grois", "nearest", "bilinear", "lanczos")
_TOLERANCES = {
    "resize_images": 1e-5,
    "shift": 0,
    "assemble_2d": 0,
    "sample": 1e-5,
    "roi_warping": 1e-4,
    "roi_align": 1e-12,
}
FILES = list(_TOLERANCES)


def _cases(name):
    cases = {}
    with np.load(Path(__file__).parents[1] / "data" / f"{name}.npz") as archive:
        for key, value in archive.items():
            case, argument = key.split("/")
            is_option = value.dtype.kind != "f" or argument == "spatial_scale"
            cases.setdefault(case, {})[argument] = value.tolist() if is_option else value
    return cases


def _calls(name, case):
    arguments = {key: value for key, value in case.items() if key not in _RESULTS}
    if name == "sample":
        for method in ("nearest", "bilinear", "lanczos"):
            yield Call(f"sample_{method}", arguments), case[method]
        return
    forward = Call(name, {"x": case["x"]} | arguments)
    yield forward, case["y"]
    yield forward.adjoint(case["gy"]), case["gx"]
    if "grois" in case:
        yield forward.gradient(case["gy"]), case["grois"]


def assert_reproduces(module, name):
    cases = _cases(name)
    assert cases
    for label, case in cases.items():
        for call, expected in _calls(name, case):
            tolerance = 0 if call.name == "sample_nearest" else _TOLERANCES[name]
            actual = call.run(module)
            assert actual.shape == expected.shape, (label, call)
            np.testing.assert_allclose(
                actual, expected, tolerance, tolerance, err_msg=f"{label}: {call}"
            )
