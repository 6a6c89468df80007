"""A call like a recent one skips its checks, and must still give its own result or refusal."""

import numpy as np
import pytest

import pywarp

from ..support.arrays import noise, turn


def test_a_recent_call_excuses_no_bad_argument():
    x, matrix = noise((4, 4)), turn(2, 0.1, 1, 9)
    for bad in ((3.0, 1), (3, True)):
        assert pywarp.resize(x, (3, 1)).shape == (3, 1)
        with pytest.raises(pywarp.InvalidType, match="is an integer"):
            pywarp.resize(x, bad)
    for fill in (0.0, -0.0, 0.0):
        assert np.signbit(pywarp.warp(x, matrix, method="nearest", fill=fill)[0, 0]) == np.signbit(
            fill
        )
    assert pywarp.warp(x, matrix).shape == (4, 4)
    x.resize(2, 8)  # in place
    assert pywarp.warp(x, matrix).shape == (2, 8)


def test_a_recent_call_lends_no_values():
    x, matrix = noise((4, 4, 2)), turn(2, 0.1, 1, 9)
    for n in (2, 3):
        assert pywarp.resize(x, np.array([n, 5]), axes=(0, 1)).shape == (n, 5, 2)
        assert pywarp.resize(x, (3,), axes=np.array([n - 2])).shape[n - 2] == 3
        assert pywarp.resize_images(x[None], np.array([n, 5])).shape == (1, 4, n, 5)
        assert pywarp.warp(x, matrix, np.array([n, 5]), axes=(0, 1)).shape == (n, 5, 2)
    for fill in (np.array(2.0), np.array(3.0), np.array([4, 5]), np.array([6, 7])):
        assert (pywarp.warp(x, matrix, axes=(0, 1), fill=fill) == fill).all()


def test_a_recent_call_lends_no_dtype():
    x = np.full((4, 4), 300.25)
    for dtype in 2 * [np.uint8, np.int16, np.dtype("u1"), np.dtype("f4")]:
        wanted = {"uint8": 255, "int16": 300, "float32": 300.25}[np.dtype(dtype).name]
        for y in pywarp.resize(x, (2, 2), dtype=dtype), pywarp.warp(x, np.eye(3)[:2], dtype=dtype):
            assert y.dtype == dtype
            assert (y == wanted).all()


@pytest.mark.parametrize("name", ["warp", "resize", "resize_images"])
def test_a_recent_call_excuses_no_out(name, tmp_path):
    rows, shape = 300, (1, 1, 300, 200)
    source = noise(shape, "f4")
    if name == "warp":
        arguments, length = (np.array([[-1.0, 0, rows - 1], [0, 1, 0]]),), rows
        expected = source[:, :, ::-1]
    else:  # every other row is new
        arguments, length = ((2 * rows - 1, 200),), 2 * rows - 1
        expected = np.repeat(source, 2, 2)
        expected = (expected[:, :, 1:] + expected[:, :, :-1]) / 2
    options = {"warp": {"axes": (2, 3)}, "resize": {"axes": (2, 3), "align_corners": True}}

    def run(x, out):
        function, own = getattr(pywarp, name), options.get(name, {})
        for _ in range(2):
            function(source, *arguments, **own, out=np.empty(expected.shape, "f4"))
        return function(x, *arguments, **own, out=out)

    def check(out, x=None):
        if x is not None:
            x[...] = source
        assert run(source if x is None else x, out) is out
        np.testing.assert_allclose(out, expected, atol=1e-6)

    plain = np.zeros(expected.shape, "f4")
    for out in plain, plain[:, :, ::-1], plain.astype(">f4"), np.asfortranarray(plain):
        check(out)
    check(plain, plain[:, :, :rows])
    path = tmp_path / "twice"
    maps = [np.asarray(np.memmap(path, "f4", mode, shape=plain.shape)) for mode in ("w+", "r+")]
    check(maps[0], maps[1][:, :, :rows])
    plain[...], plain.flags.writeable = 7, False
    for bad in plain, np.full((1, 1, length + 1, 200), 7, "f4"):
        with pytest.raises(pywarp.InvalidType, match=r"out is writable|out\.shape"):
            run(source, bad)
        assert (bad == 7).all()


def test_a_recent_call_sees_what_changed_in_a_list():
    x, shape, colour, outside = noise((4, 4, 2)), [2, 3], [1.0, 2.0], turn(2, 0, 1, 99)
    for n in (2, 2, 5, 5):
        shape[0], colour[1] = n, n / 4
        y = pywarp.warp(x, outside, shape, axes=[0, 1], fill=colour)
        np.testing.assert_array_equal(y, np.full((n, 3, 2), (1, n / 4)))
    for fill in 2 * [np.float32(0), np.float32(-0.0), np.float32(2), np.int32(2**30), float("nan")]:
        y = pywarp.warp(x, outside, axes=(0, 1), method="nearest", fill=fill)
        assert y.tobytes() == np.full_like(x, fill).tobytes()


@pytest.mark.parametrize("gather", [tuple, list, np.array])
def test_a_recent_sample_reads_its_own_coordinates(gather):
    x = np.add.outer(10.0 * np.arange(40), np.arange(50))  # linear, so known between the pixels
    for seed, count in enumerate([3000, 3000, 3000, 7, 7, 3000]):
        coords = gather(list(np.random.default_rng(seed).uniform(0, 39, (2, count))))
        expected = 10 * coords[0] + coords[1]
        np.testing.assert_allclose(pywarp.sample(x, coords), expected)
        np.testing.assert_allclose(pywarp.sample(x, coords, out=np.empty(count)), expected)
        hidden = [np.ma.masked_greater(own, 9) for own in coords]
        with pytest.raises(pywarp.InvalidType, match="mask"):
            pywarp.sample(x, hidden)
        np.testing.assert_allclose(pywarp.sample(x, coords, out=coords[1]), expected)
