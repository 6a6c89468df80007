#!/usr/bin/env bash
# On a machine with a GPU: build with no network, test, run compute-sanitizer, and benchmark.
# Each stage has a time limit, and together they stay within eight minutes. Logs go to $OUT.
#
# $PYTHON must already have CuPy, NumPy, Cython, setuptools, pytest, Hypothesis and threadpoolctl.
set -uo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
out=${OUT:-build/gpu}
mkdir -p "$out"
failed=()

stage() {
  local name=$1 limit=$2 start=$SECONDS
  shift 2
  timeout --kill-after=2 "$limit" "$@" >"$out/$name.log" 2>&1 || failed+=("$name")
  echo "== $name: $((SECONDS - start)) s of $limit"
  tail -n 45 "$out/$name.log"
}

if ! "$python" -c "import cupy; assert cupy.cuda.runtime.getDeviceCount()" 2>"$out/device.log"; then
  echo "CuPy finds no GPU: $(tail -n 1 "$out/device.log")" >&2
  exit 2
fi

pytest=("$python" -m pytest -q -p no:cacheprovider --backend=cupy)
workers=()
"$python" -c "import xdist" 2>/dev/null && workers=(-n 4)
tests=(tests/cuda/test_{launches,device_arguments,streams}.py)
for file in tests/test_*.py; do
  # These two import optional packages, and hold nothing that runs on a GPU.
  [[ $file == tests/test_@(docs|examples).py ]] || tests+=("$file")
done

stage build 120 "$python" setup.py build_ext --inplace --parallel "$(nproc)"
stage tests 170 "${pytest[@]}" "${workers[@]}" "${tests[@]}"
# Without CuPy's pool each array is an allocation of its own, so memcheck sees an overrun.
unpooled='import sys, cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main(sys.argv[1:]))'
for tool in memcheck racecheck; do
  stage "$tool" 55 compute-sanitizer --tool "$tool" --error-exitcode 1 \
    "$python" -c "$unpooled" -q -p no:cacheprovider --backend=cupy tests/cuda/test_launches.py
done
stage benchmark 60 env PYTHONPATH="$PWD" "$python" benchmarks/gpu.py

if ((${#failed[@]})); then
  echo "Failed or out of time: ${failed[*]}" >&2
  exit 1
fi
