import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from bench import cann, harness
from bench.tables import Table

ROWS, COLUMNS = 8192, 4096

native = harness.native
native.MemcpySeconds.restype = native.SmallElementOperatorSeconds.restype = ctypes.c_double
aten = torch.ops.aten


def allocate(dtype: torch.dtype, rows: int = ROWS) -> torch.Tensor:
    """NumPy asks for huge pages, as aclrtMalloc does. Every contender gets the same memory."""
    return torch.from_numpy(np.zeros((rows, COLUMNS * dtype.itemsize), np.uint8)).view(dtype)


@functools.cache
def operand(name: str, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """The same tensor for each name and type, with numbers from 0.5 to 4.5."""
    return allocate(dtype).copy_(torch.rand(127, COLUMNS).mul_(4).add_(0.5).repeat(ROWS // 127 + 1, 1)[:ROWS])


# An operator's name and arguments, of which the last is the output, and PyTorch's form of it.
Case = tuple[str, tuple[Any, ...], Callable[[], object]]


def unary(name: str, peer: Callable[..., object], dtype: torch.dtype = torch.float32, *more: Any) -> Case:
    x, out = operand("x", dtype), operand("out", dtype)
    return name, (x, *more, out), lambda: peer(x, out=out)


def binary(name: str, peer: Callable[..., object], dtype: torch.dtype = torch.float32, row: bool = False) -> Case:
    x, y, out = operand("x", dtype), operand("y", dtype)[0 if row else ...], operand("out", dtype)
    return name, (x, y, out), lambda: peer(x, y, out=out)


def cast(source: torch.dtype, target: torch.dtype) -> Case:
    x, out = operand("x", source), operand("out", target)
    return "Cast", (x, cann.ACL_TYPES[target], out), lambda: out.copy_(x)


def gather() -> Case:
    x, index, out = operand("x"), torch.randperm(ROWS), operand("out")
    return "GatherV2", (x, 0, index, out), lambda: torch.index_select(x, 0, index, out=out)


def scatter() -> Case:
    x, index, out = operand("x"), torch.randperm(ROWS), operand("out")
    return "InplaceIndexCopy", (out, 0, index, x), lambda: out.index_copy_(0, index, x)


def interleave() -> Case:
    x, out = operand("x").view(-1, COLUMNS // 2)[:ROWS], operand("out")
    pairs = x.unsqueeze(2).expand(-1, -1, 2)
    return "RepeatInterleaveIntWithDim", (x, 2, 1, COLUMNS, out), lambda: out.view(ROWS, -1, 2).copy_(pairs)


CASES: dict[str, Callable[[], Case]] = {
    "Mul": lambda: binary("Mul", torch.mul),
    "Mul, by one row": lambda: binary("Mul", torch.mul, row=True),
    "Mul, fp16": lambda: binary("Mul", torch.mul, torch.float16),
    "Mul, bf16": lambda: binary("Mul", torch.mul, torch.bfloat16),
    "Mul, int32": lambda: binary("Mul", torch.mul, torch.int32),
    "Div": lambda: binary("Div", torch.div),
    "Pow": lambda: binary("PowTensorTensor", torch.pow),
    "Relu": lambda: unary("Relu", functools.partial(torch.clamp_min, min=0)),
    "Exp": lambda: unary("Exp", torch.exp),
    "Log": lambda: unary("Log", torch.log),
    "Sin": lambda: unary("Sin", torch.sin),
    "Tanh": lambda: unary("Tanh", torch.tanh),
    "Silu": lambda: unary("Silu", aten.silu.out),
    "Silu, bf16": lambda: unary("Silu", aten.silu.out, torch.bfloat16),
    "Gelu, erf": lambda: unary("GeluV2", aten.gelu.out, torch.float32, 0),
    "Cast to fp16": lambda: cast(torch.float32, torch.float16),
    "Cast from fp16": lambda: cast(torch.float16, torch.float32),
    "Cast to int32": lambda: cast(torch.float32, torch.int32),
    "GatherV2 of rows": gather,
    "InplaceIndexCopy of rows": scatter,
    "RepeatInterleave by 2": interleave,
}


def run_case(table: Table, label: str, case: Case, options: harness.Options) -> None:
    name, arguments, peer = case
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    out = tensors[0 if name.startswith("Inplace") else -1]
    ours = cann.Operator("aclnn" + name, *arguments)
    peer()
    expected = out[::61].clone()
    out.zero_()
    ours()
    harness.check_agreement("PyTorch", expected, out[::61], tolerance=4e-3)

    moved = sum(each.nbytes for each in tensors)
    copied = operand("out"), operand("x")
    addresses = [ctypes.c_void_p(each.data_ptr()) for each in copied]
    size, share = ctypes.c_int64(copied[0].nbytes), moved / (2 * copied[0].nbytes)
    contenders = {"memcpy": lambda: share * float(native.MemcpySeconds(*addresses, size, harness.THREADS))}
    contenders["foothill"] = harness.timed(ours)
    if options.peers:
        contenders["PyTorch"] = harness.timed(peer)
    race = harness.Race(contenders, options.rounds)
    rate = f"{moved / race.seconds('foothill') / 1e9:.1f}"
    table.add(label, race.milliseconds(), rate, f"{race.ratio('memcpy'):.0%}", race.speedup("PyTorch"))


def run_large(options: harness.Options) -> Table:
    caption = f"Tensors of [{ROWS}, {COLUMNS}], in fp32 unless named. Rates count the bytes read and the bytes written."
    table = Table(caption, "Case", "ms", "GB/s", "Of memcpy", "PyTorch")
    for label, make in CASES.items():
        if options.case in label:
            run_case(table, label, make(), options)
    operand.cache_clear()
    return table


def run_small(options: harness.Options) -> Table:
    row, index, cache = torch.rand(1, 576), torch.tensor([3]), torch.rand(64, 576)
    cases = {
        "Mul": ("Mul", row, row.clone(), row.clone()),
        "Silu": ("Silu", row, row, row.clone()),
        "Copy to fp16": ("InplaceCopy", row, row, row.half()),
        "Copy, permuted": ("InplaceCopy", row.view(3, 3, 64).transpose(0, 1), row, torch.empty(3, 3, 64)),
        "GatherV2": ("GatherV2", cache, index, row.clone()),
        "InplaceIndexCopy": ("InplaceIndexCopy", row, index, cache.clone()),
        "RepeatInterleave of 32": ("RepeatInterleaveIntWithDim", torch.rand(32), row, torch.empty(64)),
    }

    def ours(name: str, stream: ctypes.c_void_p | None, tensors: list[cann.Tensor]) -> float:
        seconds = float(native.SmallElementOperatorSeconds(name.encode(), stream, *tensors))
        cann.check(int(seconds < 0))
        return seconds

    table = Table("576 elements from C++, in microseconds a call.", "Case", "First phase", "Both, queued back to back")
    for label, (name, *tensors) in cases.items():
        if options.case in f"small {label}":
            described = [cann.Tensor(each) for each in tensors]
            streams = {"plan": None, "foothill": cann.stream()}
            contenders = {key: functools.partial(ours, name, stream, described) for key, stream in streams.items()}
            race = harness.Race(contenders, options.rounds)
            table.add(label, *(f"{race.seconds(key) * 1e6:.2f}" for key in contenders))
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_large(options), run_small(options)]
