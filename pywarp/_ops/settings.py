"""The thread count, repeatable sums, and a report of how pywarp is set up."""

from __future__ import annotations

import numpy as np

from .. import _cpu
from .._core import check, determinism
from .._core.errors import public
from .._cpu.common.quota import MOST_THREADS

__version__ = "0.1.0"


@public
def set_num_threads(n: int | None) -> None:
    """Set how many threads a CPU call may use. Results do not depend on it.

    Parameters
    ----------
    n : int or None
        From 1 to 1,024. None restores the default, which follows ``OMP_NUM_THREADS``,
        threadpoolctl, CPU affinity and a cgroup quota.

    Examples
    --------
    >>> pywarp.set_num_threads(1)
    >>> pywarp.get_num_threads()
    1
    >>> pywarp.set_num_threads(None)
    """
    if n is not None:
        n = check.integer("n", n)
        check.expect("n", n, ">=", 1)
        check.expect("n", n, "<=", MOST_THREADS)
    _cpu.threads.choose(n)


@public
def get_num_threads() -> int:
    """Tell how many threads a large CPU call would use now.

    Returns
    -------
    int
        What `set_num_threads` was given, or else the default.

    Examples
    --------
    >>> pywarp.get_num_threads() >= 1
    True
    """
    return _cpu.threads.limit()


@public
def set_deterministic(flag: bool) -> None:
    """Make the adjoints that scatter on a GPU repeat bit for bit, in every thread.

    They then take two passes, and three more float64 arrays of the result's size. Every other
    result, and every result on the CPU, repeats anyway.

    Parameters
    ----------
    flag : bool
        False at first.

    Examples
    --------
    >>> pywarp.set_deterministic(True)
    >>> pywarp.get_deterministic()
    True
    >>> pywarp.set_deterministic(False)
    """
    determinism.is_chosen = check.flag("flag", flag)


@public
def get_deterministic() -> bool:
    """Tell whether scatters on a GPU repeat bit for bit.

    Returns
    -------
    bool
        What `set_deterministic` was last given.

    Examples
    --------
    >>> pywarp.get_deterministic()
    False
    """
    return determinism.is_chosen


@public
def show_config() -> None:
    """Print the version, instruction set, threads, and the state of OpenMP and CUDA.

    Examples
    --------
    >>> pywarp.show_config()  # doctest: +ELLIPSIS
    pywarp ...
    """
    from .. import _cuda

    openmp = _cpu.threads.openmp_version()
    print(f"pywarp {__version__}, NumPy {np.__version__}")
    print(f"instruction set: {_cpu.current_isa()} (of {', '.join(_cpu.available_isas())})")
    print(f"threads: {get_num_threads()}")
    print(f"OpenMP: {openmp or 'not built in; pywarp uses threads of its own'}")
    print(f"CUDA: {_cuda.status()}")
