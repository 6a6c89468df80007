"""What missing data, weights and labels promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pywarp
from pywarp import InvalidType
from pywarp._engines import footprints, quotients

from ..support.arrays import noise, smooth, turn
from ..support.holes import CHECKS

OPERATORS = {
    "resize": lambda pw, x, **options: pw.resize(x, (17, 52), **options),
    "warp": lambda pw, x, **options: pw.warp(x, turn(2, 0.3, 0.9, 2), **options),
    "sample": lambda pw, x, **options: pw.sample(x, smooth((30, 40), (21, 50)), **options),
    "deform": lambda pw, x, **options: pw.deform(x, noise((2, 30, 40)) / 5 + 0.4, **options),
}
HOLES = noise((30, 40)) > 0.7
each_operator = pytest.mark.parametrize("run", OPERATORS.values(), ids=OPERATORS)


@each_operator
@pytest.mark.parametrize("method", ["linear", "lanczos3", "area", "nearest"])
@pytest.mark.parametrize(
    ("dtype", "value", "nodata"),
    [
        ("f4", 0.1, np.nan),
        ("f4", 7, -9999.9),
        (">f4", np.finfo("f4").min, np.inf),
        ("f8", np.finfo("f8").min, 0),
        ("f8", 3, np.finfo("f8").min),
        ("u2", 65535, 0),
        ("i8", 5, 2**63 - 1),
        ("c8", 1 + 2j, np.nan),
    ],
)
def test_a_constant_with_holes_stays(pw, run, method, dtype, value, nodata):
    x = np.full(HOLES.shape, value, dtype)
    x[HOLES] = nodata
    y, coverage = run(pw, x, method=method, nodata=nodata, return_coverage=True)
    assert (coverage > 0).mean() > 0.4
    assert_allclose(y[coverage > 0], x[~HOLES][0], rtol=2e-6 * (x.dtype.kind in "fc"))
    assert_array_equal(y[coverage == 0], x[HOLES][0])


@each_operator
def test_a_missing_pixel_is_never_read(pw, run):
    x = noise(HOLES.shape, "f4")
    y = run(pw, np.where(HOLES, np.inf, x), method="cubic", weights=~HOLES)
    assert_allclose(y, run(pw, x, method="cubic", weights=~HOLES), atol=1e-6)


@each_operator
@pytest.mark.parametrize("scale", [1e-200, 1e-42, 1e-15, 1e17, 1e44])
def test_the_scale_of_the_weights_does_not_matter(pw, run, scale):
    x, w = noise(HOLES.shape, "f4"), noise(HOLES.shape, seed=1) + 1
    assert_allclose(run(pw, x, weights=w * scale), run(pw, x, weights=w), atol=1e-5)
    x = np.int8(3 * x)
    assert_array_equal(*(run(pw, x, weights=w * k, labels=True) for k in (1, scale)))


@each_operator
def test_a_valid_integer_is_never_nodata(pw, run):
    x = np.where(noise(HOLES.shape) > 0, 1, -1).astype("i2")
    y, coverage = run(pw, x, nodata=0, return_coverage=True)
    exact = run(pw, x, nodata=0, dtype=float)
    assert_array_equal(y == 0, coverage == 0)
    assert_array_equal(y[abs(exact) > 1e-4], np.sign(exact[abs(exact) > 1e-4]))


def test_an_overshoot_stops_short_of_nodata(pw):
    step = np.array([1, 1, 1, 254, 254, 254], np.uint8)
    assert pw.resize(step, 17, method="cubic", nodata=255).max() == 254
    assert pw.warp(step, [[0.3, 0]], 17, method="cubic", nodata=0).min() == 1


def test_nodata_that_the_image_cannot_hold_matches_nothing(pw):
    x = np.array([241, 1], np.uint8)  # -9999 is 241 modulo 256
    assert pw.resize(x, 1, nodata=-9999, fill=0) == 121


@each_operator
@pytest.mark.parametrize("dtype", ["i8", "u8", ">i8"])
def test_large_integers_are_copied_exactly(pw, run, dtype):
    small = np.arange(1200).reshape(30, 40) // 70
    x = (small + 2**62).astype(dtype)
    for options in {"labels": True}, {"method": "nearest"}:
        y = run(pw, x, nodata=2**62 + 3, **options)
        assert_array_equal(y - 2**62, run(pw, small, nodata=3, **options))


def test_the_least_label_wins_a_tie(pw):
    for labels in [-3, 2], [-2.5, -0.5], [-np.inf, 0], [1, np.nan], [False, True]:
        for x in np.array(labels), np.array(labels[::-1]):
            assert pw.resize(x, 1, method="area", labels=True) == labels[0]
            assert pw.sample(x, [[0.5 + 4e-7]], labels=True) == labels[0]
    assert pw.sample(np.array([1, 2]), [[0.5 + 6e-7]], labels=True) == 2


def test_the_outside_votes_only_without_missing_data(pw):
    x, where = np.array([[4, 5], [6, 7]]), [[-0.3], [0.4]]
    assert pw.sample(x, where, labels=True, fill=9) == 4
    assert pw.sample(x, [[-0.45], [0.4]], labels=True, fill=9) == 9
    assert pw.sample(x, [[-0.45], [0.4]], labels=True, fill=9, min_valid=0.5) == 4


@pytest.mark.parametrize("room", [16, 2**12])
def test_thousands_of_labels_in_one_footprint(pw, room, monkeypatch):
    monkeypatch.setattr(footprints, "_MOST_LABELS", room)
    monkeypatch.setattr(footprints, "_MOST_MAPPED_LABELS", room)
    x = np.random.default_rng(0).permutation(2400).reshape(40, 60) * 7919
    x[3, 40] = x[30, 55]
    expected = [[x[:, :30].min(), x[3, 40]]]
    assert_array_equal(pw.resize(x, (1, 2), method="area", labels=True), expected)
    matrix = pywarp.matrices.resizing(x.shape, (1, 2))
    assert_array_equal(pw.warp(x, matrix, (1, 2), method="area", labels=True), expected)


def test_nearest_on_many_axes(pw):
    x, shape = noise((3, 4, 2, 5, 3), "i8") // 2**37, (4, 2, 3, 7, 2)
    w = noise((4, 1, 5, 3)) > 0
    y = pw.resize(x, shape, method="nearest", weights=w, fill=9)
    assert_array_equal(y, pw.resize(np.where(w, x, 9), shape, method="nearest"))


@pytest.mark.parametrize("feature", ["missing", "labels"])
def test_resizing_in_many_tiles(pw, feature, monkeypatch):
    for name in "_TILE", "_GPU_TILE":
        monkeypatch.setattr(quotients, name, 40)
    monkeypatch.setattr(footprints, "TAPS_PER_TABLE", 9)
    for seed in range(30):
        CHECKS[feature](pw, np.random.default_rng(seed))


@pytest.mark.large
@pytest.mark.parametrize("shape", [(700, 900), (3, 2), (1500, 20)])
def test_a_large_resize_is_the_quotient(pw, shape):
    x, w = noise((1000, 1100, 2), "f4"), noise((1000, 1100, 1)) + 1
    y = pw.resize(x, shape, axes=(0, 1), weights=w)
    sums, covered = (pw.resize(image, shape, axes=(0, 1)) for image in (w * x, w))
    assert_allclose(y, sums / covered, atol=1e-6)


@pytest.mark.large
def test_a_long_signal_shrunk_to_a_point(pw):
    x = np.arange(300_000) % 7
    x[:10] = 5
    assert_allclose(pw.resize(x, 1, method="sum", nodata=3), x[x != 3].sum())
    assert pw.resize(x, 1, method="area", labels=True) == 5


def test_out_may_be_the_weights(pw):
    x, w = noise((9, 9)), noise((9, 9), seed=1) + 1
    for name, first in ("warp", (x,)), ("warp_backward", (x, x.shape)):
        own, run = w.copy(), getattr(pw, name)
        assert_allclose(run(*first, turn(2), weights=own, out=own), run(*first, turn(2), weights=w))


def test_empty_batches(pw):
    x = np.zeros((0, 4, 4))
    y, coverage = pw.resize(x, (2, 2), axes=(1, 2), weights=x, return_coverage=True)
    assert y.shape == coverage.shape == (0, 2, 2)
    assert pw.sample(np.ones(3), np.zeros((1, 0)), labels=True).shape == (0,)
    assert not pw.sample_backward(np.zeros(0), (3,), np.zeros((1, 0)), min_valid=1).any()


def test_points_of_any_rank(pw):
    x, coords = noise((2, 9, 8, 3)), noise((2, 4, 1, 3, 5)) * 3 + 4
    w = noise((9, 8, 1)) + 1
    for own in coords, coords[:, 0, 0, 0, 0], (coords[0, :, :, :1], coords[1, 0]):
        sums, covered = (pw.sample(image, own, axes=(1, 2)) for image in (w * x, w + 0 * x))
        assert_allclose(pw.sample(x, own, axes=(1, 2), weights=w), sums / covered)


@each_operator
def test_a_masked_array_gives_one(run):
    x = np.ma.MaskedArray(noise(HOLES.shape, "u1"), HOLES, fill_value=77)
    y, coverage = run(pywarp, x.data, weights=~HOLES, return_coverage=True)
    for masked in (
        x,
        list(x),
        type("Frame", (), {"mask": HOLES, "__array__": lambda *_, **__: x.data})(),
    ):
        own = run(pywarp, masked)
        assert_array_equal(own.data, y)
        assert_array_equal(own.mask, coverage == 0)
    assert run(pywarp, x).fill_value == 77
    out = np.ma.masked_all(y.shape, "f4")
    assert run(pywarp, x, out=out) is out
    assert_array_equal(out.mask, coverage == 0)
    assert_array_equal(np.isnan(out.data), coverage == 0)


def test_a_mask_that_hides_nothing():
    x = np.ma.MaskedArray([1.0, 3.0])
    assert pywarp.sample(x, [[-0.25, -2]]).tolist() == [1, None]
    assert pywarp.sample(x, [[0.5]], derivative=1).tolist() == [2]


X, M = np.ones((4, 4)), np.eye(2, 3)
REFUSALS = [
    ("finite and not negative", {"weights": -X}),
    ("finite and not negative", {"weights": np.where(np.eye(4), np.nan, 1)}),
    ("finite and not negative", {"weights": X * np.inf}),
    ("finite and not negative", {"weights": -np.ones(4, "i1")}),
    ("weights broadcasts", {"weights": np.ones(3)}),
    ("weights broadcasts", {"weights": X[None]}),
    ("weights.dtype is real", {"weights": X * 1j}),
    ("weights > 0", {"weights": X, "method": "cubic"}),
    ("weights > 0", {"weights": X, "method": "sum"}),
    ("a local method", {"nodata": 0, "method": "spline3"}),
    ("a local method", {"labels": True, "derivative": (0, 1)}),
    ("0 <= min_valid <= 1", {"min_valid": 1.5}),
    ("0 <= min_valid <= 1", {"min_valid": np.nan}),
    ("nodata is a number", {"nodata": "nan"}),
    ("pass a fill", {"nodata": np.nan, "dtype": "u1"}),
    ("labels is True or False", {"labels": 1}),
    ("real or bool labels", {"labels": True, "dtype": "c8"}),
]


@pytest.mark.parametrize(("message", "options"), REFUSALS)
def test_refusals(message, options):
    out = np.full((4, 4), 7, options.get("dtype", float))
    with pytest.raises(InvalidType, match=message):
        pywarp.warp(X, M, out=out, **options)
    assert (out == 7).all()


@pytest.mark.cpu_only
@each_operator
@pytest.mark.parametrize(("value", "weight"), [(7, 1e308), (1e10, 1e305), (1e-200, 1e-200)])
def test_the_most_extreme_weights(pw, run, value, weight):
    x, options = np.full(HOLES.shape, float(value)), {"method": "area", "return_coverage": True}
    y, coverage = run(pw, x, weights=~HOLES * weight, **options)
    assert_allclose(coverage / weight, run(pw, x, weights=~HOLES, **options)[1], atol=1e-12)
    assert_allclose(y[coverage > 0], value)


@each_operator
def test_a_constant_stays_where_the_coverage_nearly_cancels(pw, run):
    x = np.where(noise(HOLES.shape) > 0, 60000, 0).astype("u2")
    assert set(run(pw, x, nodata=0, min_valid=0, method="lanczos3").flat) == {0, 60000}


@pytest.mark.parametrize("channels", [3, 40])
def test_a_missing_output_holds_its_own_channels_fill(pw, channels):
    x, fill = np.full((6, 50, channels), np.nan), np.arange(channels)
    for y in (
        pw.resize(x, (3, 20), axes=(0, 1), nodata=np.nan, fill=fill),
        pw.warp(x, turn(2), axes=(0, 1), nodata=np.nan, fill=fill),
    ):
        assert (y == fill).all()


@pytest.mark.parametrize("options", [{"method": "nearest"}, {"labels": True}, {}])
def test_a_resize_that_changes_no_length_keeps_a_colour(pw, options):
    y = pw.resize(np.zeros((2, 3)), (2,), axes=(0,), nodata=0, fill=[1, 2, 3], **options)
    assert y.tolist() == [[1, 2, 3]] * 2
