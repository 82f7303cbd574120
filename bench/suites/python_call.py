"""What a call from Python costs when there is almost nothing to compute."""

from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

import foothill
from bench import harness

REPEATS = 1000


def run(options: harness.Options) -> None:
    title = "Tiny calls of foothill.block_sparse_attention, bf16, D=128. Ratios: Foothill's time over SDPA's."
    harness.print_header(title, "Case", "SDPA µs", "µs", "Ratio", "With a block mask")
    for heads, queries, keys in (1, 1, 1), (1, 16, 16), (4, 1, 128), (4, 32, 32):
        case = f"N={heads}, {queries} x {keys} tokens"
        if options.case not in case:
            continue
        q, k, v = (torch.randn(1, heads, tokens, 128).bfloat16() for tokens in (queries, keys, keys))
        ours = partial(foothill.block_sparse_attention, q, k, v)
        calls = {"SDPA": partial(sdpa, q, k, v), "foothill": ours, "masked": partial(ours, torch.ones(1, 1).bool())}
        harness.check_agreement("SDPA", calls["SDPA"](), ours())
        race = harness.Race({name: harness.timed(call, REPEATS) for name, call in calls.items()}, options.rounds)
        times = (f"{race.seconds(name) * 1e6:.1f}" for name in ("SDPA", "foothill"))
        harness.print_row((case, *times, *(f"{race.ratio(name, to='SDPA'):.2f}" for name in ("foothill", "masked"))))
