"""Interleaved timing. The machine's speed drifts, so only ratios within one round mean much."""

import ctypes
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from bench import cann

THREADS = int(os.environ.get("FOOTHILL_THREADS") or len(os.sched_getaffinity(0)))
DTYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.int8: "int8"}
_PAUSE_SECONDS = 0.02

native = ctypes.CDLL(str(cann.BUILD / "lib64" / "libfoothill_bench.so"))
native.PeakRate.restype = native.TileRate.restype = native.ReadRate.restype = ctypes.c_double

# Runs once, and returns the seconds that the case's work takes it.
Contender = Callable[[], float]


@dataclass(frozen=True)
class Options:
    rounds: int
    case: str
    peers: bool


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{fields.get('model name', 'CPU')} (family {fields.get('cpu family')}, model {fields.get('model')})"


def timed(call: Callable[[], object], repeats: int = 1) -> Contender:
    def contender() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    return contender


def at_peak(flops: float, dtype: torch.dtype) -> Contender:
    """The work at the rate of the faster of the type's own instruction and float32's."""
    types = {cann.kernel_name(each): cann.ACL_TYPES[each] for each in (dtype, torch.float32)}.values()
    return lambda: flops / max(float(native.PeakRate(each, THREADS)) for each in types)


def at_tile_rate(flops: float, dtype: torch.dtype) -> Contender:
    """Tells what a kernel loses from what the machine does not give: a busy host slows loads more than the peak."""
    return lambda: flops / float(native.TileRate(cann.ACL_TYPES[dtype], THREADS))


def has_own_instruction(dtype: torch.dtype) -> bool:
    """Without one, a half-precision product in PyTorch takes minutes, and its best form is float32."""
    return cann.kernel_name(dtype) != cann.kernel_name(torch.float32)


def at_read_rate(*tensors: torch.Tensor) -> Contender:
    """Reading these very tensors, so that the caches help the limit as much as the kernel."""
    return lambda: sum(
        each.nbytes / float(native.ReadRate(ctypes.c_void_p(each.data_ptr()), ctypes.c_int64(each.nbytes), THREADS))
        for each in tensors
    )


class Race:
    def __init__(self, contenders: Mapping[str, Contender], rounds: int) -> None:
        self._seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for contender in contenders.values():
            contender()
        for _ in range(rounds):
            for name, contender in contenders.items():
                time.sleep(_PAUSE_SECONDS)
                self._seconds[name].append(contender())

    def __contains__(self, name: str) -> bool:
        return name in self._seconds

    def seconds(self, name: str) -> float:
        return statistics.median(self._seconds[name])

    def ratio(self, name: str, to: str = "foothill") -> float:
        """The median, over the rounds, of one contender's time divided by another's."""
        return statistics.median(a / b for a, b in zip(self._seconds[name], self._seconds[to], strict=True))

    def speedup(self, peer: str) -> str:
        return f"{self.ratio(peer):.2f}x" if peer in self else ""


def check_agreement(name: str, result: torch.Tensor, expected: torch.Tensor, tolerance: float = 2e-2) -> None:
    """A time counts only if the contenders compute the same thing."""
    error = float((result.double() - expected.double()).norm() / expected.double().norm())
    if not error <= tolerance:
        raise RuntimeError(f"{name} differs from Foothill by {error:.1e} in relative L2")


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print_row("---" for _ in columns)


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
