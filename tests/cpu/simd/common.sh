# What scripts/check_neon.sh and scripts/check_avx512.sh share. They set `isa`, then source this.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
work=$root/build/check-$isa
python=${PYTHON:-$root/.venv/bin/python}
[[ -n ${PYTHON:-} || -x $python ]] || python=python3
mkdir -p "$work"

# unpack_debs FOLDER ARCHITECTURE PACKAGE...: apt gets its own state, so the host's is untouched.
unpack_debs() {
  local folder=$1 apt=$work/apt deb
  local options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::State=$apt"
    -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt" -o "APT::Sandbox::User=$(id -un)")
  shift 2
  [[ -f $folder/.packages && $(<"$folder/.packages") == "$*" ]] && return
  rm -rf "$folder" "$apt"
  mkdir -p "$folder" "$apt/lists/partial"
  touch "$apt/status"
  # The host may list sources that we do not need. A missing package still fails below.
  apt-get "${options[@]}" update || true
  (cd "$apt" && apt-get "${options[@]}" download "$@")
  for deb in "$apt"/*.deb; do dpkg-deb -x "$deb" "$folder"; done
  rm -rf "$apt"
  echo "$*" >"$folder/.packages"
}

# build_copy MAKE_ARGUMENT...: builds a copy of the working tree, and stays in it.
build_copy() {
  mkdir -p "$work/tree"
  cd "$work/tree"
  "$python" "$root/tests/cpu/simd/mirror.py" "$root" .
  if [[ -n ${FAULT:-} ]]; then
    sed -i "$FAULT" "pywarp/_cpu/simd/isa/$isa.h"
    if diff {"$root",.}"/pywarp/_cpu/simd/isa/$isa.h"; then
      echo "FAULT changes nothing in $isa.h" >&2
      exit 2
    fi
  fi
  "$python" setup.py --version >/dev/null # runs Cython
  make -s -f tests/cpu/simd/Makefile -j "${JOBS:-1}" "$@"
}

# Prints the test files of the default slice, unless the arguments name some.
slice_unless_named() {
  local argument
  for argument; do [[ $argument == tests || $argument == tests/* ]] && return; done
  printf 'tests/%s\n' "${slice[@]}"
}

# Starts pytest only if the copy is what gets imported, and the kernels are what it runs.
run_pytest="
import os, sys, pytest, pywarp
assert os.path.samefile(pywarp.__path__[0], 'pywarp'), pywarp.__path__
assert pywarp._cpu.current_isa() == '$isa'
sys.exit(pytest.main(['-q', '-k', '$isa', '-m', 'not process and not large', *sys.argv[1:]]))"
export PYWARP_ISA=$isa OPENBLAS_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
unset PYTHONDONTWRITEBYTECODE
