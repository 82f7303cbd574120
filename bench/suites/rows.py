import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bench import cann, harness
from bench.tables import Cell, Table

OUTPUT_BYTES = 64 << 20
TYPE_NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16"}

native = harness.native
native.MemcpySeconds.restype = native.QueuedRowCallSeconds.restype = ctypes.c_double


@dataclass(frozen=True)
class Case:
    operator: str
    arguments: tuple[Any, ...]
    peer: Callable[[], torch.Tensor]


def allocate(dtype: torch.dtype) -> torch.Tensor:
    """On huge pages, which NumPy asks for, and aligned, as aclrtMalloc's memory is."""
    memory = torch.from_numpy(np.zeros(OUTPUT_BYTES + 512, np.uint8))
    return memory[-memory.data_ptr() % 512 :][:OUTPUT_BYTES].view(dtype)


def rms_norm(x: torch.Tensor, out: torch.Tensor) -> Case:
    gamma = torch.randn(x.shape[1], dtype=x.dtype)
    peer = functools.partial(functional.rms_norm, x, gamma.shape, gamma, 1e-6)
    return Case("aclnnRmsNorm", (x, gamma, 1e-6, out, torch.empty(len(x), 1)), peer)


def layer_norm(x: torch.Tensor, out: torch.Tensor) -> Case:
    weight, bias = torch.randn(2, x.shape[1], dtype=x.dtype)
    peer = functools.partial(functional.layer_norm, x, weight.shape, weight, bias, 1e-5)
    return Case("aclnnLayerNorm", (x, [len(weight)], weight, bias, 1e-5, out, None, None), peer)


def group_norm(x: torch.Tensor, out: torch.Tensor) -> Case:
    x, out = (each.view(-1, 256, x.shape[1]) for each in (x, out))
    gamma, beta = torch.randn(2, 256, dtype=x.dtype)
    statistics = torch.empty(2, len(x), 32, dtype=x.dtype)
    peer = functools.partial(functional.group_norm, x, 32, gamma, beta, 1e-5)
    return Case("aclnnGroupNorm", (x, gamma, beta, *x.shape, 32, 1e-5, out, *statistics), peer)


def softmax(x: torch.Tensor, out: torch.Tensor) -> Case:
    return Case("aclnnSoftmax", (x, -1, out), functools.partial(torch.softmax, x, -1, out=torch.empty_like(out)))


def log_softmax(x: torch.Tensor, out: torch.Tensor) -> Case:
    return Case("aclnnLogSoftmax", (x, -1, out), functools.partial(torch.log_softmax, x, -1, out=torch.empty_like(out)))


# With the length of a row.
LARGE = {
    "RmsNorm, 4096": (rms_norm, 4096),
    "RmsNorm, 512": (rms_norm, 512),
    "LayerNorm, 4096": (layer_norm, 4096),
    "GroupNorm, 8 channels of 4096": (group_norm, 4096),
    "Softmax, 4096": (softmax, 4096),
    "Softmax, 512": (softmax, 512),
    "LogSoftmax, 32768": (log_softmax, 32768),
}

# In the order of QueuedRowCallSeconds, with the shapes of SmolLM2-135M.
SMALL: dict[str, list[tuple[int, ...]]] = {
    "RmsNorm, 576": [(1, 576), (576,), (1, 576), (1, 1)],
    "Softmax, 9 x 256": [(9, 256), (9, 256)],
    "Rotary, 9 x 64": [(1, 1, 9, 64), (1, 1, 1, 64), (1, 1, 1, 64), (1, 1, 9, 64)],
    "SwiGlu, 1536": [(1, 3072), (1, 1536)],
}


def run_case(case: Case, x: torch.Tensor, out: torch.Tensor, options: harness.Options) -> list[Cell]:
    ours = cann.Operator(case.operator, *case.arguments)
    ours()
    sample = slice(None, None, 1021)
    harness.check_agreement("PyTorch", case.peer().flatten()[sample], out[sample])
    copied = ctypes.c_void_p(out.data_ptr()), ctypes.c_void_p(x.data_ptr()), ctypes.c_int64(out.nbytes)
    contenders = {"memcpy": lambda: float(native.MemcpySeconds(*copied, harness.THREADS))}
    contenders["foothill"] = harness.timed(ours)
    if options.peers:
        contenders["PyTorch"] = harness.timed(case.peer)
    race = harness.Race(contenders, options.rounds)
    rate = f"{out.nbytes / race.seconds('foothill') / 1e9:.1f}"
    return [race.milliseconds(), rate, f"{race.ratio('memcpy'):.0%}", race.speedup("PyTorch")]


def run_large(options: harness.Options) -> Table:
    caption = f"Norms and softmax of {OUTPUT_BYTES >> 20} MiB, by the length of a row."
    table = Table(caption, "Case", "ms", "GB/s written", "Of memcpy", "PyTorch")
    for dtype, type_name in TYPE_NAMES.items():
        chosen = {f"{name}, {type_name}": case for name, case in LARGE.items()}
        chosen = {name: case for name, case in chosen.items() if options.case in name}
        if not chosen:
            continue
        x, out = allocate(dtype), allocate(dtype)
        x.view(32, -1).copy_(torch.randn(len(x) // 32))
        for name, (make, length) in chosen.items():
            table.add(name, *run_case(make(x.view(-1, length), out.view(-1, length)), x, out, options))
    return table


def queued(which: int, shapes: list[tuple[int, ...]]) -> harness.Contender:
    tensors = [cann.Tensor(torch.randn(shape)) for shape in shapes]

    def contender() -> float:
        handles = (ctypes.c_void_p * len(tensors))(*(tensor._as_parameter_ for tensor in tensors))
        seconds = float(native.QueuedRowCallSeconds(which, handles, cann.stream(), 2000))
        cann.check(int(seconds < 0))
        return seconds

    return contender


def run_small(options: harness.Options) -> Table:
    contenders = {name: queued(which, shapes) for which, (name, shapes) in enumerate(SMALL.items())}
    race = harness.Race(contenders, options.rounds)
    table = Table("One token's fp32 calls from C++, queued back to back, in microseconds for both phases.", *SMALL)
    table.add(*(f"{race.seconds(name) * 1e6:.2f}" for name in SMALL))
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_large(options)] + ([run_small(options)] if options.case in "token" else [])
