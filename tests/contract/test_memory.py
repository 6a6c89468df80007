"""Peak memory, failed allocations and leaks, each in a process of its own."""

import gc
import itertools
import sys

import numpy as np
import pytest

import pywarp
from pywarp import ndimage

from ..support import typical
from ..support.arrays import boxes, turn
from ..support.calls import call
from ..support.processes import isolated, memory

pytestmark = [pytest.mark.linux, pytest.mark.process]

MB = 10**6


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


def _points(*shape, dtype="f8"):
    coords = np.random.default_rng(0).random(shape, dtype)
    coords *= 200
    return coords


def _rois(name, shape, count, new):
    return call(name, x=ones(*shape), rois=boxes(shape, count, largest=0.2), output_shape=new)


# Arrays are 50 MB or more, so that one whole copy breaks the bound.
FOUNDING = {
    "resize_images": lambda: call(
        "resize_images", x=ones(1, 1, 4000, 4000), output_shape=(3000, 5000)
    ),
    "shift": lambda: call("shift", x=ones(1, 9, 1200, 1200)),
    "assemble_2d": lambda: call("assemble_2d", x=ones(1, 4, 2000, 2000), ksize=2),
    "sample_bilinear": lambda: call(
        "sample_bilinear", im=ones(4000, 4000), xs=_points(2500, 2500), ys=_points(2500, 2500)
    ),
    "roi_warping, many boxes": lambda: _rois("roi_warping", (1, 64, 38, 50), 1000, (14, 14)),
    "roi_warping, large planes": lambda: _rois("roi_warping", (1, 16, 1000, 1000), 50, (14, 14)),
}
GENERAL = {
    "resize, a volume": lambda: call(
        "resize", x=ones(20, 1000, 1000), shape=(30, 700, 600), method="cubic"
    ),
    "resize, few large slices": lambda: call(
        "resize", x=ones(3, 3000, 3000, dtype="u2"), shape=(2, 2900, 2900)
    ),
    "resize, swapped and strided": lambda: call(
        "resize", x=ones(6000, 6000, dtype=">f4")[::-1, ::2], shape=(999, 999)
    ),
    "resize, Fortran": lambda: call(
        "resize", x=ones(3, 5000, 5000, dtype="u1").T, shape=(700, 700), axes=(0, 1)
    ),
    "resize, a long line": lambda: call("resize", x=ones(1_000_000), shape=(900_001,)),
    "resize, wide to tall": lambda: call("resize", x=ones(2, 100_000), shape=(100_000, 2)),
    "resize, a line to a speck": lambda: call("resize", x=ones(2_000_000), shape=(2,)),
    "sample": lambda: call("sample", x=ones(4000, 4000), coords=_points(2, 2500, 2500)),
    "sample, int16 rgb": lambda: call(
        "sample", x=ones(3000, 3000, 3, dtype="i2"), coords=_points(2, 9999), axes=(0, 1)
    ),
    "warp, uint8": lambda: call("warp", x=ones(4000, 4000, dtype="u1"), matrix=turn(2, 0.1)),
    "warp, a volume": lambda: call("warp", x=ones(200, 250, 250, dtype="u2"), matrix=turn(3, 0.1)),
    "deform": lambda: call(
        "deform", x=ones(200, 250, 250), field=ones(3, 200, 250, 250), matrix=turn(3, 0.1)
    ),
    "warp, one image under many matrices": lambda: call(
        "warp",
        x=ones(1, 3000, 3000),
        matrix=np.array([turn(2, 0.1)] * 99),
        shape=(99, 99),
        axes=(1, 2),
    ),
    "grid_sample": lambda: call(
        "grid_sample", x=ones(1, 16, 1000, 1000), grid=_points(1, 999, 999, 2, dtype="f4")
    ),
    "roi_align, large planes": lambda: _rois("roi_align", (1, 16, 1000, 1000), 50, (7, 7)),
    "roi_align, many boxes": lambda: _rois("roi_align", (1, 1, 50, 50), 200_000, (7, 7)),
    "roi_align, millions of boxes": lambda: _rois("roi_align", (1, 1, 50, 50), 2_000_000, (1, 1)),
    "roi_align, a long axis": lambda: call(
        "roi_align",
        x=ones(1, 1, 1, 10**7),
        rois=[[0, 5, 0, 9, 1], [0, 0, 0, 10**7, 1]],
        output_shape=2,
    ),
    "roi_align, a long output": lambda: _rois("roi_align", (1, 1, 50, 50), 1, (1, 3_000_000)),
    "warp, a million matrices": lambda: call(
        "warp", x=ones(10**6, 2, 2), matrix=ones(10**6, 2, 3), axes=(1, 2)
    ),
    "warp, piled on the edges": lambda: call(
        "warp", x=ones(4000, 4000), matrix=turn(2, 0.5, 1.5, -900), boundary="edge"
    ),
    "warp, a complex fill": lambda: call(
        "warp", x=ones(4000, 4000), matrix=turn(2), shape=(99, 99), fill=1j, dtype="c8"
    ),
    "warp, a complex image": lambda: call(
        "warp", x=ones(3000, 3000, dtype="c8"), matrix=turn(2), shape=(99, 99), fill=1j
    ),
}


def _measured(one, module=pywarp):
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # start the peak afresh
    before = memory("VmRSS")
    result = one.run(module)
    size = sum(part.nbytes for part in (result if isinstance(result, tuple) else [result]))
    return result, size, memory("VmHWM") - before - size


def within_bounds(name):
    forward = (FOUNDING | GENERAL)[name]()
    y, *figures = _measured(forward)
    gy = np.ones(y.shape, "c8" if y.dtype.kind == "c" else "f4")
    for one in forward.family(gy):
        size, extra = figures if one is forward else _measured(one)[1:]
        bound = (
            (one.first.nbytes + size) / 10 + 16 * MB if name in FOUNDING else size / 10 + 32 * MB
        )
        assert extra <= bound, f"{one} took {extra / MB:.0f} MB, more than {bound / MB:.0f}"


@pytest.mark.parametrize("name", FOUNDING | GENERAL)
def test_memory_beyond_the_result(name):
    # A fixed threshold makes malloc return large blocks, so that none is reused unseen.
    isolated(within_bounds, name, OMP_NUM_THREADS="4", MALLOC_MMAP_THRESHOLD_="131072")


def within_one_copy(name, arguments, options):
    x = ones(*options.pop("shape"), dtype="i2")
    one = call(name, input=x, **arguments, **options)
    _, _, extra = _measured(one, ndimage)
    assert extra <= 4 * x.size * (options.get("order", 3) > 1) + 16 * MB


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("rotate", {"angle": 17}, {"shape": (3000, 3000), "order": 5}),
        ("zoom", {"zoom": 1.1}, {"shape": (30, 500, 600), "mode": "nearest"}),
        ("shift", {"shift": 0.5}, {"shape": (9 * 10**6,), "mode": "wrap", "order": 1}),
    ],
)
def test_ndimage_keeps_only_coefficients(name, arguments, options):
    settings = {"OMP_NUM_THREADS": "4", "MALLOC_MMAP_THRESHOLD_": "131072"}
    isolated(within_one_copy, name, arguments, options, **settings)


def _cap(limit, field, room):
    import resource

    large = typical.named("resize", old=(600, 600), new=(700, 700))
    large.run(pywarp)  # threads, and their stacks, come before the cap
    resource.setrlimit(getattr(resource, limit), (memory(field) + room, resource.RLIM_INFINITY))
    with pytest.raises(MemoryError):
        np.empty(room + 64 * MB, "u1")


def resize_a_sparse_file(path):
    x = np.memmap(path, "u2", "w+", shape=(40_000, 40_000))
    x[-40:, -40:] = 1234
    _cap("RLIMIT_DATA", "VmData", int(1.1 * 2 * MB) + 32 * MB)  # the file's pages do not count
    y = pywarp.resize(x, (1000, 1000), method="area")
    assert y[-1, -1] == y.sum() == 1234


def test_a_memory_map_of_40000_by_40000(tmp_path):
    isolated(resize_a_sparse_file, str(tmp_path / "sparse"), OMP_NUM_THREADS="2")
    (tmp_path / "sparse").unlink()


def refuse_huge_results():
    _cap("RLIMIT_AS", "VmSize", 500 * MB)
    before = memory("VmHWM")
    for length in (10**6, 2**31 - 1):
        for one in typical.every_call():
            key = next(
                (k for k in ("shape", "output_shape", "input_shape") if k in one.arguments), 0
            )
            if key and one.operator != "assemble_2d":
                shape = list(one.arguments[key])
                shape[slice(2) if "xs" in one.arguments else slice(-2, None)] = length, length
                with pytest.raises(MemoryError):
                    one.replace(**{key: shape}).run(pywarp)
        with pytest.raises(MemoryError):
            pywarp.sample(ones(2, 2), np.broadcast_to(np.int8(0), (2, length, length)))
        with pytest.raises(MemoryError):
            pywarp.resize(ones(2, 2, 2), (length,) * 3)
    assert memory("VmHWM") - before < 4 * MB, "tables were built before the result was refused"


def test_a_result_too_large_is_refused_at_once():
    isolated(refuse_huge_results, OMP_NUM_THREADS="2")


def run_out_of_scratch():
    import resource

    calls = [one for one in typical.every_call(old=(40, 3000), new=(30, 2000)) if one.takes_out]
    expected = [one.run(pywarp) for one in calls]
    outs, failures = [np.ones_like(result) for result in expected], 0
    for room in (0, 2**18, 2**40):
        for one, out, result in zip(calls, outs, expected, strict=True):
            resource.setrlimit(
                resource.RLIMIT_AS, (memory("VmSize") + room, resource.RLIM_INFINITY)
            )
            try:
                out[...] = 1
                one.run(pywarp, out=out)
                one.run(pywarp)
            except MemoryError:
                failures += 1
                assert room < 2**40
                continue
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            assert np.array_equal(out, result), one
    assert failures


def test_a_failed_allocation_raises_memory_error():
    isolated(run_out_of_scratch, OMP_NUM_THREADS="2", MALLOC_MMAP_THRESHOLD_="16384")


def repeat_on_changing_shapes(count):
    sizes = itertools.product(range(2, 12), range(1, 7))
    calls = [one for n, m in sizes for one in typical.every_call(old=(n, m + 1), new=(m, n + 2))]
    readings = []
    for repeats in (2 * len(calls), count):  # the first run fills the caches
        for one in itertools.islice(itertools.cycle(calls), repeats):
            one.run(pywarp)
        gc.collect()
        readings.append(
            (memory("VmRSS"), sys.getallocatedblocks(), sys.getrefcount(calls[0].first))
        )
    size, blocks, references = np.subtract(readings[1], readings[0])
    assert size < MB, size
    assert blocks < 4000, blocks
    assert references == 0


def test_nothing_leaks_over_changing_shapes():
    isolated(repeat_on_changing_shapes, 15_000)


def fill_the_cache():
    x = ones(3000)
    before = memory("VmRSS")
    for length in range(4000, 4400):  # these tables come to over 100 MB
        pywarp.resize(x, length, method="cubic")
    assert memory("VmRSS") - before < 32 * MB


def test_cached_tables_are_bounded():
    isolated(fill_the_cache)


def holes_within_bounds(operator):
    x, gy, shape = ones(4000, 4000), ones(999, 999), (999, 999)
    masked = np.ma.MaskedArray(x, ones(4000, 4000, dtype=bool))
    masked.mask[::2] = False
    where = {"shape": shape} | ({"matrix": turn(2, 0.1, 3)} if operator == "warp" else {})
    for image, options in [
        (masked, {"nodata": np.nan, "weights": x, "antialias": True}),
        (x, {"nodata": 0, "method": "sum"}),
        (masked, {"labels": True, "method": "area"}),
    ]:
        one = call(operator, x=image, **where, **options)
        assert _measured(one)[2] <= 32 * MB, options
    one = call("warp_backward", gy=gy, input_shape=x.shape, matrix=turn(2, 0.1, 3), method="area")
    assert _measured(one)[2] <= 32 * MB


@pytest.mark.parametrize("operator", ["resize", "warp"])
def test_holes_copy_no_image(operator):
    isolated(holes_within_bounds, operator)
