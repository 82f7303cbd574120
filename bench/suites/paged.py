"""aclnnBlockSparseAttention on keys in shuffled pages, against the same keys in one contiguous tensor."""

import torch

from bench import cann, harness
from bench.suites.block_sparse import BLOCK, HEADS, NO_WINDOW, TOKENS, foothill, random_mask

SIZE = 128
POOLS = (("PA_BNBD", 128), ("PA_BNBD", 16), ("PA_BBND", 128), ("PA_BBND", 16))


def paged(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor, out: torch.Tensor, layout: str, page: int
) -> cann.Operator:
    batch, kv_heads, keys, _ = k.shape
    table = torch.randperm(batch * keys // page)

    def pool(contiguous: torch.Tensor) -> torch.Tensor:
        pages = contiguous.transpose(1, 2).reshape(-1, page, kv_heads, SIZE)[table.argsort()]
        return (pages if layout == "PA_BBND" else pages.transpose(1, 2)).contiguous()

    inputs = (q, pool(k), pool(v), mask, None, [BLOCK, BLOCK], None, [keys] * batch, table.int().view(batch, -1))
    settings = ("BNSD", layout, kv_heads, 0, SIZE**-0.5, 0, page, NO_WINDOW, NO_WINDOW, 0)
    return cann.Operator("aclnnBlockSparseAttention", *inputs, *settings, out, None)


def run(options: harness.Options) -> None:
    title = f"Paged keys, bf16, N={HEADS}, {TOKENS} keys, D={SIZE}. Time over that with contiguous BNSD keys."
    harness.print_header(title, "Case", "Contiguous, ms", *(f"{layout}, {page}" for layout, page in POOLS))
    for name, batch, queries, density in (
        ("prefill", 1, TOKENS, 1.0),
        ("prefill", 1, TOKENS, 0.25),
        ("decode, B=16", 16, 1, 1.0),
    ):
        case = f"{name}, {density:.0%} kept"
        if options.case not in case:
            continue
        q, expected, out = (torch.randn(batch, HEADS, queries, SIZE).bfloat16() for _ in range(3))
        k, v = (torch.randn(batch, HEADS, TOKENS, SIZE).bfloat16() for _ in range(2))
        mask = random_mask((batch, HEADS, -(-queries // BLOCK), TOKENS // BLOCK), density)
        contenders = {"foothill": harness.timed(foothill(q, k, v, mask, expected))}
        contenders["foothill"]()
        for layout, page in POOLS:
            contender = contenders[f"{layout}, {page}"] = harness.timed(paged(q, k, v, mask, out.zero_(), layout, page))
            contender()
            harness.check_agreement(layout, out, expected, tolerance=0)
        race = harness.Race(contenders, options.rounds)
        ratios = (f"{race.ratio(f'{layout}, {page}'):.2f}" for layout, page in POOLS)
        harness.print_row((case, f"{race.seconds('foothill') * 1e3:.1f}", *ratios))
