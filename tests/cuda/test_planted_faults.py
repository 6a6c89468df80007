"""The emulator catches faults planted in the real sources."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from .emulator.compiler import COMPILER

pytestmark = pytest.mark.toolchain

_SCRIPT = """
import sys
from tests.support.calls import call
from tests.support.compare import check
from tests.cuda import harness
from tests.cuda.variants import noise

on_device = harness.proxy("emulated")
from pywarp._cuda.common import runtime as _cupy

right, wrong = sys.argv[1:]
source_text = _cupy.source_text
assert right in source_text("separable/separable.cu")
_cupy.source_text = lambda file: source_text(file).replace(right, wrong)
check(on_device, call("resize", x=noise((40, 52))[:, :50], shape=(30, 70)))
"""
_SECOND_PASS = "// Two bands"
_SECOND_BARRIER = "__syncthreads();\n\n  " + _SECOND_PASS


def _run(settings, right, wrong):
    environment = {**os.environ, "PYWARP_EMULATOR": settings}
    if "sanitize" in settings:
        runtime = subprocess.check_output([COMPILER, "-print-file-name=libasan.so"], text=True)
        environment.update(LD_PRELOAD=runtime.strip(), ASAN_OPTIONS="detect_leaks=0")
    command, root = [sys.executable, "-c", _SCRIPT, right, wrong], Path(__file__).parents[2]
    return subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)


def test_without_a_fault_the_call_is_right():
    assert _run("", _SECOND_BARRIER, _SECOND_BARRIER).returncode == 0


@pytest.mark.parametrize(
    ("settings", "right", "wrong", "report"),
    [
        ("", _SECOND_BARRIER, _SECOND_PASS, "are wrong"),
        ("reversed", _SECOND_BARRIER, _SECOND_PASS, "are wrong"),
        ("", _SECOND_BARRIER, "if (threadIdx.x) " + _SECOND_BARRIER, "DivergenceError"),
        ("sanitize", "vectors && count >= 4", "vectors", "buffer-overflow"),
        ("sanitize", "low * channels & ~3ll", "low * channels + 1", "misaligned"),
    ],
    ids=["no barrier", "no barrier, reversed", "divergent barrier", "overrun", "misaligned"],
)
def test_a_planted_fault_is_caught(settings, right, wrong, report):
    result = _run(settings, right, wrong)
    assert result.returncode != 0
    assert report in result.stderr or (
        report == "buffer-overflow" and "unknown-crash" in result.stderr
    )
