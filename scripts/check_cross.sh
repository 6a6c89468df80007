#!/usr/bin/env bash
# Cross-compiles the extension through setup.py, with Zig's Clang, on Linux x86-64.
#
#   scripts/check_cross.sh [windows] [macos-arm64] [macos-x86_64] [wine]
#
# The first three compile and link. `wine` then runs the core tests on the Windows build, and needs
# Wine. Python's headers come from conda-forge, through micromamba. This says nothing about MSVC or
# Apple's own compiler. Everything is kept in build/cross.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/build/cross
tools=$root/tools/bin

[[ -x $tools/python ]] || "${PYTHON:-python3}" -m venv "$root/tools"
"$tools/pip" install --quiet ziglang==0.17.1 -r requirements/build.txt
export ZIG_GLOBAL_CACHE_DIR=$root/zig ZIG_LOCAL_CACHE_DIR=$root/zig

# compile CONDA_PLATFORM ZIG_TARGET LINKER_FLAG...
compile() {
  local place=$root/$1 target=$2 zig="$tools/python -m ziglang c++ -target $2" headers
  [[ -d $place/python ]] ||
    micromamba create -qy -p "$place/python" -c conda-forge --platform "$1" --no-deps python
  headers=$(dirname "$(find "$place/python/include" -name pyconfig.h)")
  shift 2
  CC=$zig CXX=$zig LDSHARED="$zig -shared" LDCXXSHARED="$zig -shared" CPPFLAGS="-I$headers -w" \
    LDFLAGS="$*" ARCHFLAGS=$target PYWARP_OPENMP=0 \
    "$tools/python" setup.py --quiet build --build-base "$place" --build-lib "$place/lib"
  file --brief "$place/lib/pywarp/_cpu/common/machine.abi3.so"
}

step_windows() { compile win-64 x86_64-windows-gnu "$root/win-64/python/libs/python3.lib"; }
step_macos-arm64() { compile osx-arm64 aarch64-macos.11.0 -undefined dynamic_lookup; }
step_macos-x86_64() { compile osx-64 x86_64-macos.11.0 -undefined dynamic_lookup; }

step_wine() {
  local place=$root/win-64 version library
  micromamba create -qy -p "$place/run" -c conda-forge --platform win-64 python
  version=$(sed -n 's/.*PY_VERSION  *"\([0-9]*\.[0-9]*\).*/\1/p' "$place/run/include/patchlevel.h")
  "$tools/pip" install --quiet --target "$place/run/Lib/site-packages" --only-binary :all: \
    --platform win_amd64 --python-version "$version" numpy colorama -r requirements/test.txt
  for library in $(find "$place/lib" -name '*.abi3.so'); do cp "$library" "${library%.abi3.so}.pyd"; done
  rm -f "$place/run/DLLs/_wmi.pyd" # optional, and beyond Wine
  cp -r tests pyproject.toml "$place/lib"
  cd "$place/lib"
  export WINEPREFIX=$root/wine WINEDEBUG=-all WINEPATH="Z:$place/run/Library/bin"
  export WINEDLLOVERRIDES=ucrtbase=n # NumPy needs functions that Wine's own C library lacks
  # Python under Wine wants a pipe for each of its standard streams.
  : | wine ../run/python.exe -c "import pywarp; pywarp.show_config()" 2>&1 | cat
  # shellcheck disable=SC2086
  : | wine ../run/python.exe -m pytest -q --core ${PYTEST_ARGS:-} 2>&1 | cat
}

for step in ${@:-windows macos-arm64 macos-x86_64}; do ("step_$step"); done
