"""PyTorch brings its own OpenMP runtime. Both must work, whichever is loaded first."""

import multiprocessing

import pytest

import pywarp

from ..cpu.test_processes import assert_same, parallel_work, work_in_descendants
from ..support.processes import isolated

pytestmark = pytest.mark.process


def take_turns():
    import torch

    pywarp.set_num_threads(1)
    expected = parallel_work()
    torch.set_num_threads(2)
    assert torch.ones(10**6).exp().log().round().sum() == 10**6
    if "fork" in multiprocessing.get_all_start_methods():  # only PyTorch has started threads yet
        child = multiprocessing.get_context("fork").Process(
            target=work_in_descendants, args=["fork"]
        )
        child.start()
        child.join(120)
        child.kill()
        assert child.exitcode == 0
    pywarp.set_num_threads(3)
    assert_same(parallel_work(), expected)
    assert torch.get_num_threads() == 2
    assert torch.ones(10**6).exp().log().round().sum() == 10**6


@pytest.mark.parametrize("order", ["torch, pywarp", "pywarp, torch"])
def test_either_import_order(order):
    isolated(take_turns, first=f"import {order}")
