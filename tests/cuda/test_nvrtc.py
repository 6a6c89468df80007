"""The real compiler takes every kernel, and expects the arguments that Python passes."""

import functools
import io
import re

import numpy as np
import pytest
from cupy.cuda import compiler
from cupy_backends.cuda.libs import nvrtc

from pywarp._cuda.common.kernels import OPTIONS, source_text, struct

from .variants import call_for, kernels

pytestmark = pytest.mark.toolchain

_MOST_ARGUMENT_BYTES = 4096
_ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")


def _compile(source, expressions, architecture):
    """The PTX, the mangled names and the log. This private class alone needs no driver."""
    program = compiler._NVRTCProgram(source, "k.cu", name_expressions=expressions, method="cubin")
    log, options = io.StringIO(), (*_ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v")
    cubin, names = program.compile((*OPTIONS, *options), log)
    assert cubin
    return nvrtc.getPTX(program.ptr).decode(), names, log.getvalue()


@functools.cache
def _for_sm_90(kernel):
    return _compile(
        source_text(kernel.file), list(map(kernel.expression, kernel.variants)), "sm_90"
    )


def _parameter_sizes(ptx, name):
    [parameters] = re.findall(rf"\.entry {name}\((.*?)\)", ptx, re.S)
    found = re.findall(r"\.param .*?\.[bfsu](\d+) .*?_param_\d+(?:\[(\d+)\])?", parameters)
    return [int(bits) // 8 * int(count or 1) for bits, count in found]


def test_compiles_for_sm_90_and_takes_what_python_passes(on_device, launches, kernel, variant):
    ptx, names, log = _for_sm_90(kernel)
    expression = kernel.expression(variant)
    call_for(kernel, variant).run(on_device)
    values = dict(launches)[expression]
    assert all(type(value) is int or value.shape == (1,) for value in values)
    sizes = [8 if type(value) is int else value.nbytes for value in values]
    assert sizes == _parameter_sizes(ptx, names[expression])
    assert sum(sizes) <= _MOST_ARGUMENT_BYTES

    usage = rf"properties for {names[expression]}\n.*?(\d+) bytes stack frame, (\d+) bytes spill"
    [stack_and_spills] = re.findall(usage, log)
    if "Any" not in variant:
        assert stack_and_spills == ("0", "0")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_120"])
def test_one_of_each_kernel_compiles_for_other_chips(cupy, architecture):
    by_file = {}
    for kernel in kernels():
        hot = min(kernel.variants, key=lambda variant: "Any" in variant)
        by_file.setdefault(kernel.file, []).append(kernel.expression(hot))
    for file, expressions in by_file.items():
        _, names, _ = _compile(source_text(file), expressions, architecture)
        assert len(set(names.values())) == len(expressions)


def _layout_assertions(name, dtype):
    yield f"static_assert(sizeof({name}) == {dtype.itemsize});"
    # A structured binding fails to compile unless it names every member.
    yield f"__device__ void count({name}& s) {{ auto& [{', '.join(dtype.names)}] = s; }}"
    for field, (kind, offset) in dtype.fields.items():
        yield f"static_assert(sizeof({name}::{field}) == {kind.itemsize});"
        yield f"static_assert(__INTADDR__(&(({name}*)0)->{field}) == {offset});"


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("common/support.cu", "Parcel Divisor Dim Dims Tiles"),
        ("separable/separable.cu", "TappedAxis LinePlan AxisPlan"),
        ("separable/picks.cu", "PickPlan"),
        ("blocks/blocks.cu", "BlockPlan"),
        ("points/spline.cu", "SplinePlan"),
        ("points/points.cu", "ImageAxis Polynomials Sampling PointDim PointPlan PointCall"),
        ("regions/regions.cu", "RegionPlan"),
        ("footprints/footprints.cu", "Plan"),
    ],
)
def test_structs_are_laid_out_as_python_fills_them(file, names):
    lines = [
        line for name in names.split() for line in _layout_assertions(name, struct(file, name))
    ]
    _compile("\n".join([source_text(file), *lines]), [], "sm_90")


def test_a_wrong_layout_would_be_noticed():
    swapped = np.dtype([("reciprocal", "u8"), ("value", "i8")])
    source = "\n".join(
        [source_text("common/indexing.cuh"), *_layout_assertions("Divisor", swapped)]
    )
    with pytest.raises(compiler.CompileException, match="static assertion failed"):
        _compile(source, [], "sm_90")
