"""Plants one fault at a time in a copy of the built package. Each must make some test fail.

The tests that run are the files named with the fault, which must first pass without it.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pywarp._cpu import current_isa

from .faults import FAULTS

ROOT = Path(__file__).resolve().parents[1]
_DIRECTIVES = "annotation_typing=False,auto_pickle=False,boundscheck=False,cdivision=True,cpow=True"
_TESTS_FAILED = 1


def copy_of_the_tree(folder):
    for name in ("pywarp", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    return folder


def rebuild(tree, source):
    """One Cython module, which must not be one that links the kernels or OpenMP."""
    (library,) = source.parent.glob(f"{source.stem}.*so")
    cython = [sys.executable, "-m", "cython", "--cplus", "-3", "-X", _DIRECTIVES]
    subprocess.run([*cython, source, "-o", "fault.cpp"], cwd=tree, check=True)
    compiler = shlex.split(sysconfig.get_config_var("LDCXXSHARED"))
    flags = ["-std=c++17", "-O1", "-w", "-fPIC", "-fwrapv", "-ffp-contract=off", "-Ipywarp/_cpu"]
    include = f"-I{sysconfig.get_path('include')}"
    subprocess.run([*compiler, *flags, include, "fault.cpp", "-o", library], cwd=tree, check=True)


def run_tests(tree, names):
    """Returns pytest's exit status, and the first test that failed."""
    others = {"generic", "neon", "avx2", "avx512"} - {current_isa()}
    selection = " and ".join(f"not {name}" for name in sorted(others))
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", "-k", selection]
    process = subprocess.run(
        [*command, *(f"tests/{name}" for name in names)],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(tree)},
        capture_output=True,
        text=True,
    )
    failures = [line for line in process.stdout.splitlines() if line.startswith("FAILED")]
    return process.returncode, failures[0].split()[1] if failures else ""


def is_caught(name):
    path, right, wrong, tests = FAULTS[name]
    with tempfile.TemporaryDirectory() as folder:
        tree = copy_of_the_tree(Path(folder))
        source = tree / "pywarp" / path
        text = source.read_text()
        if text.count(right) != 1:
            sys.exit(f"{name}: {path} must hold {right!r} exactly once")
        source.write_text(text.replace(right, wrong))
        if source.suffix == ".pyx":
            rebuild(tree, source)
        elif source.suffix == ".h":  # only the footprints engine's are named
            rebuild(tree, tree / "pywarp/_cpu/footprints/passes.pyx")
        status, failure = run_tests(tree, [tests])
    caught = status == _TESTS_FAILED or status < 0
    print(
        f"{'caught' if caught else 'MISSED'}  {name}: {failure or f'status {status}'}", flush=True
    )
    return caught


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", default=[""], help="in the names of the faults to plant"
    )
    words = parser.parse_args().words
    names = [name for name in FAULTS if any(word in name for word in words)]
    if not names:
        parser.error("no fault has that in its name")
    status, failure = run_tests(ROOT, sorted({FAULTS[name].tests for name in names}))
    if status:
        sys.exit(f"The tests fail with no fault planted: {failure or status}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        caught = sum(pool.map(is_caught, names))
    print(f"{caught} of {len(names)} faults were caught")
    return caught < len(names)


if __name__ == "__main__":
    sys.exit(main())
