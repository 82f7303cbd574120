"""Attention, changing one thing at a time from a middling case."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch.nn.functional import pad
from torch.nn.functional import scaled_dot_product_attention as sdpa

from bench import atb, harness, openvino_peer
from bench.suites.block_sparse import BLOCK, foothill, gather_peer, in_float32, random_mask
from bench.sweep.row import Row, measure

LARGEST_SPARSE_HEAD = 256


@dataclass(frozen=True)
class Case:
    tokens: int = 4096
    heads: int = 4
    size: int = 128
    density: float = 0.25
    pattern: str = "random"
    block_queries: int = BLOCK
    packed: bool = False
    dtype: torch.dtype = torch.bfloat16

    def __str__(self) -> str:
        extras = [f"X={self.block_queries}"] * (self.block_queries != BLOCK) + ["TND"] * self.packed
        kept = f"{self.density:.0%} {self.pattern}" if self.density < 1 else "dense"
        return ", ".join(
            [harness.DTYPE_NAMES[self.dtype], f"S={self.tokens}", f"N={self.heads}", f"D={self.size}", kept, *extras]
        )


BASE = Case()
BY_PATH = [replace(BASE, tokens=2048, heads=2, dtype=dtype) for dtype in (torch.bfloat16, torch.float16)]
CASES = [
    BASE,
    *(Case(tokens=8192, heads=1, density=density) for density in (0.02, 0.1, 0.5, 1)),
    *(Case(tokens=tokens, density=1) for tokens in (128, 512)),
    Case(tokens=1024),
    *(Case(tokens=tokens, heads=1, density=0.1) for tokens in (32760, 75600)),
    Case(tokens=32760, heads=1, density=0.02),
    *(Case(pattern=pattern) for pattern in ("banded", "uneven")),
    *(Case(tokens=2048, block_queries=block) for block in (1, 8)),
    *(Case(block_queries=block) for block in (64, 100, 512)),
    *(Case(size=size) for size in (64, 80, 192)),
    Case(tokens=1024, size=576, density=1, packed=True),
    Case(heads=1),
    *(Case(heads=40, density=0.1, packed=packed) for packed in (False, True)),
    Case(packed=True),
    *(Case(density=density, dtype=torch.float16) for density in (0.1, 0.25)),
]


def make_mask(case: Case) -> torch.Tensor:
    """A last key block that is not whole is never kept, which spares the peers any masking inside a block."""
    rows, columns = math.ceil(case.tokens / case.block_queries), case.tokens // BLOCK
    shape = (1, case.heads, rows, columns)
    if case.pattern == "banded":
        width = int(case.density * columns)
        first = (torch.arange(rows) - width // 2).clamp(0, columns - width)[:, None]
        mask = ((torch.arange(columns) >= first) & (torch.arange(columns) < first + width)).expand(shape).to(torch.int8)
    elif case.pattern == "uneven":  # some rows keep everything, and the others one block
        mask = random_mask(shape, 0) | (torch.rand(*shape[:-1], 1) < case.density).to(torch.int8)
    else:
        mask = random_mask(shape, case.density)
    return pad(mask, (0, math.ceil(case.tokens / BLOCK) - columns))


def make_peers(case: Case, inputs: list[torch.Tensor], mask: torch.Tensor) -> dict[str, Callable[[], torch.Tensor]]:
    """They get BNSD, padded to whole blocks, and any larger form of the mask, all untimed."""
    makers: dict[str, Callable[..., Callable[[], torch.Tensor]]] = {}
    if case.density == 1:
        makers["SDPA"] = lambda *qkv: lambda: sdpa(*qkv)
    elif case.block_queries < 64:
        by_token = mask.bool().repeat_interleave(case.block_queries, 2).repeat_interleave(BLOCK, 3)
        bias = torch.where(by_token, 0, -math.inf)
        biases = {dtype: bias.to(dtype) for dtype in (case.dtype, torch.float32)}
        makers["masked SDPA"] = lambda q, k, v: lambda: sdpa(q, k, v, attn_mask=biases[q.dtype])
    if case.block_queries >= 64:
        makers["gather"] = lambda q, k, v: gather_peer(q, k, v, mask)
    lengths = (mask.shape[2] * case.block_queries, *[mask.shape[3] * BLOCK] * 2)
    padded = [pad(each, (0, 0, 0, length - case.tokens)) for each, length in zip(inputs, lengths, strict=True)]
    peers = {f"{name} fp32": in_float32(make, padded) for name, make in makers.items()}
    if harness.has_own_instruction(case.dtype):
        peers |= {name: make(*padded) for name, make in makers.items()}
    return peers


def run(case: Case, rounds: int) -> Row:
    inputs = [torch.randn(1, case.heads, case.tokens, case.size, dtype=case.dtype) for _ in range(3)]
    mask = make_mask(case)
    q, k, v = (each[0].transpose(0, 1).contiguous() if case.packed else each for each in inputs)
    ours: Callable[[], object]
    if case.size > LARGEST_SPARSE_HEAD:
        ours = atb.SelfAttention(q, k, v, [case.tokens])
        out = ours.output
    else:
        out = torch.empty_like(q)
        lengths = [case.tokens] if case.packed else None
        ours = foothill(q, k, v, mask, out, lengths=lengths, block_shape=(case.block_queries, BLOCK))
    ours()
    peers = make_peers(case, inputs, mask)
    expected = out.transpose(0, 1)[None] if case.packed else out
    for name, peer in peers.items():
        harness.check_agreement(name, peer()[:, :, : case.tokens], expected)
    openvino = openvino_peer.contenders(inputs, expected) if case.density == 1 else {}
    queries = (case.tokens - case.block_queries * torch.arange(mask.shape[2])).clamp(max=case.block_queries)
    flops = 4 * case.size * BLOCK * int((mask.sum(-1) * queries).sum())
    return measure(str(case), ours, flops, case.dtype, (q, k, v, out), peers, rounds, openvino)
