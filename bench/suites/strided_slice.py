import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from bench import cann, harness
from bench.slicing import slice_arguments
from bench.tables import Cell, Table

SHAPE = (64, 1024, 1024)

native = harness.native
native.MemcpySeconds.restype = native.TwoWakeUpsSeconds.restype = native.SmallSliceSeconds.restype = ctypes.c_double


def pixels(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.flatten()[: tensor.numel() // 3072 * 3072].view(-1, 1024, 3)


# The input as a view of the tensor, and the index.
CASES: dict[str, tuple[Callable[[torch.Tensor], torch.Tensor], tuple[Any, ...]]] = {
    "crop": (torch.detach, np.s_[:, 11:-13, 11:-13]),
    "reversed": (torch.detach, np.s_[..., ::-1]),
    "step 2": (torch.detach, np.s_[..., ::2]),
    "step 3": (torch.detach, np.s_[..., ::3]),
    "one channel of 3": (pixels, np.s_[..., 1]),
    "transposed": (lambda tensor: tensor.mT, np.s_[:, :, :]),
    "RGB to BGR": (pixels, np.s_[..., ::-1]),
}


def allocate(shape: tuple[int, ...], dtype: type[np.integer[Any]]) -> torch.Tensor:
    """NumPy asks for huge pages, as aclrtMalloc does. Every contender gets the same memory."""
    return torch.from_numpy(np.zeros(shape, dtype))


def torch_peer(source: torch.Tensor, index: tuple[Any, ...], out: torch.Tensor) -> Callable[[], object]:
    if index[-1] == slice(None, None, -1):  # PyTorch has no negative steps, and its flip.out copies a temporary
        return lambda: source.flip(-1)
    return functools.partial(out.copy_, source[index])


def run_case(case: str, tensor: torch.Tensor, view: torch.Tensor, index: Any, options: harness.Options) -> list[Cell]:
    expected = view.numpy()[index]
    out = allocate(expected.shape, expected.dtype.type)
    ours = cann.Operator("aclnnStridedSlice", view, *slice_arguments(index), out)
    ours()
    if not np.array_equal(out.numpy(), expected):
        raise RuntimeError(f"{case}: Foothill differs from NumPy")
    copied = ctypes.c_void_p(out.data_ptr()), ctypes.c_void_p(tensor.data_ptr()), ctypes.c_int64(out.nbytes)
    contenders = {"memcpy": lambda: float(native.MemcpySeconds(*copied, harness.THREADS))}
    contenders["foothill"] = harness.timed(ours)
    if options.peers:
        contenders["NumPy"] = harness.timed(functools.partial(np.copyto, out.numpy(), expected))
        contenders["PyTorch"] = harness.timed(torch_peer(view, index, out))
    race = harness.Race(contenders, options.rounds)
    rate = f"{out.nbytes / race.seconds('foothill') / 1e9:.1f}"
    return [race.milliseconds(), rate, f"{race.ratio('memcpy'):.0%}", race.speedup("NumPy"), race.speedup("PyTorch")]


def run_large(options: harness.Options) -> Table:
    caption = f"StridedSlice of {list(SHAPE)}, with elements of 1, 2 and 4 bytes."
    table = Table(caption, "Case", "ms", "GB/s written", "Of memcpy", "NumPy", "PyTorch")
    for dtype in np.uint8, np.int16, np.int32:
        tensor = allocate(SHAPE, dtype)
        chosen = {f"{name}, {tensor.itemsize} B": case for name, case in CASES.items()}
        chosen = {name: case for name, case in chosen.items() if options.case in name}
        if chosen:
            words = tensor.view(torch.int64).flatten()
            torch.arange(len(words), out=words).mul_(0x2545F4914F6CDD1D)
        for name, (view_of, index) in chosen.items():
            table.add(name, *run_case(name, tensor, view_of(tensor), index, options))
    return table


def run_small(options: harness.Options) -> Table:
    source, out = torch.arange(12.0).view(4, 3), torch.empty(2, 2)
    arguments = cann.Tensor(source), cann.Tensor(out), cann.stream()

    def ours(repeats: int) -> float:
        seconds = float(native.SmallSliceSeconds(*arguments, repeats))
        cann.check(int(seconds < 0))
        return seconds

    contenders = {
        "foothill": lambda: ours(500),
        "wake-ups": lambda: float(native.TwoWakeUpsSeconds(500)),
        "idle": lambda: ours(1),
    }
    race = harness.Race(contenders, options.rounds)
    harness.check_agreement("PyTorch", source[1:3, 1:3], out, tolerance=0)
    caption = "A 4x3 slice from C++, in microseconds."
    table = Table(caption, "In a loop", "Two thread wake-ups", "One call after 20 ms idle")
    table.add(*(f"{race.seconds(name) * 1e6:.1f}" for name in contenders))
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_large(options)] + ([run_small(options)] if options.case in "4x3" else [])
