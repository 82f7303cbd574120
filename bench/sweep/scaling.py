"""Threads and memory."""

import ctypes
import re
from pathlib import Path

import torch

import foothill
from bench import atb, cann, harness
from bench.suites import block_sparse
from bench.sweep import attention


def status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10


def print_memory() -> None:
    """The rise of the peak resident size over a call, with the tensors already in memory."""
    case = attention.Case(tokens=75600, heads=1, density=0.02)
    q, k, v, out = (torch.randn(case.tokens, 1, case.size, dtype=case.dtype) for _ in range(4))
    window = atb.SelfAttention(q, k, v, [case.tokens], atb.MaskType.SLIDING_WINDOW_COMPRESS, window=512)
    window.output.zero_()
    sparse = block_sparse.foothill(q, k, v, attention.make_mask(case), out, lengths=[case.tokens])
    for name, call in ("block-sparse", sparse), ("window 512", window):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = status_bytes("VmRSS")
        call()
        print(f"Memory beyond the tensors, {name}, S={case.tokens}: {(status_bytes('VmHWM') - before) / 2**20:.1f} MiB")


def print_threads(rounds: int) -> None:
    case = attention.BASE
    q, k, v = (torch.randn(1, case.heads, case.tokens, case.size, dtype=case.dtype) for _ in range(3))
    mask = attention.make_mask(case)

    def attend(threads: int) -> None:
        torch.set_num_threads(threads)
        foothill.block_sparse_attention(q, k, v, mask)

    def peak(threads: int) -> float:
        return 1 / float(harness.native.PeakRate(cann.ACL_TYPES[case.dtype], threads))

    race = harness.Race(
        {
            "one": harness.timed(lambda: attend(1)),
            "foothill": harness.timed(lambda: attend(harness.THREADS)),
            "one peak": lambda: peak(1),
            "peak": lambda: peak(harness.THREADS),
        },
        2 * rounds,
    )
    limit = race.ratio("one peak", to="peak")
    print(f"{harness.THREADS} threads against 1: {race.speedup('one')}, where the peak gains {limit:.2f}x")
