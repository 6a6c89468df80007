"""Layouts, axes and `out=`."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ..support import reference, typical
from ..support.arrays import LAYOUTS, WRITABLE_LAYOUTS, dirty, noise, scattered, turn
from ..support.calls import call
from ..support.compare import assert_matches, check, result_dtype


@pytest.mark.parametrize("name", typical.NAMES)
def test_input_layouts(pw, name):
    for dtype in ("f4", "f8"):
        one = typical.named(name, dtype, channels=2)
        expected = one.run(reference)
        for layout, arrange in LAYOUTS.items():
            if layout == "zero_strides":
                check(pw, one.on(arrange(one.first)))
            else:
                check(pw, one.map_arrays(arrange), expected)


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
def test_out_layouts(pw, name):
    for dtype in ("f2", "f4"):
        one = typical.named(name, dtype, channels=2)
        expected = one.run(reference)
        for layout in WRITABLE_LAYOUTS:
            check(pw, one, expected, dirty(expected.shape, result_dtype(one), layout))


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
def test_nothing_around_out_is_written(pw, name):
    one = typical.named(name)
    expected = one.run(reference)
    for step in (1, 2):
        room = dirty([step * n + 2 for n in expected.shape], result_dtype(one))
        inside = (slice(1, -1, step),) * room.ndim
        check(pw, one, expected, room[inside])
        room[inside] = 77
        assert_array_equal(room, 77)


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
def test_out_may_overlap_each_input(pw, name):
    one = typical.named(name, "f8")
    expected = one.run(reference)
    for key, array in one.arguments.items():
        for start, step in [(0, 1), (1, 1), (0, -1)] if isinstance(array, np.ndarray) else []:
            memory = np.zeros(max(array.size, expected.size) + 1)
            shared = memory[: array.size].reshape(array.shape)
            shared[...] = array
            out = memory[start : start + expected.size][::step].reshape(expected.shape)
            assert one.replace(**{key: shared}).run(pw, out=out) is out
            assert_matches(one, out, expected)


def test_out_may_interleave_its_axes_without_overlap(pw):
    out = np.lib.stride_tricks.as_strided(np.zeros(12), (3, 2), (16, 24))
    check(pw, call("resize", x=noise((5, 4)), shape=(3, 2)), out=out)


@pytest.mark.parametrize("operator", ["resize", "sample", "warp"])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4"])
def test_memory_maps(pw, tmp_path, operator, dtype):
    one, shape = typical.forward(operator, dtype)
    np.save(tmp_path / "x.npy", one.first)
    out = np.memmap(tmp_path / "y", dtype, "w+", shape=shape)
    check(pw, one.on(np.load(tmp_path / "x.npy", mmap_mode="r")), out=out)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_spatial_axes_in_every_position(pw, rank):
    x = noise((3, 4, 2, 5, 3), "f4")
    new = (4, 2, 3)[:rank]
    for axes in itertools.combinations(range(5), rank):
        lengths = [x.shape[a] for a in axes]
        calls = [call("resize", x=x, shape=new, axes=axes, method="cubic")]
        for points in (new, (2, 1, 2, 2)[: rank + 1], (5,)):
            calls.append(
                call("sample", x=x, coords=scattered(lengths, points, margin=1), axes=axes)
            )
        if rank > 1:
            negative = tuple(a - 5 for a in axes)
            calls.append(call("warp", x=x, matrix=turn(rank, offset=0.3), shape=new, axes=negative))
        for forward in calls:
            for one in forward.family(noise(check(pw, forward).shape, "f4"))[1:]:
                check(pw, one)


def test_where_the_axes_of_the_points_stand(pw):
    x = np.zeros((2, 3, 4, 5, 6))
    for points, shape in [
        ((7, 8), (2, 7, 4, 8, 6)),
        ((7,), (2, 7, 4, 6)),
        ((7, 8, 9), (2, 7, 8, 9, 4, 6)),
        ((), (2, 4, 6)),
    ]:
        assert pw.sample(x, np.zeros((2, *points)), axes=(1, 3)).shape == shape


def test_resize_on_five_axes(pw):
    forward = call("resize", x=noise((3, 4, 2, 5, 6), "f4"), shape=(4, 3, 5, 5, 2), method="cubic")
    for one in forward.family(noise((4, 3, 5, 5, 2), "f4")):
        check(pw, one)


def test_coordinates_broadcast(pw):
    x, gy = noise((6, 7)), noise((4, 5))
    coords = (np.linspace(0, 5, 4)[:, None], np.linspace(0.1, 6, 5, dtype="f4"))
    for one in call("sample", x=x, coords=coords).family(gy):
        assert_allclose(
            check(pw, one),
            one.replace(coords=np.array(np.broadcast_arrays(*coords))).run(pw),
            0,
            1e-14,
        )


@pytest.mark.cpu_only
def test_lists_and_numpy_integers_are_taken(pw):
    assert_array_equal(pw.resize([0.0, 4.0], np.array(5), align_corners=True), [0, 1, 2, 3, 4])
    assert pw.resize([[1.0]], np.array([2, 3], "u1"), axes=[np.int8(0), np.array(1)]).shape == (
        2,
        3,
    )
    assert_array_equal(pw.sample([[0.0, 1], [2, 3]], [0.5, [0, 1]]), [1, 2])


def test_a_result_never_aliases_its_input(pw):
    x = noise((1, 1, 3, 4))
    for y in (
        pw.resize(x, x.shape),
        pw.shift(x, 1),
        pw.assemble_2d(x, 1),
        pw.resize_backward(x, x.shape),
    ):
        assert_array_equal(y, x)
        assert not np.shares_memory(y, x)


@pytest.mark.cpu_only
def test_geometry_changed_in_place_is_read_again(pw):
    for name, key in [("sample", "coords"), ("warp", "matrix"), ("roi_align", "rois")]:
        one = typical.named(name)
        check(pw, one)
        one.arguments[key][..., 1:] *= 0.9
        check(pw, one)
