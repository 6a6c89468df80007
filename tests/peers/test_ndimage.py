"""pywarp.ndimage beside SciPy: on SciPy's own tests, and on seeded random calls."""

import inspect
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from astropy import units

from pywarp import ndimage
from pywarp._core.degrees import cosine_and_sine

from ..support.arrays import LAYOUTS, WRITABLE_LAYOUTS, noise

MODES = ["constant", "grid-constant", "nearest", "mirror", "reflect", "grid-mirror", "wrap"]
MODES += ["grid-wrap"]
DTYPES = ["f8", "f8", "f4", "f4", "u1", "i2", "u2", "i4", "i8", "c8", "c16"]


@pytest.mark.process
def test_scipys_own_tests_pass():
    names = ("interpolation", "splines", "datatypes", "c_api")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "tests.peers.scipy_suite",
        "-c",
        "/dev/null",
    ]
    command += [
        "-p",
        "no:cacheprovider",
        "--pyargs",
        *(f"scipy.ndimage.tests.test_{n}" for n in names),
    ]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert not run.returncode, run.stdout[-3000:]
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 900


@pytest.mark.parametrize("name", ndimage.__all__)
def test_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(own, name)) for own in (ndimage, scipy.ndimage))
    bare = [one.replace(annotation=one.empty) for one in ours.parameters.values()]
    assert bare == list(theirs.parameters.values())


def test_other_names_are_scipys():
    from pywarp.ndimage import gaussian_filter

    assert gaussian_filter is scipy.ndimage.gaussian_filter
    assert not hasattr(ndimage, "no_such_filter")


def test_sines_have_scipys_bits():
    angles = np.r_[np.arange(-800, 800, 0.5), noise(2000) * 1000]
    expected = np.c_[scipy.special.cosdg(angles), scipy.special.sindg(angles)]
    assert np.array_equal([cosine_and_sine(angle) for angle in angles.tolist()], expected)


def _geometry(rng, name, shape):
    """Tenths and halves put many positions on, or a rounding away from, ties and edges."""
    rank, steps = len(shape), rng.choice([10, 10, 2, 3, 997])

    def numbers(size, reach):
        return np.rint(rng.uniform(-reach, reach, size) * steps) / steps

    lengths = tuple(rng.integers(1, max(shape) + 9, rng.choice([rank, rank, min(rank, 3), 2])))
    lengths = tuple(min(n, 7) for n in lengths) if len(lengths) > 3 else lengths
    idle = rng.random(rank) < 0.2
    if name == "shift":
        return [numbers(rank, rng.choice([3, 70])) * ~idle], {}
    if name == "zoom":
        factors = np.where(idle, 1, abs(numbers(rank, 2)) + 0.3)
        return [factors.tolist()], {"grid_mode": rng.random() < 0.5}
    if name == "rotate":
        angle = rng.choice([30, 45, 60, 90, -135, 180, rng.uniform(-400, 400)])
        return [angle, rng.choice(rank, 2, replace=False)], {"reshape": rng.random() < 0.5}
    if name == "map_coordinates":
        coords = (numbers((*lengths, rank), 1) * rng.choice([1, 3]) + 0.5) * shape
        return [np.moveaxis(coords, -1, 0).astype(rng.choice(["f4", "f8"]))], {}
    matrix, offset = numbers((rank, len(lengths)), 1.3), numbers(rank, 8)
    if name == "geometric_transform":
        return [lambda i: tuple(matrix @ i + offset), tuple(min(n, 6) for n in lengths)], {}
    if rank == len(lengths) and rng.random() < 0.4:
        matrix = np.where(matrix.diagonal() == 0, 1, matrix.diagonal())
        matrix = matrix if rng.random() < 0.6 else np.diag(matrix)
    elif matrix.shape[1] == rank + 1:  # which would be taken as homogeneous
        lengths = lengths[:-1]
    return [matrix, offset, lengths], {}


def random_call(rng, name):
    rank = rng.choice([2, 2, 2, 3, 4] if name == "rotate" else [1, 2, 2, 2, 3, 4])
    order, mode = rng.choice([0, 0, 1, 1, 2, 3, 3, 4, 5]), rng.choice(["constant"] * 2 + MODES)
    options = {"order": order, "mode": mode, "prefilter": rng.random() < 0.85}
    # SciPy's prefilter is wrong on short axes under "reflect".
    is_inexact = mode in ("reflect", "grid-mirror") and order > 1 and options["prefilter"]
    rank = min(rank, 2) if is_inexact else rank
    choices = [1, 2, 3, 5, 8, 17, 33, 50, 99][: (9, 9, 6, 5)[rank - 1]]
    shape = rng.choice([50, 61] if is_inexact else choices, rank).tolist()
    dtype = np.dtype(rng.choice(DTYPES))
    x = noise(shape, "i1" if dtype.kind == "i" else dtype, rng.integers(99)).astype(dtype)
    x = LAYOUTS[rng.choice(["c"] * 9 + list(LAYOUTS))](x)
    options["cval"] = rng.choice([0, 0, 7]) * (1 - 2j if dtype.kind == "c" else 1)
    if dtype.kind != "c" and rng.random() < 0.3:
        options["output"] = rng.choice(DTYPES[:9])
    arguments, more = _geometry(rng, name, shape)
    return x, arguments, options | more


def expected_of(name, x, arguments, options):
    """SciPy's result before it is rounded, without the two faults of its `zoom`."""
    options = options | {"output": "f8"}
    if name == "zoom" and not options["grid_mode"] and options["mode"] in ("constant", "wrap"):
        options["mode"] = "mirror"
    parts = [
        getattr(scipy.ndimage, name)(
            part(x).astype("f8"), *arguments, **options | {"cval": part(options["cval"])}
        )
        for part in (np.real, np.imag)[: 1 + (x.dtype.kind == "c")]
    ]
    return parts[0] + 1j * parts[1] if x.dtype.kind == "c" else parts[0]


def assert_as_scipy(module, name, x, arguments, options, layout=None):
    dtype = np.dtype(options.get("output", x.dtype)).newbyteorder("=")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It is recommended to use mode")
        expected = expected_of(name, x, arguments, options)
        if layout:
            options = options | {"output": WRITABLE_LAYOUTS[layout](np.ones(expected.shape, dtype))}
        y = getattr(module, name)(x, *arguments, **options)
    about = f"{name} of {x.dtype} {x.shape}: {arguments} {options}"
    assert y is options["output"] if layout else (y.dtype, y.shape) == (dtype, expected.shape), (
        about
    )
    # Some ten roundings of the largest coefficient, which is up to 7.5 times a pixel on each axis
    # only for a chequerboard; noise reaches 3. Float32 positions add 1e-5 pixel times a slope,
    # and SciPy rounds a position once more when it pads or wraps.
    is_narrow = all(own.char in "bBhHfF" for own in (x.dtype, dtype))
    size = max(abs(x.astype("c16")).max(), abs(options["cval"])) * (options["order"] > 0)
    bound = size * (
        3**x.ndim * 10 * 2.0**-24 + 1e-5 if is_narrow else 1e-12 + max(x.shape) * 2.0**-50
    )
    if dtype.kind in "fc":
        assert (abs(y - expected) <= bound + np.finfo(dtype).eps * abs(expected)).all(), about
        return
    limits = np.iinfo(dtype)
    expected = np.clip(expected, limits.min, limits.max)
    rounded = np.trunc(expected + np.copysign(0.5, expected))
    is_near_tie = (abs(expected % 1 - 0.5) < bound) & (abs(y - expected) < 1)
    assert ((y == rounded) | is_near_tie).all(), about


@pytest.mark.parametrize(
    "name", sorted(set(ndimage.__all__) - {"spline_filter", "spline_filter1d"})
)
def test_random_calls(pw, name, request):
    rng = np.random.default_rng(14)
    for _ in range(60 if request.config.getoption("backend") == "emulated" else 400):
        layout = rng.choice(list(WRITABLE_LAYOUTS)) if rng.random() < 0.2 else None
        assert_as_scipy(pw.ndimage, name, *random_call(rng, name), layout)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(6))
def test_halves_round_as_in_scipy(pw, order, mode):
    for dtype in ("u1", "i1", "i2", "u2", "i4", ">i2", "i8"):
        x = noise((40, 70), "i1").astype(dtype)
        options = {
            "order": min(order, 1),
            "mode": mode,
            "cval": [-1, 0.5, 2.5, -2.5, 1e9, 3][order],
        }
        for name, arguments in (("shift", [(0, 0.5)]), ("affine_transform", [[[1, 0.5], [0, 1]]])):
            y = getattr(pw.ndimage, name)(x, *arguments, **options)
            assert np.array_equal(y, getattr(scipy.ndimage, name)(x, *arguments, **options))


@pytest.mark.large
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [0, 1, 3, 4])
def test_larger_images(pw, order, mode):
    options = {"order": order, "mode": mode, "cval": 3}
    for x in (noise((150, 330), "f4"), noise((90, 300, 3), "u1")):
        assert_as_scipy(pw.ndimage, "rotate", x, [-30], options)
        x = x[..., 0] if x.ndim == 3 else x
        assert_as_scipy(pw.ndimage, "shift", x, [(10.5, -40.3)], options)
    assert_as_scipy(pw.ndimage, "affine_transform", noise(300_000), [[1.1], -0.55], options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(2, 6))
def test_filters(pw, order, mode):
    x = noise((50, 53), "i2")
    for output in ("f8", "f4", "i4"):
        # Ten roundings of a coefficient, which is up to 7.5 times a pixel on each axis. A
        # truncation that falls the other way is filtered once more.
        bound = {"f8": 1e-12 * 2**15, "f4": 10 * 2.0**-24 * 7.5**2 * 2**15, "i4": 8}[output]
        for name, axis in (("spline_filter", ()), ("spline_filter1d", (0,))):
            y = getattr(pw.ndimage, name)(x, order, *axis, output, mode)
            expected = getattr(scipy.ndimage, name)(x, order, *axis, output, mode)
            assert y.dtype == output
            assert abs(y - expected).max() <= bound
            assert output != "i4" or (y == expected).mean() > 0.99


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [0, 1, 3])
def test_a_position_that_is_nan(pw, order, mode):
    expected = np.nan if order and mode in ("nearest", "grid-constant") else 5
    for rank in (2, 4):
        x, options = noise((6,) * rank), {"order": order, "mode": mode, "cval": 5}
        y = pw.ndimage.map_coordinates(x, [[1, -99]] * (rank - 1) + [[np.nan] * 2], **options)
        np.testing.assert_array_equal(y, [expected] * 2)
        np.testing.assert_array_equal(pw.ndimage.shift(x, np.nan, **options), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("prefilter", [False, True])
def test_a_matrix_between_ranks(pw, mode, prefilter):
    for order, (old, new) in enumerate([(1, 3), (3, 1), (1, 3), (1, 3), (3, 2), (1, 3)]):
        arguments = [noise((old, new)), noise(old) + 2, (3, 4, 5)[:new]]
        options = {"order": order, "mode": mode, "cval": 7, "prefilter": prefilter}
        assert_as_scipy(pw.ndimage, "affine_transform", noise((50,) * old), arguments, options)


@pytest.mark.parametrize(
    "call",
    [
        "map_coordinates(np.full((2,) * 4, complex(np.inf, 1)), [[0.5]] * 4, order=1)",
        "shift(np.ones((2,) * 4, complex), 0.5, order=1, mode='grid-constant', cval=np.nan)",
        "rotate(x, 30 * units.deg)",
        "shift(x, np.array([[1.5], [2]]))",
        "shift(np.ma.masked_less(x, 0), range(2))",
        "zoom(x, np.float32(1.1))",
        "zoom(x.astype('f2'), 1)",
        "zoom(x, 1, complex)",
        "affine_transform(x.tolist(), np.eye(3, dtype=int), output_shape=np.array([2, 3]))",
        "spline_filter1d(x, 1, output=complex)",
    ],
)
def test_unusual_arguments(call):
    names = {"np": np, "units": units, "x": noise((4, 5))}
    ours, theirs = (eval(f"own.{call}", names | {"own": own}) for own in (ndimage, scipy.ndimage))
    assert ours.dtype == theirs.dtype
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(ours), part(theirs), 0, 1e-13)


@pytest.mark.parametrize(
    "call",
    [
        "shift(x, 1, order=6)",
        "shift(x, 1, order=2.5)",
        "shift(x, 1, mode='edge')",
        "shift(x, (1, 2, 3))",
        "shift(x[0, 0], 1)",
        "shift(x.astype('f2'), 1)",
        "shift(x.astype('g'), 1)",
        "shift(x, 1, output='f2')",
        "shift(x, 1, output='?')",
        "shift(x, 1, output=complex)",
        "shift(x, 1, output=x[:2])",
        "shift(x, 1, output=np.broadcast_to(x, x.shape))",
        "shift(x, 1, cval=1j)",
        "shift(x + 1j, 1, output='f8')",
        "shift(x + 1j, 1, output=x)",
        "zoom(x, -1)",
        "zoom(x, np.nan)",
        "zoom(x, (1, 2, 3))",
        "rotate(x[0], 1)",
        "rotate(x, 1, (0, 2))",
        "rotate(x, 1, (0, 1, 1))",
        "rotate(x, 1, (0, 0.5))",
        "affine_transform(x, np.ones((3, 3)))",
        "affine_transform(x, np.ones((3, 2)))",
        "affine_transform(x, np.ones((2, 4)))",
        "affine_transform(x, np.ones((2, 2, 2)))",
        "affine_transform(x, np.eye(2), (1, 2, 3))",
        "affine_transform(x, np.eye(2), np.eye(2))",
        "affine_transform(x, np.eye(2), output_shape=())",
        "affine_transform(x, np.eye(2), output_shape=(-1, 2))",
        "map_coordinates(x, [1, 2])",
        "map_coordinates(x, [[1], [2], [3]])",
        "map_coordinates(x, [[1j], [2]])",
        "geometric_transform(x, lambda i: i, extra_arguments=[])",
        "spline_filter(x, 1)",
        "spline_filter(x.astype('f2'))",
        "spline_filter1d(x, axis=2)",
        "spline_filter1d(x, mode='edge')",
    ],
)
def test_errors_have_scipys_types(call):
    def run(module):
        eval(f"module.{call}", {"module": module, "np": np, "x": np.ones((4, 5))})

    with pytest.raises((RuntimeError, ValueError, TypeError)) as theirs:
        run(scipy.ndimage)
    with pytest.raises(theirs.type):
        run(ndimage)
