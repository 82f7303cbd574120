"""aclnnBlockSparseAttention on keys in shuffled pages, against the same keys in one contiguous tensor."""

import torch

from bench import cann, harness
from bench.suites.block_sparse import BLOCK, HEADS, NO_WINDOW, TOKENS, foothill, random_mask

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


def run_case(options: harness.Options, case: str, batch: int, queries: int, density: float, layout: str) -> None:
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
    race = harness.Race(contenders, options.rounds)
    harness.print_row((case, f"{race.seconds('foothill') * 1e3:.1f}", *(f"{race.ratio(str(n)):.2f}" for n in PAGES)))


def run(options: harness.Options) -> None:
    title = (
        f"Paged keys, bf16, N={HEADS}, {TOKENS} keys, D={SIZE}. Time over that of contiguous keys in the same order."
    )
    harness.print_header(title, "Case", "Contiguous, ms", *(f"Pages of {page}" for page in PAGES))
    for name, batch, queries, density in (
        ("dense", 1, TOKENS, 1.0),
        ("25% kept", 1, TOKENS, 0.25),
        ("decoding, B=16", 16, 1, 1.0),
    ):
        for layout in "PA_BNBD", "PA_BBND":
            if options.case in f"{name}, {layout}":
                run_case(options, f"{name}, {layout}", batch, queries, density, layout)
