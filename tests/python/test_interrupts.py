"""Python's signal handlers run during long calls, and one that raises ends the call."""

import signal
from pathlib import Path

import pytest
import torch
from reference import normal, run_python

from foothill import _attention_call, block_sparse_attention

CALLS = Path(__file__).with_name("interrupted_calls.py")


@pytest.mark.parametrize("case", ["compute", "pytorch", "join"])
def test_interrupted_call_leaves_the_library_usable(case):
    run_python(CALLS, case, timeout=100, HCCL_CONNECT_TIMEOUT="1000")


def test_interrupted_collective_fails_its_group_alone():
    assert "interrupted" in run_python(CALLS, "collective", timeout=100).stdout


def test_first_use_of_a_process_group_can_be_interrupted(tmp_path):
    run_python(CALLS, "process_group", tmp_path / "store", timeout=100, GLOO_SOCKET_IFNAME="lo")


def test_handler_that_returns_may_call_operators_and_changes_nothing():
    x = normal(1, 2, 4096, 64)
    expected, nested = block_sparse_attention(x, x, x), []

    def handler(_number, frame):
        if frame.f_code is _attention_call.forward.__code__:
            nested.append(block_sparse_attention(x, x, x))
        else:
            signal.setitimer(signal.ITIMER_REAL, 0.01)

    before = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while not nested:
            assert torch.equal(block_sparse_attention(x, x, x), expected)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert torch.equal(nested[0], expected)
