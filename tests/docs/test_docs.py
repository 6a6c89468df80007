"""The manual's code blocks, and its tables of equivalent calls. Needs requirements/docs.txt."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import pywarp
import pywarp.dask
import pywarp.jax
import pywarp.ndimage
import pywarp.torch

from ..support import stored

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md"] + [
    f"docs/{name}.md"
    for name in (
        "index",
        "conventions",
        "geometry",
        "real-data",
        "gradients",
        "differences",
        "adapters",
        "ndimage",
    )
]
COMING_FROM = "docs/coming-from.md"


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    """Each fenced block of a language, with the number of lines before it."""
    text = read(page)
    for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.M | re.S):
        yield text.count("\n", 0, match.start(1)), match[1]


def run(page):
    """Run a page's Python blocks in order, and return the names that they define."""
    names = {}
    for line, code in blocks(page, "python"):
        exec(compile("\n" * line + code, str(ROOT / page), "exec"), names)
    return names


def equivalents():
    """Every table row, as its library and its cells."""
    lines = read(COMING_FROM).splitlines()
    for is_table, table in itertools.groupby(lines, lambda line: line.startswith("|")):
        if is_table:
            head, _, *rows = (
                [cell.replace("`", "").strip() for cell in line.strip("|").split("|")]
                for line in table
            )
            for number, row in enumerate(rows, 1):
                yield pytest.param(row, id=f"{head[0]}-{number}")


def assert_within(ours, theirs, within):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(float) - theirs).max() <= float(within)


@pytest.fixture(scope="module")
def names():
    return run(COMING_FROM)


@pytest.mark.parametrize("page", PAGES)
def test_code_blocks_run(page, tmp_path, monkeypatch, set_threads):
    monkeypatch.chdir(tmp_path)
    run(page)


def test_the_error_shown_is_the_error_raised(capsys, set_threads):
    page = "docs/conventions.md"
    run(page)
    ((_, shown),) = blocks(page, "text")
    assert capsys.readouterr().out.startswith(shown)


@pytest.mark.parametrize("row", list(equivalents()))
def test_equivalent_calls(row, names):
    theirs, ours, within, *stored_as = row
    if not stored_as:
        assert_within(eval(ours, names), eval(theirs, names), within)
        return
    file, key = stored_as[0].split(".npz, ")
    cases = stored._cases(file)
    assert cases
    for case in cases.values():
        assert_within(eval(ours, vars(pywarp) | case), case[key], within)


def test_every_library_has_a_table():
    libraries = {row.id.split("-")[0] for row in equivalents()}
    assert libraries >= {"GDAL", "SimpleITK", "reproject"}
    assert libraries >= {"SciPy", "skimage", "OpenCV", "PyTorch", "Pillow", "Chainer", "dtcwt"}


def test_the_reference_lists_every_public_name():
    public = [
        f"{module.__name__}.{name}"
        for module in (
            pywarp,
            pywarp.matrices,
            pywarp.ndimage,
            pywarp.torch,
            pywarp.jax,
            pywarp.dask,
        )
        for name in module.__all__
        if name != "__version__"
    ]
    assert sorted(re.findall(r"^::: (.+)$", read("docs/reference.md"), re.M)) == sorted(public)
