#!/usr/bin/env bash
# Runs the operator tests on the AVX-512 kernels, on a CPU that has only AVX2. Neither way says
# anything about speed.
#
#   scripts/check_avx512.sh [pytest arguments]
#     SIMDe stands in for the 512-bit intrinsics. Quick, and checks the source but not the machine
#     code that ships. Unpacks libsimde-dev.
#   scripts/check_avx512.sh --bochs [pytest arguments]
#     The real machine code and detection of the CPU, on an emulated Skylake-X, hundreds of times
#     slower. Needs bochs, bochsbios and vgabios. Unpacks a kernel and tools to boot it.
#
# Naming files under tests/ replaces the default slice. Needs Debian 12 with g++ and make, and the
# development environment (.venv, or PYTHON). Everything is kept in build/check-avx512.
# JOBS is the number of compilers. FAULT is a sed script for the copy of avx512.h, to see tests fail:
#
#   FAULT='s/0, 4, 8, 12, 1, 5/0, 4, 8, 12, 5, 1/' scripts/check_avx512.sh -x
set -euo pipefail
isa=avx512
source "$(dirname "$0")/../tests/cpu/simd/common.sh"
include=$("$python" -c "import sysconfig; print(sysconfig.get_path('include'))")
passes="-O1 -I$include" # quicker to compile, and not what is being checked

# shellcheck disable=SC2046
if [[ ${1:-} == --bochs ]]; then
  shift
  slice=(cpu/simd/test_kernels.py)
  source "$root/tests/cpu/simd/bochs.sh"
  work=$work/bochs
  build_copy ISA=AVX512 PASS_FLAGS="$passes -DPYWARP_HAS_AVX2 -include tests/cpu/simd/no_avx2.h" \
    KERNEL_FLAGS="-mavx2 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl -w"
  run_in_bochs $(slice_unless_named "$@") "$@"
else
  slice=(cpu/simd ops/test_{stored,tails,positions,gradients}.py
    contract/test_{dtypes,non_finite}.py cpu/test_{planes,tiles,cells,separable_routes,guard_pages}.py)
  unpack_debs "$work/simde" amd64 libsimde-dev
  # Without PYWARP_HAS_AVX2, dispatch.h leaves has_avx512 for us to define.
  build_copy ISA=AVX512 PASS_FLAGS="$passes '-Dhas_avx512()=true'" \
    KERNEL_FLAGS="-O1 -mavx2 -mfma -mf16c -Wno-psabi -isystem $work/simde/usr/include \
      -include tests/cpu/simd/avx512_on_avx2.h"
  exec "$python" -c "$run_pytest" $(slice_unless_named "$@") "$@"
fi
