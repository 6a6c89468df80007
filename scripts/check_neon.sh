#!/usr/bin/env bash
# Cross-compiles pywarp for 64-bit Arm, and runs the operator tests on the NEON kernels under QEMU.
# This checks results, and says nothing about speed.
#
#   scripts/check_neon.sh [pytest arguments]    naming files under tests/ replaces the default slice
#
# Needs Debian 12 with g++-aarch64-linux-gnu, qemu-user and make, and the development environment
# (.venv, or PYTHON). Everything is kept in build/check-neon; only the first run downloads.
# JOBS is the number of compilers. FAULT is a sed script for the copy of neon.h, to see tests fail.
set -euo pipefail
isa=neon
slice=(cpu/simd ops/test_{stored,positions}.py contract/test_{dtypes,non_finite}.py
  cpu/test_{planes,cells,separable_routes}.py cpu/test_guard_pages.py::test_every_tail)
source "$(dirname "$0")/../tests/cpu/simd/common.sh"

sysroot=$work/sysroot
unpack_debs "$sysroot" arm64 python3.11-minimal libpython3.11-{minimal,stdlib,dev} libc6 libgcc-s1 \
  libstdc++6 libgomp1 zlib1g libexpat1 libffi8 libssl3 libbz2-1.0 liblzma5 libuuid1 libsqlite3-0

# The same versions as the host's.
wheels=$("$python" -c "
from importlib.metadata import version
print(*(f'{n}=={version(n)}' for n in ('numpy', 'pytest', 'hypothesis', 'threadpoolctl')))")
if [[ ! -f $work/site/.packages || $(<"$work/site/.packages") != "$wheels" ]]; then
  rm -rf "$work/site"
  # shellcheck disable=SC2086
  "$python" -m pip install -q --disable-pip-version-check --target "$work/site" --no-compile \
    --only-binary :all: --python-version 3.11 --platform manylinux_2_28_aarch64 \
    --platform manylinux2014_aarch64 $wheels
  echo "$wheels" >"$work/site/.packages"
fi

build_copy ISA=NEON CXX=aarch64-linux-gnu-g++ \
  PASS_FLAGS="-I$sysroot/usr/include/python3.11 -idirafter $sysroot/usr/include"

# The Cortex-A72 has only baseline Armv8.0, and spares QEMU pointer authentication, which is slow.
# shellcheck disable=SC2046
PYTHONHOME=$sysroot/usr PYTHONPATH=$work/site exec qemu-aarch64 -cpu cortex-a72 -L "$sysroot" \
  "$sysroot/usr/bin/python3.11" -c "$run_pytest" $(slice_unless_named "$@") "$@"
