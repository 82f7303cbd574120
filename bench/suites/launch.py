"""What a launch costs when there is almost nothing to compute."""

import ctypes
from functools import partial

import torch

from bench import cann, harness
from bench.tables import Table

LAUNCHES = 2000
FLOATS = 576
FORMS = "both phases", "both phases, with new descriptors each time", "replayed from a graph"

harness.native.QueuedAddSeconds.restype = ctypes.c_double


def queued_add(memory: ctypes.c_void_p, form: int) -> float:
    seconds = float(harness.native.QueuedAddSeconds(memory, ctypes.c_int64(FLOATS), form, cann.stream(), LAUNCHES))
    cann.check(int(seconds < 0))
    return seconds


def run(options: harness.Options) -> list[Table]:
    caption = f"`aclnnAdd` on {FLOATS} floats, {LAUNCHES} times back to back from C++, with one wait at the end."
    table = Table(caption, "Case", "µs a launch")
    values, memory, size = torch.randn(3, FLOATS), ctypes.c_void_p(), ctypes.c_size_t(3 * FLOATS * 4)
    host = ctypes.c_void_p(values.data_ptr())
    cann.stream()
    cann.check(cann.library.aclrtMalloc(ctypes.byref(memory), size, 0))
    cann.check(cann.library.aclrtMemcpy(memory, size, host, size, 1))
    contenders = {case: partial(queued_add, memory, form) for form, case in enumerate(FORMS) if options.case in case}
    race = harness.Race(contenders, 3 * options.rounds)
    cann.check(cann.library.aclrtMemcpy(host, size, memory, size, 2))
    cann.check(cann.library.aclrtFree(memory))
    for case in contenders:
        harness.check_agreement("PyTorch", values[0] + values[1], values[2])
        table.add(case, f"{race.seconds(case) * 1e6:.2f}")
    return [table]
