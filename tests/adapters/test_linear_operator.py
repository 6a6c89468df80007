"""pywarp.linear_operator, against the dense matrix of the reference."""

import pickle

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import eye
from scipy.sparse.linalg import aslinearoperator, cg, lsqr

import pywarp
from tests.adapters.cases import AFFINE, CALLS, random, random_complex
from tests.support import reference
from tests.support.arrays import noise


def operator_and_matrix(name, dtype):
    call = CALLS[name]
    units = np.eye(call.first.size).reshape(-1, *call.first.shape)
    matrix = np.array([call.on(unit).run(reference).ravel() for unit in units]).T
    options = call.without("x", "im").arguments
    f = getattr(pywarp, name)
    return pywarp.linear_operator(f, call.first.shape, dtype=dtype, **options), matrix


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_is_the_matrix_of_the_operator(name, dtype):
    operator, matrix = operator_and_matrix(name, dtype)
    assert (operator.shape, operator.dtype) == (matrix.shape, dtype)
    for ours, dense in ((operator, matrix), (operator.H, matrix.T), (operator.T, matrix.T)):
        n = dense.shape[1]
        for vectors in (random(n).astype("f4"), random_complex(n, 2), np.arange(n) % 3):
            product = ours @ vectors
            assert product.dtype == np.result_type(dtype, vectors)
            assert_allclose(product, dense @ vectors, atol=500 * np.finfo(product.dtype).eps)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("dtype", "draw"), [(float, random), (complex, random_complex)])
def test_lsqr_and_cg_solve_damped_least_squares(name, dtype, draw):
    operator, matrix = operator_and_matrix(name, dtype)
    data, identity = draw(len(matrix)), eye(matrix.shape[1])
    expected = np.linalg.solve(matrix.T @ matrix + identity.toarray() / 4, matrix.T @ data)
    assert_allclose(lsqr(operator, data, damp=0.5, atol=1e-12, btol=1e-12)[0], expected, atol=1e-8)
    normal = operator.H @ operator + aslinearoperator(identity / 4)
    assert_allclose(cg(normal, operator.H @ data, atol=0)[0], expected, atol=1e-3)


@pytest.mark.parametrize("lengths", [(4, 3), (1, 3), (3, 1), (1, 1)])
@pytest.mark.parametrize("stack", [(1, 1), (3,), (4,), (2, 1, 3), (0,)])
def test_a_stack_of_vectors(lengths, stack):
    old, new = lengths
    operator = pywarp.linear_operator(pywarp.resize_images, (1, 1, 1, old), (1, new))
    matrix = reference.resize_images(np.eye(old).reshape(old, 1, 1, old), (1, new))[:, 0, 0].T
    # Older versions refuse a stack before it reaches the operator.
    prefix = "" if np.lib.NumpyVersion(scipy.__version__) >= "1.18.0" else "_"
    for name, dense in (("matvec", matrix), ("rmatvec", matrix.T)):
        vectors = random_complex(*stack, dense.shape[1])
        product = getattr(operator, prefix + name)(vectors)
        assert product.shape == (*stack, len(dense))
        assert_allclose(product, vectors @ dense.T)


@pytest.mark.parametrize("method", ["nearest", "linear", "spline3"])
def test_undefined_positions_are_rows_of_zeros(method):
    coords = np.array([[1.0, np.nan, 2.0, np.inf]])
    operator = pywarp.linear_operator(pywarp.sample, (3,), coords, method=method, boundary="wrap")
    matrix = np.array([[0, 1, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert_allclose(operator @ np.eye(3), matrix, atol=1e-12)
    assert_allclose(operator.H @ np.eye(4), matrix.T, atol=1e-12)


@pytest.mark.parametrize("name", CALLS)
def test_its_shapes_and_its_pickle(name):
    operator, matrix = operator_and_matrix(name, "c16")
    shapes = CALLS[name].first.shape, CALLS[name].run(reference).shape
    pickled = pickle.dumps(operator)
    assert b"pywarp._" not in pickled
    for one in (operator, pickle.loads(pickled), pickle.loads(pickle.dumps(operator.H)).T):
        assert (one.input_shape, one.output_shape, one.dtype) == (*shapes, "c16")
        assert_allclose(one @ np.eye(matrix.shape[1]), matrix, atol=1e-12)


def test_a_field_needs_no_matrix():
    field = np.array([[0.5, np.nan]])
    operator = pywarp.linear_operator(pywarp.deform, (2,), field)
    field[:] = 0
    for one in (operator, pickle.loads(pickle.dumps(operator))):
        assert_array_equal(one @ np.eye(2), [[0.5, 0.5], [0, 0]])


def test_nan_pixels_are_not_hidden():
    operator = pywarp.linear_operator(pywarp.sample, (2,), [[0.0, np.nan, 1.0]])
    assert_array_equal(operator @ np.array([np.nan, 2]), [np.nan, 0, 2])


def test_later_changes_to_an_argument_do_not_reach_it():
    coords = np.array([[np.nan, 1.0]])
    operator = pywarp.linear_operator(pywarp.sample, (2,), coords)
    coords[:] = 0
    assert_array_equal(operator @ np.array([3.0, 5.0]), [0, 5])


def test_a_derivative_is_an_operator_too():
    operator = pywarp.linear_operator(pywarp.sample, (2,), [[0.5]], derivative=1)
    assert_allclose(operator @ np.eye(2), [[-1, 1]])
    assert_allclose(operator.H @ np.ones(1), [-1, 1])


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (pywarp.warp, {"fill": 1}, "fill == 0"),
        (pywarp.warp, {"fill": np.nan}, "fill == 0"),
        (pywarp.warp, {"out": np.empty((3, 3))}, "no out"),
        (pywarp.warp, {"dtype": np.int32}, "dtype is float16"),
        (pywarp.warp, {"dtype": "nonsense"}, "dtype is a NumPy dtype"),
        (pywarp.warp, {"method": "box"}, "method in"),
        (pywarp.warp, {"order": 1}, "the arguments that warp takes"),
        (pywarp.warp_backward, {}, "forward functions"),
        (np.sin, {}, "forward functions"),
    ],
)
def test_refusals(f, options, message):
    with pytest.raises(pywarp.InvalidType, match=message):
        pywarp.linear_operator(f, (3, 3), AFFINE, **options)


def test_only_a_colour_of_zeros_is_linear():
    arguments = pywarp.warp, (4, 5, 2), AFFINE
    assert pywarp.linear_operator(*arguments, axes=(0, 1), fill=(0, 0)).shape == (40, 40)
    with pytest.raises(pywarp.InvalidType, match="fill == 0"):
        pywarp.linear_operator(*arguments, axes=(0, 1), fill=(0, 1))


@pytest.mark.parametrize("method", ["linear", "area", "sum"])
@pytest.mark.parametrize("weighs", [False, True])
def test_footprints_and_weights(method, weighs):
    x, field = noise((6, 7)), noise((2, 5, 4)) / 9 + 0.4
    field[0, 4, 3] = np.nan
    options = {"method": method, "antialias": True}
    options |= {"weights": noise((6, 7), seed=1) > -0.3, "min_valid": 0.6} if weighs else {}
    for f, geometry in (pywarp.resize, (3, 4)), (pywarp.deform, field):
        operator = pickle.loads(
            pickle.dumps(pywarp.linear_operator(f, x.shape, geometry, **options))
        )
        matrix = operator @ np.eye(x.size)
        assert_allclose(matrix @ x.ravel(), np.nan_to_num(f(x, geometry, **options)).ravel())
        assert_allclose(operator.H @ np.eye(len(matrix)), matrix.T, atol=1e-14)


@pytest.mark.parametrize("option", [{"nodata": 0}, {"labels": True}, {"return_coverage": True}])
def test_what_is_not_linear_is_refused(option):
    with pytest.raises(pywarp.InvalidType, match="weights keep it linear"):
        pywarp.linear_operator(pywarp.resize, (4,), (2,), **option)
