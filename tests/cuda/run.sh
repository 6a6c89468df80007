#!/usr/bin/env bash
# Everything that can be checked of the CUDA back end without a GPU, in two lanes.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-python}
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

arguments=("$@")

run() {
  "$python" -m pytest -q -p no:cacheprovider --backend=emulated "$@" "${arguments[@]}" ||
    (($? == 5 && ${#arguments[@]})) # the arguments may select nothing in one lane
}

plain() {
  PYWARP_EMULATOR= run --ignore=tests/cuda/test_nvrtc.py
}

# The other thread order, under AddressSanitizer and UBSan. A report ends the process, so pytest
# must leave the real stderr alone. Python itself leaks, and the fibers have their own stacks.
sanitized() {
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16 \
    PYWARP_EMULATOR="reversed sanitize" \
    run --capture=sys --core --ignore=tests/cuda/test_{nvrtc,planted_faults,streams}.py
}

# The lanes share the compiling, so that they end at about the same time.
other_chips=tests/cuda/test_nvrtc.py::test_one_of_each_kernel_compiles_for_other_chips
log=$(mktemp)
trap 'rm -f "$log"' EXIT
{ sanitized && run tests/cuda/test_nvrtc.py --deselect "$other_chips"; } >"$log" 2>&1 &
lane=$!
status=0
{ plain && run "$other_chips"; } || status=$?
wait "$lane" || status=$?
echo "== in reverse order, under AddressSanitizer and UBSan; then NVRTC"
cat "$log"
exit "$status"
