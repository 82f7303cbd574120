"""What a call from Python costs when there is almost nothing to compute."""

from functools import partial

import torch

import foothill
from bench import harness
from bench.tables import Table
from foothill._bench import sdpa_forms

REPEATS = 1000


def run(options: harness.Options) -> list[Table]:
    caption = "Tiny calls of `foothill.block_sparse_attention`: bf16, D=128. SDPA never has a mask."
    table = Table(caption, "Case", "µs", "SDPA")
    for heads, queries, keys in (1, 1, 1), (1, 16, 16), (4, 1, 128), (4, 32, 32):
        case = f"N={heads}, {queries} x {keys} tokens"
        if options.case not in case:
            continue
        q, k, v = (torch.randn(1, heads, tokens, 128).bfloat16() for tokens in (queries, keys, keys))
        ours = partial(foothill.block_sparse_attention, q, k, v)
        sdpa = harness.fastest(sdpa_forms(q, k, v), REPEATS // 10)
        harness.check_agreement("SDPA", sdpa(), ours())
        calls = {case: ours, f"{case}, with a block mask": partial(ours, torch.ones(1, 1).bool())}
        contenders = {name: harness.timed(call, REPEATS) for name, call in ({"SDPA": sdpa} | calls).items()}
        race = harness.Race(contenders, options.rounds)
        for name in calls:
            table.add(name, f"{race.seconds(name) * 1e6:.1f}", race.speedup("SDPA", over=name))
    return [table]
