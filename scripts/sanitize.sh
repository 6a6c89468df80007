#!/usr/bin/env bash
# Runs the tests, on every instruction set that this CPU has, against a separate build with
# AddressSanitizer, UBSan and Cython's bounds checks. Needs Linux and g++. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
root=build/sanitize

PYWARP_SANITIZE=1 "$python" setup.py --quiet build --build-base $root --build-lib $root/lib
rm -rf $root/lib/tests
cp -r tests pyproject.toml $root/lib
cd $root/lib

# Python itself is not instrumented, so the runtimes must be loaded first; and it never frees all.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
"$python" -m pytest --capture=sys -n auto --maxprocesses 4 -m "not process" --core "$@"
