"""Threads and memory."""

import ctypes
import json
import re
import subprocess
import sys
from pathlib import Path

import torch

import foothill
from bench import atb, cann, harness
from bench.suites import block_sparse
from bench.sweep import attention
from bench.tables import Table

LONG_TOKENS = 75600


def status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10


def memory_rises() -> dict[str, int]:
    """The rise of the peak resident size over a call, with the tensors already in memory."""
    case = attention.Case(tokens=LONG_TOKENS, heads=1, density=0.02)
    q, k, v, out = (torch.randn(case.tokens, 1, case.size, dtype=case.dtype) for _ in range(4))
    window = atb.SelfAttention(q, k, v, [case.tokens], atb.MaskType.SLIDING_WINDOW_COMPRESS, window=512)
    window.output.zero_()
    sparse = block_sparse.foothill(q, k, v, attention.make_mask(case), out, lengths=[case.tokens])
    rises = {}
    for name, call in ("block-sparse", sparse), ("window 512", window):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = status_bytes("VmRSS")
        call()
        rises[name] = status_bytes("VmHWM") - before
    return rises


def run_memory() -> Table:
    """In a new process, where no earlier call has grown the threads' scratch memory."""
    table = Table(f"Memory beyond the tensors, for one head at S={LONG_TOKENS}.", "Case", "MiB")
    for name, rise in json.loads(subprocess.check_output([sys.executable, "-m", __name__])).items():
        table.add(name, f"{rise / 2**20:.1f}")
    return table


def run_threads(rounds: int) -> Table:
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
    caption = f"One thread's time over that of {harness.THREADS}."
    table = Table(caption, "Case", "Foothill", "The peak")
    table.add(str(case), race.speedup("one"), race.speedup("one peak", over="peak"))
    return table


if __name__ == "__main__":
    harness.set_up()
    print(json.dumps(memory_rises()))
