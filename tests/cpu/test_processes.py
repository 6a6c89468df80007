"""multiprocessing, in a parent whose threads are already running."""

import multiprocessing
import os
import threading

import numpy as np
import pytest

import pywarp

from ..support import typical
from ..support.processes import isolated

pytestmark = pytest.mark.process


def parallel_work():
    """Every engine, on arrays large enough for threads."""
    calls = (
        one
        for operator in ("resize", "shift", "warp", "roi_align")
        for one in typical.family(operator, old=(300, 300), new=(310, 310), channels=1)
    )
    return [one.run(pywarp) for one in calls]


def assert_same(results, expected):
    assert all(np.array_equal(*pair) for pair in zip(results, expected, strict=True))


def _descend(context, expected, generations):
    child = context.Process(
        target=_work_and_descend, args=(context.get_start_method(), expected, generations)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def _work_and_descend(method, expected, generations):
    pywarp.set_num_threads(2)
    assert_same(parallel_work(), expected)
    if generations > 1:
        _descend(multiprocessing.get_context(method), expected, generations - 1)


def work_in_descendants(method):
    pywarp.set_num_threads(2)
    expected = parallel_work()
    _descend(multiprocessing.get_context(method), expected, 2)
    assert_same(parallel_work(), expected)


@pytest.mark.parametrize("method", [pytest.param("fork", marks=pytest.mark.linux), "spawn"])
def test_a_child_and_a_grandchild_can_work(method):
    isolated(work_in_descendants, method)


def fork_beside_a_busy_thread():
    pywarp.set_num_threads(2)
    expected, done = parallel_work(), threading.Event()
    busy = typical.named("resize", old=(300, 300), new=(500, 500))

    def keep_busy():
        while not done.is_set():
            busy.run(pywarp)

    worker = threading.Thread(target=keep_busy)
    worker.start()
    try:
        for _ in range(2):
            _descend(multiprocessing.get_context("fork"), expected, 1)
    finally:
        done.set()
        worker.join()


@pytest.mark.linux
def test_fork_while_another_thread_is_in_a_call():
    isolated(fork_beside_a_busy_thread)


def _count_threads(queue):
    before = len(os.listdir("/proc/self/task"))
    pywarp.set_num_threads(2)
    parallel_work()
    queue.put((pywarp.get_num_threads(), len(os.listdir("/proc/self/task")) - before))


def count_a_childs_threads():
    pywarp.set_num_threads(2)
    parallel_work()
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    child = context.Process(target=_count_threads, args=(queue,))
    child.start()
    assert queue.get() == (2, 1)
    child.join()


@pytest.mark.linux
def test_a_forked_child_has_helpers_of_its_own():
    isolated(count_a_childs_threads)


def spline_on_a_small_stack():
    x, turn, results = np.ones((300, 300), "f4"), [[0.5, 0.1, 9], [-0.1, 0.5, 40]], []

    def work():
        for boundary in ("constant", "edge", "wrap"):
            results.append(pywarp.warp(x, turn, method="spline5", boundary=boundary, fill=1))

    threading.stack_size(2**18)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    np.testing.assert_allclose(results, np.ones((3, 300, 300)), 1e-5)


def test_a_small_stack_is_enough():
    isolated(spline_on_a_small_stack, OPENBLAS_NUM_THREADS="2")
