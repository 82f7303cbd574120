"""Settings are read once, so each mode runs in a process of its own. The two take turns."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

import torch

from bench import atb, cann, harness
from bench.slicing import slice_arguments
from bench.suites import block_sparse, strided_slice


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


@contextlib.contextmanager
def worker(check: str) -> Iterator[Callable[[str], harness.Contender]]:
    command = sys.executable, "-m", __name__
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=os.environ | {"FOOTHILL_CHECK": check}, stdin=pipe, stdout=pipe, text=True
    ) as child:

        def ask(case: str) -> float:
            assert child.stdin is not None
            assert child.stdout is not None
            print(case, file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield lambda case: lambda: ask(case)


def run(options: harness.Options) -> None:
    harness.print_header("The cost of FOOTHILL_CHECK=1.", "Case", "ms", "ms, checked", "Added")
    with worker("0") as plain, worker("1") as checked:
        for case in CASES:
            if options.case in case:
                race = harness.Race({"foothill": plain(case), "checked": checked(case)}, options.rounds)
                times = (f"{race.seconds(name) * 1e3:.3f}" for name in ("foothill", "checked"))
                harness.print_row((case, *times, f"{race.ratio('checked') - 1:+.0%}"))


if __name__ == "__main__":
    torch.manual_seed(0)
    made: dict[str, harness.Contender] = {}
    for line in map(str.strip, sys.stdin):
        made[line] = made.get(line) or CASES[line]()
        print(made[line](), flush=True)
