#!/usr/bin/env bash
# Checks the packaging as far as is possible without Docker, on Linux. Needs g++, clang++ with
# libomp, and the interpreters named by OLDEST and NEWEST. Name steps to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/build/wheels
oldest=${OLDEST:-python3.11}
newest=${NEWEST:-python3.13}

mkdir -p "$root"
"$oldest" -m venv "$root/tools"
"$root/tools/bin/pip" install --quiet build auditwheel patchelf cibuildwheel abi3audit
export PATH=$root/tools/bin:$PATH

# Builds from the sdist, so that a file missing from it shows.
wheel() {
  rm -rf "${root:?}/$1" "$root/sdist"
  python -m build --sdist --outdir "$root/sdist" . >/dev/null
  pip wheel --quiet --no-deps --no-cache-dir --wheel-dir "$root/$1" "$root"/sdist/*.tar.gz
}

# Installs into a new environment, and tests away from the sources.
try() {
  local python=$1 place
  shift
  place=$(mktemp -d)
  "$python" -m venv "$place/venv"
  "$place/venv/bin/pip" install --quiet -r requirements/test.txt "$@"
  cp -r tests pyproject.toml "$place"
  (
    cd "$place"
    venv/bin/python -c "import pywarp; pywarp.show_config()"
    venv/bin/python -m pytest -q -n auto --core ${PYTEST_ARGS:-}
  )
  rm -rf "$place"
}

step_configuration() {
  for system in linux macos windows; do cibuildwheel --platform $system --print-build-identifiers; done
}

step_repaired() {
  PYWARP_OPENMP=1 wheel gcc
  auditwheel repair --wheel-dir "$root/gcc/repaired" "$root"/gcc/*.whl
  abi3audit --strict "$root"/gcc/repaired/*.whl
  ls -l "$root"/gcc/repaired
  try "$oldest" "$root"/gcc/repaired/*.whl "numpy==1.26.*"
  try "$newest" "$root"/gcc/repaired/*.whl "numpy>=2"
}

step_clang() {
  CC=clang CXX=clang++ PYWARP_OPENMP=1 wheel clang
  try "$oldest" "$root"/clang/*.whl
}

# The threads that macOS gets, with the small stacks that they have there. Those are too small
# for OpenBLAS's threaded solver, which the tests' references use.
step_pool() {
  PYWARP_OPENMP=0 wheel pool
  (ulimit -s 512 && OPENBLAS_NUM_THREADS=1 try "$oldest" "$root"/pool/*.whl)
}

step_git() { try "$oldest" "git+file://$PWD"; }

for step in ${@:-configuration repaired clang pool git}; do "step_$step"; done
