"""How the package lives in a process: imports, threads and forks."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import normal, run_python

from foothill import block_sparse_attention

CALL = """
import numpy as np, foothill
x = np.random.default_rng(0).normal(size=(1, 4, 512, 64)).astype(np.float16)
first = foothill.block_sparse_attention(x, x, x)
"""


def test_works_without_pytorch_and_with_it_imported_later():
    later = """
import sys
assert "torch" not in sys.modules
import torch
t = torch.from_numpy(x)
assert np.array_equal(foothill.block_sparse_attention(t, t, t).numpy(), first)
"""
    run_python("-c", CALL + later)


def test_children_forked_during_calls_get_the_same_result():
    forks = """
import os, signal, threading
done = False
def keep_calling():
    while not done:
        foothill.block_sparse_attention(x[:, :, :32], x, x)
thread = threading.Thread(target=keep_calling)
thread.start()
try:
    for _ in range(10):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(not np.array_equal(foothill.block_sparse_attention(x, x, x), first))
        assert os.waitpid(child, 0)[1] == 0
finally:
    done = True
"""
    run_python("-c", CALL + forks)


@pytest.mark.parametrize(
    "call",
    [
        "foothill.block_sparse_attention(x, x, x)",
        "foothill.strided_slice(x, [0], [1])",
        "foothill.Group(foothill.Group.invite(), 0, 2)",
        "foothill._arrays.empty_like(tensor)",  # PyTorch gives up the GIL to allocate an operator's output
    ],
)
def test_exits_while_a_daemon_thread_is_in_a_call(call):
    # The interpreter lingers after it has begun to exit, so that the thread comes back for the GIL.
    script = f"""
import sys, threading, time
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
sys.lingers = Lingers()
if {"tensor" in call}:
    import torch
    tensor = torch.ones(1)
started = threading.Event()
def keep_calling():
    while True:
        started.set()
        {call}
threading.Thread(target=keep_calling, daemon=True).start()
started.wait()
"""
    assert run_python("-c", CALL + script).stderr == ""


def test_bad_setting_is_an_exception():
    result = run_python("-c", CALL, check=False, FOOTHILL_ISA="sse")
    assert "RuntimeError: FOOTHILL_ISA is" in result.stderr


def test_other_threads_run_during_a_call():
    x = normal(1, 2, 1024, 64).numpy()
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the other thread now runs only if the call gives up the GIL
    try:
        thread.start()
        go.set()
        assert any(block_sparse_attention(x, x, x) is not None and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_concurrent_calls_do_not_disturb_each_other():
    inputs = [normal(1, 2, 200 + 50 * index, 64).numpy() for index in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: block_sparse_attention(x, x, x), inputs))
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result, block_sparse_attention(x, x, x))


def test_follows_pytorchs_thread_count():
    counts = """
import os, signal, numpy as np, torch, foothill
x = torch.from_numpy(np.zeros((1, 8, 512, 64), np.float16))
def started_by_a_call(threads):
    torch.set_num_threads(threads)
    before = len(os.listdir("/proc/self/task"))
    for _ in range(5):
        foothill.block_sparse_attention(x, x, x)
    return len(os.listdir("/proc/self/task")) - before
assert started_by_a_call(1) == 0
assert started_by_a_call(3) == 2

# They were PyTorch's own threads, so it starts no more.
before = len(os.listdir("/proc/self/task"))
expected = foothill.block_sparse_attention(x, x, x.add(1)).numpy()
assert len(os.listdir("/proc/self/task")) == before

if (child := os.fork()) == 0:
    signal.alarm(60)
    ones = torch.from_numpy(expected)
    os._exit(int((foothill.block_sparse_attention(x, x, ones).numpy() != 1).any()))
assert os.waitpid(child, 0)[1] == 0
"""
    run_python("-c", counts, FOOTHILL_THREADS="4", MKL_DYNAMIC="FALSE")


def test_long_call_borrows_pytorchs_threads_and_gives_the_same_bits():
    script = """
import os, signal, torch, foothill
from concurrent.futures import ThreadPoolExecutor
torch.set_num_threads(4)
x = torch.randn(1, 4, 2048, 64, requires_grad=True)
def train():
    out = foothill.block_sparse_attention(x, x, x, causal=True)
    return out.detach(), *torch.autograd.grad(out, x, out)
torch.ones(1 << 20).add_(1)  # starts PyTorch's threads
foothill.block_sparse_attention(*[x[:, :, :16]] * 3).sum().backward()  # and whatever its imports start
before = len(os.listdir("/proc/self/task"))
on_main = train()
assert len(os.listdir("/proc/self/task")) == before + 1  # the deputy
with ThreadPoolExecutor(1) as pool:
    assert all(map(torch.equal, on_main, pool.submit(train).result()))

if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(int((foothill.block_sparse_attention(*[x.detach().numpy()] * 3, causal=True) != on_main[0].numpy()).any()))
assert os.waitpid(child, 0)[1] == 0
"""
    run_python("-c", script, FOOTHILL_THREADS="4", MKL_DYNAMIC="FALSE")
