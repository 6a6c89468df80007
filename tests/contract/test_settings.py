"""Thread counts, instruction sets, and what an import loads."""

import os

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import pywarp

from ..support.processes import output, start

THREADS = "import pywarp; print(pywarp.get_num_threads())"
ISA = "import pywarp; print(pywarp._cpu.current_isa())"


def test_set_num_threads(set_threads):
    default = pywarp.get_num_threads()
    for count in (1, 5, np.int64(3)):
        set_threads(count)
        assert pywarp.get_num_threads() == count
    for bad in (0, -1, 2.0, True, "2", 10**9):
        with pytest.raises(pywarp.InvalidType, match=r"set_num_threads\n\nExpect: n "):
            set_threads(bad)
    assert pywarp.get_num_threads() == 3
    set_threads(None)
    assert pywarp.get_num_threads() == default


def test_the_default_follows_threadpoolctl_through_openmp():
    default = pywarp.get_num_threads()
    with threadpool_limits(1):
        assert pywarp.get_num_threads() == (1 if pywarp._cpu.threads.openmp_version() else default)
    assert pywarp.get_num_threads() == default


@pytest.mark.process
@pytest.mark.parametrize("count", [1, 3])
def test_the_default_follows_omp_num_threads(count):
    assert output(THREADS, OMP_NUM_THREADS=str(count)) == str(count)


@pytest.mark.linux
@pytest.mark.process
@pytest.mark.parametrize("first", ["os", "os, pywarp"])
def test_the_default_follows_affinity(first):
    pin = f"os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    assert output(f"import {first}; {pin}; {THREADS}") == "1"


@pytest.mark.linux
@pytest.mark.process
def test_only_large_calls_start_threads():
    code = """
import os, numpy, pywarp
pywarp.set_num_threads(3)
before = len(os.listdir("/proc/self/task"))
for length in (8, 2000):
    for _ in range(20):  # no call waits for its helpers to start
        pywarp.resize(numpy.ones((length, length)), (length + 1, length + 1))
    print(len(os.listdir("/proc/self/task")) - before)
"""
    assert output(code).split() == ["0", "2"]


@pytest.mark.process
def test_pywarp_isa_forces_an_instruction_set():
    available = pywarp._cpu.available_isas()
    assert "generic" in available
    for name in available:
        assert output(ISA, PYWARP_ISA=name) == name
    assert output(ISA) == next(n for n in ("avx512", "avx2", "neon", "generic") if n in available)


@pytest.mark.process
def test_an_instruction_set_that_is_missing_is_a_clear_error():
    missing = next(name for name in ("neon", "avx2") if name not in pywarp._cpu.available_isas())
    for name in (missing, "mmx"):
        process = start(ISA, PYWARP_ISA=name)
        assert process.returncode == 1
        message = process.stderr.splitlines()[-1]
        assert all(word in message for word in ("PYWARP_ISA", name, "generic"))


def test_show_config(capsys, set_threads):
    set_threads(3)
    pywarp.show_config()
    shown = capsys.readouterr().out
    assert f"pywarp {pywarp.__version__}" in shown
    assert f"instruction set: {pywarp._cpu.current_isa()}" in shown
    assert "threads: 3\nOpenMP: " in shown
    assert "CUDA: " in shown


@pytest.mark.process
def test_importing_and_calling_load_only_numpy():
    code = """
import sys, numpy
before = set(sys.modules)
import pywarp
pywarp.resize([1.0, 2.0], 3)
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert {name for name in output(code).split() if "cython" not in name} - {"numpy"} == {"pywarp"}


def test_deterministic_is_a_flag():
    assert pywarp.get_deterministic() is False
    with pytest.raises(pywarp.InvalidType, match="flag is True or False"):
        pywarp.set_deterministic("yes")
