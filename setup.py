"""Builds the Cython passes, and the vector kernels once per instruction set.

PYWARP_OPENMP=0 builds without OpenMP, and =1 insists on it. PYWARP_SANITIZE=1 adds
AddressSanitizer, UBSan and Cython's bounds checks.
"""

import os
import platform
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CPU = Path("pywarp/_cpu")
HEADERS = sorted(str(path) for path in CPU.rglob("*.h"))
SHARED_WITH_CUDA = sorted(str(path) for path in CPU.parent.glob("_core/footprints/*.h"))
KERNELS = sorted(str(path) for path in CPU.glob("simd/*/*.cpp"))
SANITIZE = os.environ.get("PYWARP_SANITIZE") == "1"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
IS_MACOS = sys.platform == "darwin"

if IS_MACOS:  # python.org's Python would compile each instruction set for both architectures
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")

# The flags of each instruction set: for GCC and Clang, then for MSVC.
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
X86 = {
    "avx2": (AVX2, ["/arch:AVX2"]),
    # GCC 12 warns of its own AVX-512 header thousands of times.
    "avx512": (
        [*AVX2, *AVX512, "-Wno-uninitialized", "-Wno-maybe-uninitialized"],
        ["/arch:AVX512"],
    ),
}
ARM: dict[str, tuple[list[str], list[str]]] = {"neon": ([], [])}


def instruction_sets() -> dict[str, tuple[list[str], list[str]]]:
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    is_x86 = "x86_64" in target or "amd64" in target
    is_arm = "aarch64" in target or "arm64" in target
    return {} if is_x86 == is_arm else X86 if is_x86 else ARM


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        # Positions must round alike in every kernel, so the compiler may not fuse on its own.
        flags = ["-std=c++17", "-O3", "-ffp-contract=off", "-g0"]
        if msvc:
            flags = ["/std:c++17", "/Zc:lambda", "/O2", "/GL-"]  # or AVX crosses into other objects
        link = ["-fsanitize=address,undefined"] if SANITIZE else []
        if SANITIZE:
            flags += [*link, "-fno-sanitize-recover=all", "-fno-wrapv", "-O1", "-g1"]
        for extension in self.extensions:
            extension.extra_compile_args += flags
            extension.extra_link_args += link
        named = {extension.name.rpartition(".")[2]: extension for extension in self.extensions}
        machine, threads = named["machine"], named["threads"]
        threads.extra_compile_args += (openmp := self.openmp_flags(msvc))
        threads.extra_link_args += [] if msvc else openmp or ["-pthread"]
        sets = instruction_sets()
        machine.define_macros += [(f"PYWARP_HAS_{name.upper()}", None) for name in sets]
        if not msvc:  # the kernels never throw, and GCC 12 may crash on the paths for that
            flags = [*flags, "-fno-exceptions", "-Wno-array-bounds"]  # and warns wrongly of bounds
        units = [(source, name, flags + sets[name][msvc]) for source in KERNELS for name in sets]
        with ThreadPoolExecutor(self.parallel) as pool:
            objects = pool.map(lambda unit: self.kernels(*unit), units)
        machine.extra_objects += objects
        machine.depends += KERNELS
        super().build_extensions()

    def kernels(self, source: str, name: str, flags: list[str]) -> str:
        folder = os.path.join(self.build_temp, name)
        (built,) = self.compiler.object_filenames([source], output_dir=folder)
        newest = max(map(os.path.getmtime, [source, __file__, *HEADERS]))
        if self.force or not os.path.exists(built) or os.path.getmtime(built) < newest:
            macros = [(f"PYWARP_{name.upper()}", None)]
            self.compiler.compile([source], folder, macros, extra_postargs=flags)
        return built

    def openmp_flags(self, msvc: bool) -> list[str]:
        wanted = os.environ.get("PYWARP_OPENMP")
        # On macOS, a second libomp beside PyTorch's or scikit-learn's aborts the process.
        if wanted == "0" or IS_MACOS:
            return []
        if msvc:
            return ["/openmp"]
        return ["-fopenmp"] if wanted == "1" or self.links_openmp() else []

    def links_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source, flags = Path(folder, "probe.cpp"), ["-fopenmp"]
            source.write_text("#include <omp.h>\nint main() { return !omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flags)
                self.compiler.link_executable(
                    objects, "probe", folder, extra_postargs=flags, target_lang="c++"
                )
            except (CompileError, LinkError):
                return False
        return True


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        language="c++",
        include_dirs=[str(CPU)],
        depends=HEADERS + SHARED_WITH_CUDA * (source.parent.name == "footprints"),
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for source in sorted(CPU.rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython-checked" if SANITIZE else "build/cython",
        compiler_directives={
            "language_level": 3,
            "annotation_typing": False,
            "auto_pickle": False,
            "binding": False,  # plain built-in functions are called faster
            "boundscheck": SANITIZE,
            "cdivision": True,
            "cpow": True,
        },
    ),
    cmdclass={"build_ext": BuildExtensions},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
