"""For test_interrupts.py. Left alone, each call here would outlast the test's time-out many times over."""

import linecache
import signal
import subprocess
import sys

import numpy as np

import foothill
from foothill import Group, block_sparse_attention

SMALL = np.random.default_rng(0).normal(size=(2, 4, 16)).astype(np.float16)
WEIGHT = np.ones((1, 16, 16), np.float16)


def repeated(*shape):
    """A huge array in the memory of one element."""
    return np.broadcast_to(np.float16(1), shape)


def interrupt(call):
    """With Ctrl-C's handler, but only once the call is past its Python code."""

    def handler(number, frame):
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if "_native." in line or "time.sleep" in line:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.default_int_handler(number, frame)

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        call()
    except KeyboardInterrupt:
        return
    raise AssertionError("the call ended by itself")


def alone():
    return Group(Group.invite(), 0, 1)


def compute():
    q, keys = repeated(1, 1, 256, 128), repeated(1, 1, 2**29, 128)  # few tasks, each of them long
    packed = repeated(2**22, 1, 16)
    x = np.random.default_rng(0).normal(size=(1, 1, 4096, 64)).astype(np.float16)
    before = block_sparse_attention(x, x, x)
    interrupt(lambda: block_sparse_attention(q, keys, keys))
    fine = np.broadcast_to(True, (256, 2**25))
    interrupt(lambda: block_sparse_attention(q, keys, keys, fine, block_shape=(1, 16)))
    interrupt(lambda: foothill.self_attention(packed, packed, packed[..., :8]))
    np.testing.assert_array_equal(block_sparse_attention(x, x, x), before)


def pytorch():
    import torch

    from foothill import _attention_call

    torch.set_num_threads(2)
    x = torch.randn(1, 1, 4096, 64)
    before = block_sparse_attention(x, x, x)
    q = torch.ones((), dtype=torch.float16).expand(1, 1, 2**20, 16)
    interrupt(lambda: block_sparse_attention(q, q, q))

    # Only the backward pass is to run.
    forward, _attention_call.forward = _attention_call.forward, lambda q, *_, **__: (q + 0, q[..., :1].float())
    out = block_sparse_attention(q.requires_grad_(), q, q)
    _attention_call.forward = forward
    interrupt(out.sum().backward)
    assert torch.equal(block_sparse_attention(x, x, x), before)


def join():
    interrupt(lambda: Group(Group.invite(), 0, 2))
    assert foothill.all_to_all_all_gather_bmm(SMALL[:1], WEIGHT, ep=alone(), tp=alone()).shape == (1, 4, 16)


def late_peer(*invitations):
    first, second = (Group(bytes.fromhex(each), 1, 2) for each in invitations)
    sys.stdin.read()
    try:
        foothill.all_to_all_all_gather_bmm(SMALL, WEIGHT, ep=first, tp=alone())
    except RuntimeError as error:
        print(error)
    foothill.all_to_all_all_gather_bmm(SMALL, WEIGHT, ep=second, tp=alone())


def collective():
    invitations = [Group.invite().hex() for _ in range(2)]
    peer = subprocess.Popen([sys.executable, __file__, "late_peer", *invitations], stdin=subprocess.PIPE)
    (first, second), tp = (Group(bytes.fromhex(each), 0, 2) for each in invitations), alone()
    interrupt(lambda: foothill.all_to_all_all_gather_bmm(SMALL, WEIGHT, ep=first, tp=tp))
    peer.stdin.close()
    out = foothill.all_to_all_all_gather_bmm(SMALL, WEIGHT, ep=second, tp=alone())
    np.testing.assert_allclose(out, np.tile(SMALL[:1].astype(float) @ WEIGHT, (1, 2, 1)), rtol=1e-3)
    assert peer.wait() == 0


def process_group(store, rank="0"):
    """Rank 1 never makes the call at which the ranks of a PyTorch group would join."""
    if rank == "0":
        peer = subprocess.Popen([sys.executable, __file__, "process_group", store, "1"], stdin=subprocess.PIPE)
    import torch.distributed as dist

    dist.init_process_group("gloo", f"file://{store}", rank=int(rank), world_size=2)
    if rank == "0":
        tp = alone()
        interrupt(lambda: foothill.all_to_all_all_gather_bmm(SMALL, WEIGHT, ep=dist.group.WORLD, tp=tp))
        peer.communicate()
    else:
        sys.stdin.read()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
