"""pywarp.jax: values, derivatives and transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal

import pywarp
import pywarp.jax
from pywarp._adapters.jax import callbacks
from pywarp._adapters.primitives.calls import APPLY
from tests.adapters.cases import (
    AFFINE,
    BOXES,
    CALLS,
    EVERY,
    FOOTPRINTS,
    HOLES,
    TWICE_DIFFERENTIABLE,
    WARP,
    arrays_of,
    batches,
    random,
)
from tests.support.processes import output

jax.config.update("jax_disable_most_optimizations", True)  # these are tiny, and compiling is all


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def as_function(case):
    """The call as a function of all its arrays, and those."""
    arrays, with_arrays = arrays_of(case)

    def function(*arrays):
        own = with_arrays(*arrays)
        if "rois" in case.arguments:  # finite differences must leave the batch index whole
            own = own.replace(
                rois=jnp.asarray(arrays[1]).at[:, 0].set(case.arguments["rois"][:, 0])
            )
        return own.run(pywarp.jax)

    return function, [jnp.asarray(array) for array in arrays]


def assert_trees_close(found, expected, **tolerances):
    jax.tree.map(lambda a, b: assert_allclose(a, b, strict=True, **tolerances), found, expected)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("is_wide", [False, True])
def test_values_are_those_of_the_arrays(name, is_wide):
    with jax.enable_x64(is_wide):
        case = EVERY[name].map_arrays(jnp.asarray)
        function, arrays = as_function(EVERY[name])
        expected = EVERY[name].map_arrays(lambda a: np.asarray(jnp.asarray(a))).run(pywarp)
        found = jax.jit(function)(*arrays) if is_wide else case.run(pywarp.jax)
    assert_trees_close(found, expected, rtol=0)


_TWICE = {
    name: TWICE_DIFFERENTIABLE[name]
    for name in (
        *("sample spline3 constant", "sample broadcast", "sample complex", "sample_lanczos"),
        *("warp projective stack", "deform stack of fields", "grid reflection"),
    )
} | {name: HOLES[name] for name in ("resize", "sample")}
_LINEAR = {name: CALLS[name] for name in ("resize_images", "shift", "assemble_2d", "spline_filter")}


@pytest.mark.parametrize("name", _TWICE | _LINEAR)
def test_check_grads_to_second_order(x64, name):
    function, arrays = as_function((_TWICE | _LINEAR)[name])
    check_grads(jax.jit(function), arrays, 2, eps=1e-6)


@pytest.mark.parametrize("case", [WARP, CALLS["grid_sample"], HOLES["warp"]], ids=lambda c: c.name)
def test_check_grads_without_x64(case):
    function, arrays = as_function(case.replace(method="bspline3") if case.name == "warp" else case)
    # Differences of float32 with a step of 1e-3 are good to about 1e-7 / 1e-3 of the terms.
    check_grads(
        jax.jit(function), arrays, 2 if case.name == "warp" else 1, eps=1e-3, atol=2e-2, rtol=2e-2
    )


@pytest.mark.parametrize("name", ["roi_warping", "roi_align"])
def test_boxes_have_one_derivative(x64, name):
    function, arrays = as_function(CALLS[name])
    check_grads(function, arrays, 1, eps=1e-6)
    check_grads(lambda x: function(x, arrays[1]), arrays[:1], 2)
    with pytest.raises(NotImplementedError, match=f"{name} cannot differentiate its gradient"):
        jax.hessian(lambda rois: function(arrays[0], rois).sum())(arrays[1])


@pytest.mark.parametrize("name", FOOTPRINTS)
def test_footprints_have_a_gradient_only_by_the_image(x64, name):
    function, (x, geometry) = as_function(FOOTPRINTS[name])
    check_grads(jax.jit(lambda x: function(x, geometry)), (x,), 1)
    with pytest.raises(pywarp.InvalidType, match="a gradient by position"):
        jax.grad(lambda own: function(x, own).sum())(geometry)


def test_a_gradient_is_the_fused_one_and_zero_masks_nan():
    x, at = random(6, 6).astype("f4"), random(2, 50, low=-1, high=6).astype("f4")
    x[2, 2] = at[0, 0] = np.nan
    gy = np.isfinite(pywarp.sample(x, at)).astype("f4")

    def pulled(x, at):
        return jax.vjp(pywarp.jax.sample, x, at)[1](gy)

    expected = pywarp.sample_backward(gy, x.shape, at), pywarp.sample_backward_coords(gy, x, at)
    assert np.isfinite(expected[1]).all()
    assert_trees_close(jax.jit(pulled)(x, at), expected, rtol=0)
    assert jax.jit(pulled).lower(x, at).as_text().count("custom_call") == 2


@pytest.mark.parametrize("case", [*CALLS.values(), HOLES["warp"]], ids=lambda case: case.name)
def test_linear_transpose_is_the_adjoint(x64, case):
    function, (x, *geometry) = as_function(case)
    gy = random(*case.run(pywarp).shape)
    transposed = jax.linear_transpose(lambda x: function(x, *geometry), x)
    if case.name == "spline_filter":
        expected = pywarp.spline_filter_backward(gy, **case.without("x").arguments)
    else:
        expected = case.adjoint(gy).run(pywarp)
    assert_allclose(transposed(gy)[0], expected, atol=1e-14)
    (again,) = jax.linear_transpose(lambda gy: transposed(gy)[0], gy)(x)
    assert_allclose(np.vdot(again, gy), np.vdot(x, expected))


@pytest.mark.parametrize("name", ["sample_bilinear", "deform", "roi_align", "holes in resize"])
def test_vmap_is_one_call(x64, name):
    _, with_arrays = arrays_of(EVERY[name])

    def loss(*arrays):
        return jnp.sin(jax.tree.leaves(with_arrays(*arrays).run(pywarp.jax))[0]).sum()

    both = jax.jit(jax.value_and_grad(loss, (0, 1)))
    for stacks, axes in list(batches(EVERY[name]))[::2]:
        each = [
            both(*(a if axis is None else a[..., k] for a, axis in zip(stacks, axes, strict=True)))
            for k in range(3)
        ]
        expected = jax.tree.map(lambda *own: np.stack(own), *each)
        assert_trees_close(jax.vmap(both, axes)(*stacks), expected, atol=1e-12)
        program = jax.jit(jax.vmap(loss, axes)).lower(*stacks).as_text()
        assert (program.count("custom_call"), "while" in program) == (1, False)


def test_scan_and_jacobians(x64):
    x, matrices = jnp.asarray(random(4, 5)), jnp.asarray(AFFINE + random(3, 2, 3) / 9)

    def step(x, matrix):
        return pywarp.jax.warp(x, matrix, method="cubic", fill=matrices.sum() / 9)

    def scanned(x, matrices):
        return jax.lax.scan(lambda x, matrix: (step(x, matrix), None), x, matrices)[0]

    def unrolled(x, matrices):
        return step(step(step(x, matrices[0]), matrices[1]), matrices[2])

    expected = jax.jit(jax.jacrev(unrolled, (0, 1)))(x, matrices)
    for jacobian in (jax.jacfwd, jax.jacrev):
        assert_trees_close(jax.jit(jacobian(scanned, (0, 1)))(x, matrices), expected, atol=1e-12)


def test_arrays_on_the_cpu_are_not_copied(monkeypatch):
    seen = []

    def spy(scaling, adjoint, source, target, *rest, resample=pywarp._cpu.resample):
        seen.extend([source.ctypes.data, target.ctypes.data])
        return resample(scaling, adjoint, source, target, *rest)

    monkeypatch.setattr(pywarp._cpu, "resample", spy)
    x = jnp.ones((60, 80))
    y = jax.jit(lambda x: pywarp.jax.resize(x, (30, 30)))(x).block_until_ready()
    assert seen == [x.unsafe_buffer_pointer(), y.unsafe_buffer_pointer()]


def test_other_devices_go_by_way_of_the_host():
    x, matrix = jnp.asarray(random(4, 5)), jnp.asarray(AFFINE)
    traced = jax.jit(pywarp.jax.warp).trace(x, matrix)
    site = traced.jaxpr.eqns[-1].params["site"]
    (y,) = jax.jit(lambda *arrays: callbacks.by_way_of_host(APPLY, *arrays, site=site))(x, matrix)
    assert_array_equal(y, pywarp.warp(np.asarray(x), np.asarray(matrix)))


def test_dtypes_that_jax_lacks_or_adds():
    counts = jnp.arange(6)
    assert pywarp.jax.resize(counts, 2, method="sum").tolist() == [3, 12]
    y, coverage = pywarp.jax.resize(counts, 2, method="area", nodata=0, return_coverage=True)
    assert (y.tolist(), coverage.dtype) == ([2, 4], np.float32)
    slope = jax.grad(lambda row: pywarp.jax.sample(jnp.eye(3), (row, counts[1])))(0.5)
    assert slope == 1
    narrow = jnp.asarray(random(4, 5), jnp.bfloat16)
    expected = pywarp.jax.warp(narrow.astype("f4"), AFFINE).astype(jnp.bfloat16)
    assert_array_equal(pywarp.jax.warp(narrow, AFFINE), expected, strict=True)


def test_a_list_may_hold_traced_numbers():
    slope = jax.grad(lambda step: pywarp.jax.warp(jnp.array([1.0, 4.0]), [[1, step]])[0])(0.5)
    assert slope == 3


@pytest.mark.parametrize(
    ("name", "bad"), [("warp", AFFINE + np.inf), ("roi_align", BOXES + np.eye(1, 5) * 2)]
)
def test_bad_geometry_is_refused_unless_it_is_traced(name, bad):
    _, with_arrays = arrays_of(CALLS[name])
    x = jnp.asarray(CALLS[name].first)

    def function(x, geometry):
        return with_arrays(x, geometry).run(pywarp.jax)

    for refused in (
        lambda: function(x, jnp.asarray(bad)),
        lambda: jax.jit(lambda x: function(x, bad))(x),
    ):
        with pytest.raises(pywarp.InvalidType):
            refused()
    y, pull = jax.vjp(jax.jit(function), x, jnp.asarray(bad))
    assert np.isnan(y).all()
    assert not any(gradient.any() for gradient in pull(jnp.ones_like(y)))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda x: pywarp.jax.resize(np.ma.masked_equal(x, 1), 2), "x has no masked values"),
        (lambda x: jax.jit(pywarp.jax.resize)(x, (2,)), "shape is not traced"),
        (lambda x: jax.grad(lambda v: pywarp.jax.sample(x, [9.0], fill=v))(1.0), "fill needs no"),
        (
            lambda x: jax.grad(lambda v: 1.0 * pywarp.jax.sample(x.astype(int), [v]))(1.5),
            "a floating",
        ),
        (
            lambda x: jax.linear_transpose(lambda v: pywarp.jax.sample(x, v), x[:1])(x[0]),
            "a call that is linear",
        ),
        (lambda x: jax.jit(pywarp.resize, static_argnums=1)(x, 2), "x is a NumPy or CuPy array"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(pywarp.InvalidType, match=f"Expect: {message}"):
        attempt(jnp.arange(3.0))


def test_nodata_is_compared_before_any_rounding():
    x, options = jnp.array([2**24 + 1, 2**24, 0]), {"nodata": 2**24 + 1, "dtype": "f4"}
    assert jax.grad(lambda at: pywarp.jax.sample(x, (at,), **options))(1.5) == -(2**24)


def test_strict_promotion_is_no_obstacle():
    function, arrays = as_function(HOLES["warp stack"])
    expected = jax.jit(lambda *own: jax.jvp(function, own, own))(*arrays)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_trees_close(jax.jit(lambda *own: jax.jvp(function, own, own))(*arrays), expected)


@pytest.mark.process
def test_shard_map_sums_the_gradient_of_what_is_shared():
    code = """
import jax, jax.numpy as jnp, numpy as np, pywarp.jax
f = jax.shard_map(
    lambda x, at: pywarp.jax.sample(x, (at,), axes=(1,)),
    mesh=jax.sharding.Mesh(np.array(jax.devices()), ("b",)),
    in_specs=(jax.P("b"), jax.P()),
    out_specs=jax.P("b"),
)
step = jax.jit(jax.grad(lambda x, at: f(x, at).sum(), (0, 1)))
print([own.tolist() for own in step(jnp.array([[0.0, 1], [0, 10]]), 0.25)])
"""
    assert output(code, JAX_NUM_CPU_DEVICES="2") == "[[[0.75, 0.25], [0.75, 0.25]], 11.0]"
