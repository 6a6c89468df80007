"""The public names, their signatures, and the examples in their docstrings."""

import doctest
import inspect

import numpy as np
import pytest

import pywarp

_RESIZE = "*, axes=None, method='linear', antialias=True, align_corners=False"
_IMAGES = "*, mode='bilinear', align_corners=True"
_SAMPLE = "*, axes=None, method='linear', boundary='constant'"
_WEIGHTS = "weights=None, min_valid=None"
_MISSING = f"nodata=None, {_WEIGHTS}, return_coverage=False, labels=False, dtype=None"
_FORWARD = f"{_SAMPLE}, fill=None, derivative=None, antialias=False, {_MISSING}"
_ADJOINT = f"{_SAMPLE}, derivative=None, antialias=False, {_WEIGHTS}"
_GRID = "mode='bilinear', padding_mode='zeros', align_corners=False, *"
_WARPING = "spatial_scale=1.0, *, round_corners=True"
_ALIGN = "spatial_scale=1.0, sampling_ratio=-1, aligned=False, *"
WITH_OUT = {
    "resize": f"x, shape, {_RESIZE}, fill=None, {_MISSING}",
    "resize_backward": f"gy, input_shape, {_RESIZE}, {_WEIGHTS}",
    "resize_images": f"x, output_shape, {_IMAGES}",
    "resize_images_backward": f"gy, input_shape, {_IMAGES}",
    "shift": "x, ksize=3, dilate=1, *",
    "shift_backward": "gy, ksize=3, dilate=1, *",
    "assemble_2d": "x, ksize, *",
    "assemble_2d_backward": "gy, input_shape, ksize, *",
    "sample": f"x, coords, {_FORWARD}",
    "sample_backward": f"gy, input_shape, coords, {_ADJOINT}",
    "sample_backward_coords": f"gy, x, coords, {_SAMPLE}, fill=0, antialias=False",
    "warp": f"x, matrix, shape=None, {_FORWARD}",
    "warp_backward": f"gy, input_shape, matrix, {_ADJOINT}",
    "deform": f"x, field, matrix=None, {_FORWARD}",
    "deform_backward": f"gy, input_shape, field, matrix=None, {_ADJOINT}",
    "deform_backward_field": f"gy, x, field, matrix=None, {_SAMPLE}, fill=0, antialias=False",
    "deform_backward_matrix": f"gy, x, field, matrix, {_SAMPLE}, fill=0, antialias=False",
    "warp_backward_matrix": f"gy, x, matrix, {_SAMPLE}, fill=0, antialias=False",
    "spline_filter": "x, order=3, *, boundary, axes=None, fill=0, dtype=None",
    "spline_filter_backward": "gy, order=3, *, boundary, axes=None",
    "grid_sample": f"x, grid, {_GRID}",
    "grid_sample_backward": f"gy, input_shape, grid, {_GRID}",
    "grid_sample_backward_grid": f"gy, x, grid, {_GRID}",
}
for _name, _options in [("roi_warping", _WARPING), ("roi_align", _ALIGN)]:
    WITH_OUT[_name] = f"x, rois, output_shape, {_options}"
    WITH_OUT[f"{_name}_backward"] = f"gy, input_shape, rois, {_options}"
    WITH_OUT[f"{_name}_backward_rois"] = f"gy, x, rois, {_options}"
for _name in ("sample_nearest", "sample_bilinear", "sample_lanczos"):
    WITH_OUT[_name] = "im, xs, ys, *"
    WITH_OUT[f"{_name}_backward"] = "gy, input_shape, xs, ys, *"
SIGNATURES = {name: f"{parameters}, out=None" for name, parameters in WITH_OUT.items()} | {
    "sample_bilinear_backward_coords": "gy, im, xs, ys",
    "sample_lanczos_backward_coords": "gy, im, xs, ys",
    "linear_operator": f"f, input_shape, *args, dtype={np.float64}, **kwargs",
    "set_num_threads": "n",
    "get_num_threads": "",
    "set_deterministic": "flag",
    "get_deterministic": "",
    "show_config": "",
}
# linear_operator's example needs SciPy, so it runs with the peers.
DOCUMENTED = [name for name in [*SIGNATURES, "InvalidType"] if name != "linear_operator"]


def test_public_names():
    expected = {*SIGNATURES, "InvalidType"}
    assert sorted(pywarp.__all__) == sorted([*expected, "__version__"])
    modules = {"dask", "jax", "matrices", "ndimage", "torch"}
    assert {name for name in dir(pywarp) if name[0] != "_"} - modules == expected


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    parameters = inspect.signature(getattr(pywarp, name)).parameters.values()
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    assert str(bare) == f"({SIGNATURES[name]})"


def assert_examples_run(name, module=pywarp):
    text, scope = getattr(module, name).__doc__, {"np": np, "pywarp": pywarp}
    examples = doctest.DocTestParser().get_doctest(text, scope, name, None, 0)
    results = doctest.DocTestRunner(verbose=False).run(examples)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", DOCUMENTED)
def test_docstring_examples(name):
    assert_examples_run(name)


@pytest.mark.parametrize("name", pywarp.matrices.__all__)
def test_docstring_examples_of_matrices(name):
    assert_examples_run(name, pywarp.matrices)
