"""The same bits on any thread count, and calls from many Python threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pywarp
from pywarp._core import methods, splines

from ..support import typical
from ..support.arrays import as_grid, boxes, noise, scattered, smooth, turn
from ..support.calls import call

pytestmark = pytest.mark.cpu_only


def _sample(shape, axes, points, place, dtype="f4", **options):
    coords = place([shape[a] for a in axes], points)
    return call("sample", x=noise(shape, dtype), coords=coords, axes=axes, **options)


def _partly_scattered(lengths, points):
    """The scatter judges by the middle, so it takes these for smooth and uses its bands."""
    coords = scattered(lengths, points)
    coords[:, 100_000:200_000].sort()
    return coords


def _regions(name, shape, count, new):
    return call(name, x=noise(shape, "f4"), rois=boxes(shape, count, largest=0.3), output_shape=new)


def _spoiled():
    x = noise((900, 1000), "f4")
    x[::97, ::89] = np.nan
    return x


# Each has about a million elements in or out, which is well past where calls go parallel.
CASES = {
    "resize up": lambda: call(
        "resize", x=noise((500, 600), "f4"), shape=(1003, 1101), method="cubic"
    ),
    "resize down": lambda: call(
        "resize", x=noise((1000, 1100)), shape=(333, 301), method="lanczos3"
    ),
    "resize rgb": lambda: call(
        "resize", x=noise((600, 700, 3), "u1"), shape=(401, 555), axes=(0, 1)
    ),
    "resize volume": lambda: call("resize", x=noise((90, 100, 110), "f4"), shape=(70, 131, 64)),
    "resize to a speck": lambda: call("resize", x=noise((1000, 1000), "f4"), shape=(2, 3)),
    "resize with NaN": lambda: call("resize", x=_spoiled(), shape=(1799, 700), align_corners=True),
    "resize_images": lambda: call(
        "resize_images", x=noise((9, 70, 30, 31), "f4"), output_shape=(41, 43)
    ),
    "shift": lambda: call("shift", x=noise((3, 37, 100, 101), "f4")),
    "assemble_2d": lambda: call("assemble_2d", x=noise((2, 18, 200, 201), "f4"), ksize=3),
    "one plane": lambda: _sample((900, 1000), (0, 1), (500, 1001), smooth),
    "one plane, scattered": lambda: _sample(
        (700, 900), (0, 1), (300_001,), scattered, boundary="wrap"
    ),
    "one plane, partly scattered": lambda: _sample(
        (700, 900), (0, 1), (300_001,), _partly_scattered, boundary="wrap"
    ),
    "one small plane": lambda: _sample(
        (3, 4), (0, 1), (300_001,), _partly_scattered, "f8", boundary="edge"
    ),
    "one line": lambda: _sample((300_000,), (0,), (300_001,), _partly_scattered, method="cubic"),
    "rgb": lambda: _sample((500, 600, 3), (0, 1), (501, 603), smooth, boundary="reflect"),
    "many planes": lambda: _sample((70, 100, 110), (1, 2), (120, 121), scattered),
    "many channels": lambda: _sample((100, 110, 70), (0, 1), (120, 121), smooth, "f8"),
    "complex spline": lambda: _sample(
        (600, 500), (0, 1), (300, 401), smooth, "c8", method="spline3"
    ),
    "volume": lambda: _sample((90, 100, 110), (0, 1, 2), (50, 60, 91), smooth),
    "warp": lambda: call("warp", x=noise((1000, 1001), "f4"), matrix=turn(2, 0.6, 0.8, [300, -50])),
    "warp with NaN": lambda: call("warp", x=_spoiled(), matrix=turn(2, 0, 0.5, 1)),
    "warp stack": lambda: call(
        "warp",
        x=noise((3, 400, 500)),
        matrix=np.array([turn(2, k) for k in (0.1, 0.2, 1)]),
        axes=(1, 2),
    ),
    "warp volume": lambda: call(
        "warp", x=noise((50, 60, 110), "u2"), matrix=turn(3, 0.1), boundary="edge"
    ),
    "one image, many matrices": lambda: call(
        "warp",
        x=noise((1, 300, 200), "f4"),
        matrix=np.array([turn(2, k / 9) for k in range(7)]),
        axes=(1, 2),
    ),
    "deform volumes, one with NaN": lambda: call(
        "deform",
        x=np.stack([noise((90, 100, 100), "f4"), _spoiled().reshape(90, 100, 100)]),
        field=3 * noise((3, 6, 30, 70), "f4"),
        axes=(1, 2, 3),
    ),
    "deform one volume": lambda: call(
        "deform", x=noise((50, 60, 70), "f4"), field=3 * noise((3, 50, 60, 70)), matrix=turn(3, 0.1)
    ),
    "grid_sample": lambda: call(
        "grid_sample",
        x=noise((3, 5, 200, 250), "f4"),
        grid=as_grid(smooth((200, 250), (250, 270)), (200, 250), 3),
    ),
}
for _name in ("roi_warping", "roi_align"):
    CASES |= {
        f"{_name}, one plane": lambda name=_name: _regions(name, (1, 1, 300, 400), 700, (28, 28)),
        f"{_name}, 3 planes": lambda name=_name: _regions(name, (2, 3, 100, 150), 1000, (14, 14)),
        f"{_name}, 70 planes": lambda name=_name: _regions(name, (2, 70, 38, 50), 300, (7, 7)),
        f"{_name}, one box": lambda name=_name: _regions(name, (1, 40, 300, 300), 1, (150, 150)),
    }


@pytest.fixture(scope="module", params=CASES)
def calls(request):
    forward = CASES[request.param]()
    y = forward.run(pywarp)
    return forward.family(noise(y.shape, y.dtype if y.dtype.kind in "fc" else "f4", seed=1))


def _bits(result):
    return np.asarray(result).tobytes()


def test_identical_bits_on_any_thread_count(pw, calls, set_threads):
    for one in calls:
        results = set()
        for count in (1, 2, 5):
            set_threads(count)
            results.add(_bits(one.run(pw)))
        assert len(results) == 1, one


def test_many_python_threads(pw, set_threads):
    set_threads(2)
    calls = typical.every_call(old=(100, 120), new=(110, 130))
    for n in range(2, 12):  # new shapes, so that tables are built in many threads at once
        calls += typical.every_call(old=(n, 2 * n), new=(3 * n, n + 1))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            tripled = [one for one in calls for _ in range(3)]
            results = list(pool.map(lambda one: _bits(one.run(pw)), tripled))
    finally:
        sys.setswitchinterval(interval)
    for k, one in enumerate(calls):
        assert set(results[3 * k : 3 * k + 3]) == {_bits(one.run(pw))}, one


def test_a_table_outlives_its_place_in_a_cache():
    """It loses that to another thread's, when both make their first call at once."""
    x, matrix = noise((9, 11), "f8"), [[0.9, 0.3, -2], [-0.3, 0.9, 1]]
    expected = pywarp.warp(x, matrix, method="spline3")
    methods.polynomials.cache_clear()
    splines._tail.cache_clear()
    litter = [np.full(n, np.nan) for n in range(1, 256) for _ in range(16)]
    assert np.array_equal(pywarp.warp(x, matrix, method="spline3"), expected), len(litter)


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
def test_the_gil_is_released(name, set_threads):
    set_threads(1)
    one = typical.named(name, old=(150, 150), new=(150, 150))
    out = one.run(pywarp)  # with tables and result in place, NumPy has no cause to release it
    seen, finished = threading.Event(), threading.Event()

    def work():
        for _ in range(2000):
            if not seen.is_set():
                one.run(pywarp, out=out)
        finished.set()

    worker, interval = threading.Thread(target=work), sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so this thread runs again only when the worker lets it
    try:
        worker.start()
        overlapped = not finished.is_set()
        seen.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert overlapped
