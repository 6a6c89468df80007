#!/usr/bin/env bash
# Builds pywarp from source in a fresh folder, with no network, and checks it on a GPU.
#
#   scripts/gpu_check.sh [--total=SECONDS] [--work=FOLDER] [--emulated] [STAGE[=SECONDS]...]
#
#   STAGE       build engines timings tests memcheck racecheck benchmark large: all, by default.
#               They run in the order given, after a build if the folder has none.
#   --total     no stage runs past this many seconds from the start (570)
#   --work      build in FOLDER and keep it, so that a later run need not build
#   --emulated  rehearse on the emulator; by default, only the first four stages
#
# $PYTHON (python3) needs CuPy, NumPy, setuptools, Cython, pytest, pytest-xdist, Hypothesis and
# threadpoolctl. At most seven files are written to $OUT (build/gpu), as the stages go.
set -uo pipefail

declare -A limits=([build]=240 [engines]=90 [timings]=30 [tests]=150 [memcheck]=45 [racecheck]=45
  [benchmark]=90 [large]=180)
total=570 work= backend=cupy stages=()
for argument in "$@"; do
  if [[ $argument =~ ^--total=([1-9][0-9]*)$ ]]; then
    total=${BASH_REMATCH[1]}
  elif [[ $argument == --work=?* ]]; then
    work=$(realpath -m "${argument#*=}")
  elif [[ $argument == --emulated ]]; then
    backend=emulated
  elif [[ $argument =~ ^([a-z]+)(=([1-9][0-9]*))?$ && -v limits[${BASH_REMATCH[1]}] ]]; then
    stages+=("${BASH_REMATCH[1]}")
    limits[${stages[-1]}]=${BASH_REMATCH[3]:-${limits[${stages[-1]}]}}
  else
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
  fi
done
if ((!${#stages[@]})); then
  stages=(build engines timings tests)
  [[ $backend == emulated ]] || stages+=(memcheck racecheck benchmark large)
fi

root=$(realpath "$(dirname "$0")/..")
python=${PYTHON:-python3}
[[ $python != */* ]] || python=$(realpath -sm "$python") # a venv is known by its link
out=$(realpath -m "${OUT:-$root/build/gpu}")
if [[ -z $work ]]; then
  work=$(mktemp -d) || exit 2
  trap 'rm -rf "$work"' EXIT
fi
mkdir -p "$out" "$work" && cd "$work" || exit 2
if [[ ! -e .gpu_check && -n $(ls -A) ]]; then
  echo "--work needs an empty folder, or one from an earlier run" >&2
  exit 2
fi
touch .gpu_check
[[ -e .built || ${stages[0]} == build ]] || stages=(build "${stages[@]}")
rm -f "$out"/{summary,build,engines,timings,tests,sanitizer,large}.log

unset OMP_NUM_THREADS # nproc would obey it
cores=$(nproc)
# The machine's own pytest plugins stay out, and another library's warning fails no test.
export PYTHONPATH=$work${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
options=(-q -p xdist -p no:cacheprovider --backend="$backend" --core --tb=short --maxfail=40
  -Wdefault::{Deprecation,Future,User}Warning)
pytest=("$python" -m pytest "${options[@]}")

say() { tee -a "$out/summary.log"; }

# check NAME LOG COMMAND...: runs until $deadline, and adds a verdict to the summary.
check() {
  local name=$1 log=$out/$2.log start=$SECONDS verdict="NOT RUN" own=$work/$1.log
  shift 2
  : >"$own"
  if ((deadline > start)); then
    # On SIGINT pytest still prints its failures; on SIGTERM it does not.
    timeout -s INT --kill-after=10 $((deadline - start)) "$@" 2>&1 </dev/null | tee -a "$log" >"$own"
    case ${PIPESTATUS[0]} in
      0) verdict=PASS ;;
      124) verdict="OUT OF TIME" ;;
      137) verdict=KILLED ;;
      *) verdict=FAIL ;;
    esac
  fi
  [[ $verdict == PASS ]] || { touch .failed && tail -n 25 "$own"; }
  printf '%-12s %-13s %3d s, done at %3d s  %s\n' "$verdict" "$name" $((SECONDS - start)) $SECONDS \
    "$(grep -E '^[0-9]+ (passed|failed|error|deselected).* in [0-9.]+s' "$own" | tail -n 1)" | say
  [[ $verdict == PASS ]]
}

stage_build() {
  find . -mindepth 1 -maxdepth 1 ! -name .gpu_check -exec rm -rf {} +
  tar -C "$root" -c --exclude={'*.so','*.pyd',__pycache__} \
    setup.py pyproject.toml README.md LICENSE pywarp tests benchmarks | tar -x
  # For an unknown architecture setup.py leaves out the CPU's vector kernels. No stage runs them,
  # and they are most of the build, on two cores at best.
  check build build env ARCHFLAGS=none "$python" setup.py build_ext --inplace --parallel "$cores" &&
    touch .built
}

# Each engine has processes of its own, because one bad access ruins a CUDA context for good.
stage_engines() {
  local file
  for file in $(find pywarp -name '*.cu' -printf '%f\n' | sort); do
    # The point engine has most of the variants to compile.
    local workers=$((cores / 8))
    [[ $file != points.cu ]] || workers=$((cores * 3 / 4))
    check "$file" engines "${pytest[@]}" -n $((workers > 1 ? workers : 0)) tests/cuda \
      -m "not toolchain" -k "$file" &
  done
  wait
}

stage_timings() {
  check timings timings "$python" -m benchmarks.gpu_quick --backend="$backend"
  grep '^|' timings.log | say
}

stage_tests() { check tests tests "${pytest[@]}" -n "$cores" -m "not large and not toolchain"; }

# Without CuPy's pool each array is an allocation of its own, so memcheck sees an overrun.
sanitize() {
  local unpooled='import sys, cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main())'
  check "$1" sanitizer compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no \
    "$python" -c "$unpooled" "${options[@]}" tests/cuda -k test_launches
}
stage_memcheck() { sanitize memcheck; }
stage_racecheck() { sanitize racecheck; }

stage_benchmark() { check benchmark timings "$python" -m benchmarks.gpu; }

stage_large() { check large large "${pytest[@]}" -n "$cores" -m large; }

# setup.py, called directly, does not enforce the versions that pyproject.toml asks for.
"$python" - "$root/pyproject.toml" "$backend" <<'END' 2>&1 | say || exit 2
import re, sys, tomllib
from importlib import metadata

def numbers(version):
    return [int(part) for part in re.findall(r"\d+", version)[:2]]

with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)
needs = project["build-system"]["requires"] + project["project"]["dependencies"]
found, wanting = [f"Python {sys.version.split()[0]}"], []
for need in [*needs, "pytest>=8", "pytest-xdist", "hypothesis", "threadpoolctl"]:
    name, _, least = need.partition(">=")
    version = next((package.version for package in metadata.distributions(name=name)), None)
    found.append(f"{name} {version or 'missing'}")
    if version is None or numbers(version) < numbers(least):
        wanting.append(need)
print(", ".join(found))
if wanting:
    sys.exit(f"Install first: {' '.join(wanting)}")
if sys.argv[2] == "emulated":
    print("On the emulator, not a GPU")
else:
    try:
        import cupy
        print(f"CuPy {cupy.__version__} on", cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    except Exception as error:
        sys.exit(f"CuPy finds no GPU: {error}")
END

rm -f .failed
for stage in "${stages[@]}"; do
  deadline=$((SECONDS + limits[$stage] < total ? SECONDS + limits[$stage] : total))
  "stage_$stage"
  [[ -e .built ]] || break
done
echo "== $out/summary.log"
cat "$out/summary.log"
[[ ! -e .failed ]]
