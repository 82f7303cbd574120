"""aclnnBlockSparseAttention on keys in shuffled pages, against the same keys in one contiguous tensor."""

import torch

from bench import cann, harness
from bench.suites.block_sparse import BLOCK, HEADS, NO_WINDOW, TOKENS, foothill, random_mask
from bench.tables import Table

SIZE = 128
PAGES = (128, 16)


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


def race_pages(rounds: int, batch: int, queries: int, density: float, layout: str) -> harness.Race:
    q, expected, out = (torch.randn(batch, HEADS, queries, SIZE).bfloat16() for _ in range(3))
    if layout == "PA_BNBD":
        k, v = (torch.randn(batch, HEADS, TOKENS, SIZE).bfloat16() for _ in range(2))
    else:
        k, v = (torch.randn(batch, TOKENS, HEADS, SIZE).bfloat16().transpose(1, 2) for _ in range(2))
    mask = random_mask((batch, HEADS, -(-queries // BLOCK), TOKENS // BLOCK), density)
    contenders = {"foothill": harness.timed(foothill(q, k, v, mask, expected))}
    contenders["foothill"]()
    for page in PAGES:
        contenders[str(page)] = harness.timed(paged(q, k, v, mask, out.zero_(), layout, page))
        contenders[str(page)]()
        harness.check_agreement(layout, out, expected, tolerance=0)
    return harness.Race(contenders, rounds)


def run(options: harness.Options) -> list[Table]:
    caption = f"Shuffled pages: bf16, N={HEADS}, {TOKENS} keys, D={SIZE}."
    table = Table(caption, "Case", "Contiguous, ms", *(f"Added by pages of {page}" for page in PAGES))
    for name, batch, queries, density in (
        ("dense", 1, TOKENS, 1.0),
        ("25% kept", 1, TOKENS, 0.25),
        ("decoding, B=16", 16, 1, 1.0),
    ):
        for layout in "PA_BNBD", "PA_BBND":
            if options.case in f"{name}, {layout}":
                race = race_pages(options.rounds, batch, queries, density, layout)
                table.add(f"{name}, {layout}", race.milliseconds(), *(race.added(str(page)) for page in PAGES))
    return [table]
