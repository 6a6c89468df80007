"""Builds one kernel at a time for the host, and launches it."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import threading
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
COMPILER = "g++"
_CACHE = HERE.parents[2] / "build" / "emulator"
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing")
_SANITIZE = ("-Og", "-g1", "-fsanitize=address,undefined,float-cast-overflow")
_lock = threading.Lock()  # there is one set of fibers

settings = set(os.environ.get("PYWARP_EMULATOR", "").split())


class DivergenceError(RuntimeError):
    pass


def _build(text, *flags, mode=ctypes.RTLD_LOCAL):
    flags = (*_FLAGS, *flags)
    library = _CACHE / f"{hashlib.sha256(repr((text, flags)).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        command = [COMPILER, *flags, "-pipe", "-x", "c++", "-", "-o", unfinished]
        subprocess.run(command, input=text.encode(), env=environment, check=True)
        unfinished.replace(library)
    return ctypes.CDLL(str(library), mode)


@functools.cache
def scheduler():
    # Fibers jump between stacks, which these two protections would stop.
    flags = "-O2", "-fcf-protection=none", "-U_FORTIFY_SOURCE"
    library = _build((HERE / "scheduler.cpp").read_text(), *flags, mode=ctypes.RTLD_GLOBAL)
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.emulator_allocate.argtypes, library.emulator_allocate.restype = [size], pointer
    library.emulator_free.argtypes, library.emulator_free.restype = [pointer, size], None
    library.emulator_launch.argtypes = [
        pointer,
        pointer,
        ctypes.c_uint,
        ctypes.c_int,
        ctypes.c_bool,
    ]
    library.emulator_launch.restype = ctypes.c_bool
    return library


def by_value(argument):
    """An argument as CuPy passes it, in an array of one element."""
    if type(argument) is int:
        return np.array([argument], np.int64)
    if type(argument) is np.ndarray and argument.size == 1 and argument.dtype.kind == "V":
        assert not argument.dtype.names, "CuPy is slow to pass a record that shows its fields"
        return argument.copy()
    raise TypeError(f"pywarp passes only integers and structs, not {argument!r}")


class HostKernel:
    def __init__(self, source, expression):
        scheduler()
        source = re.sub(r"__shared__ [^;\[]* (\w+)\[.*;", r"\g<0> POISON_SHARED(\1);", source)
        text = f"{(HERE / 'cuda.h').read_text()}\n{source}\nEXPORT_KERNEL({expression})\n"
        flags = (*_SANITIZE, "-fno-sanitize-recover=all") if "sanitize" in settings else ("-O1",)
        self._library = _build(text, *flags)
        self._sizes = []
        while size := self._library.parameter_size(len(self._sizes)):
            self._sizes.append(size)

    def launch(self, blocks, threads, arguments):
        assert 0 < blocks < 2**31
        assert 0 < threads <= 1024
        assert [argument.nbytes for argument in arguments] == self._sizes
        pointers = (ctypes.c_void_p * len(arguments))(*(a.ctypes.data for a in arguments))
        entry = ctypes.cast(self._library.run_thread, ctypes.c_void_p)
        with _lock:
            if not scheduler().emulator_launch(
                entry, pointers, blocks, threads, "reversed" in settings
            ):
                raise DivergenceError("only some threads reached a barrier or a shuffle")
