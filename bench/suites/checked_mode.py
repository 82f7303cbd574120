"""Settings are read once, so each mode runs in a process of its own. The two take turns."""

import sys
from collections.abc import Callable
from functools import partial

import torch

from bench import atb, cann, harness
from bench.slicing import slice_arguments
from bench.suites import block_sparse, strided_slice
from bench.tables import Table

ROUNDS_FACTOR = 3  # the differences are small


def sparse_attention() -> harness.Contender:
    q, k, v, out = (torch.randn(1, 8, 4096, 128).bfloat16() for _ in range(4))
    return harness.timed(block_sparse.foothill(q, k, v, block_sparse.random_mask((1, 8, 32, 32), 0.1), out))


def prefill() -> harness.Contender:
    q, k, v = (torch.randn(1024, 8, 128).bfloat16() for _ in range(3))
    return harness.timed(atb.SelfAttention(q, k, v, [512, 512], atb.MaskType.NORM_COMPRESS), repeats=4)


def large_slice() -> harness.Contender:
    source, out = torch.ones(64, 1024, 1024, dtype=torch.uint8), torch.ones(64, 1024, 512, dtype=torch.uint8)
    return harness.timed(cann.Operator("aclnnStridedSlice", source, *slice_arguments((..., slice(0, None, 2))), out), 4)


def small_slice() -> harness.Contender:
    arguments = cann.Tensor(torch.ones(4, 3)), cann.Tensor(torch.ones(2, 2)), cann.stream()

    def contender() -> float:
        seconds = float(strided_slice.native.SmallSliceSeconds(*arguments, 500))
        cann.check(int(seconds < 0))
        return seconds

    return contender


CASES: dict[str, Callable[[], harness.Contender]] = {
    "block-sparse, S=4096, 10% kept": sparse_attention,
    "causal prefill, 2 x 512": prefill,
    "slice, 64 MiB, step 2": large_slice,
    "slice, 4x3": small_slice,
}


def run(options: harness.Options) -> list[Table]:
    table = Table("The cost of `FOOTHILL_CHECK=1`.", "Case", "ms", "Checked, ms", "Added")
    workers = {name: harness.Worker(__name__, FOOTHILL_CHECK=on) for name, on in (("foothill", "0"), ("checked", "1"))}
    for case in CASES:
        if options.case in case:
            contenders = {name: partial(worker.seconds, case) for name, worker in workers.items()}
            race = harness.Race(contenders, ROUNDS_FACTOR * options.rounds)
            table.add(case, *map(race.milliseconds, workers), race.added("checked"))
    return [table]


if __name__ == "__main__":
    torch.manual_seed(0)
    made: dict[str, harness.Contender] = {}
    for line in map(str.strip, sys.stdin):
        made[line] = made.get(line) or CASES[line]()
        print(made[line](), flush=True)
