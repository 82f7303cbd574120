"""aclnnBlockSparseAttention against its peers' ways to the same result."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from torch.nn.functional import scaled_dot_product_attention as sdpa

from bench import cann, harness, openvino_peer
from bench.tables import Table

HEADS, TOKENS, BLOCK = 4, 4096, 128
NO_WINDOW = 2**31 - 1
Peer = Callable[[], torch.Tensor]


def random_mask(shape: tuple[int, ...], density: float) -> torch.Tensor:
    """The same number of blocks in every row, which the gathering peer needs, and rounded down."""
    kept = torch.rand(shape).topk(max(1, int(density * shape[-1]))).indices
    return torch.zeros(shape, dtype=torch.int8).scatter_(-1, kept, 1)


def foothill(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor,
    out: torch.Tensor,
    *,
    lengths: list[int] | None = None,
    lse: torch.Tensor | None = None,
    block_shape: tuple[int, int] = (BLOCK, BLOCK),
) -> cann.Operator:
    layout = "BNSD" if q.ndim == 4 else "TND"
    inputs = (q, k, v, mask, None, list(block_shape), lengths, lengths, None, layout, layout, k.shape[1])
    settings = (0, q.shape[-1] ** -0.5, 0, 0, NO_WINDOW, NO_WINDOW, int(lse is not None))
    return cann.Operator("aclnnBlockSparseAttention", *inputs, *settings, out, lse)


def flex_peer(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> Peer:
    # All as full blocks, which skip the mask function. Building the BlockMask is not timed.
    counts, order = mask.sum(-1, dtype=torch.int32), mask.argsort(dim=-1, descending=True, stable=True).int()
    size = k.shape[2] // mask.shape[3]
    blocks = BlockMask.from_kv_blocks(torch.zeros_like(counts), order.clone(), counts, order, BLOCK_SIZE=size)
    # On a GPU its default tiles are taller than a smaller block, which it refuses.
    options: Any = {"BLOCK_M": size, "BLOCK_N": size} if q.is_cuda and size < BLOCK else None
    torch.compiler.reset()
    compiled = torch.compile(flex_attention, dynamic=False)
    return lambda: torch.as_tensor(compiled(q, k, v, block_mask=blocks, kernel_options=options))


def gather_peer(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> Peer:
    """Gathers the kept blocks into preallocated buffers, a few query blocks at a time so that they stay in cache.
    Query blocks that keep equally many go together."""
    size, rows, batch = q.shape[-1], mask.flatten(0, 2), 2 * harness.THREADS
    out = torch.empty_like(q)
    q_blocks, out_blocks = (each.view(len(rows), -1, size) for each in (q, out))
    counts = rows.sum(-1)
    k_kept, v_kept = (q.new_empty(batch * int(counts.max()), BLOCK * size) for _ in range(2))
    scores = q.new_empty(len(k_kept) * q_blocks.shape[1] * BLOCK)
    steps: list[tuple[slice | torch.Tensor, torch.Tensor]] = []
    for count in counts.unique():
        for some in (counts == count).nonzero()[:, 0].split(batch):
            kept = rows[some].nonzero()[:, 1].view(len(some), -1) + some[:, None] // mask.shape[2] * mask.shape[3]
            first, last = int(some[0]), int(some[-1])
            steps.append((slice(first, last + 1) if last - first < len(some) else some, kept.flatten()))

    def peer() -> torch.Tensor:
        for some, kept in steps:
            queries = q_blocks[some]
            keys, values = (
                torch.index_select(source.view(-1, BLOCK * size), 0, kept, out=to[: len(kept)]).view(
                    len(queries), -1, size
                )
                for source, to in ((k, k_kept), (v, v_kept))
            )
            weights = scores[: len(kept) * queries.shape[1] * BLOCK].view(*queries.shape[:2], -1)
            weights = weights.baddbmm_(queries, keys.mT, beta=0, alpha=size**-0.5).softmax(-1)
            if isinstance(some, slice):
                torch.bmm(weights, values, out=out_blocks[some])
            else:
                out_blocks[some] = torch.bmm(weights, values)
        return out

    return peer


def in_float32(make_peer: Callable[..., Peer], inputs: Sequence[torch.Tensor]) -> Peer:
    """The peer on float32 copies. Both conversions are timed."""
    upcast = [each.float() for each in inputs]
    peer = make_peer(*upcast)

    def converted() -> torch.Tensor:
        for wide, narrow in zip(upcast, inputs, strict=True):
            wide.copy_(narrow)
        return peer().to(inputs[0].dtype)

    return converted


def best_form(make_peer: Callable[..., Peer], inputs: Sequence[torch.Tensor]) -> Peer:
    """The peer on these inputs or in float32, whichever wins a trial."""
    return harness.fastest([make_peer(*inputs), in_float32(make_peer, inputs)])


def peers_for(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> dict[str, Peer]:
    """Those from PyTorch, each in its best form."""
    gather_form = best_form if harness.has_own_instruction(q.dtype) else in_float32
    peers = {"Gather and matmul": gather_form(functools.partial(gather_peer, mask=mask), (q, k, v))}
    if mask.all():
        return peers | {"SDPA": best_form(lambda *qkv: functools.partial(sdpa, *qkv), (q, k, v))}
    return peers | {"FlexAttention": best_form(functools.partial(flex_peer, mask=mask), (q, k, v))}


def checked_contenders(
    inputs: Sequence[torch.Tensor], mask: torch.Tensor, out: torch.Tensor
) -> dict[str, harness.Contender]:
    """The peers, once they agree with Foothill's `out`."""
    q, k, v = inputs
    contenders = openvino_peer.contenders(inputs, out) if mask.all() else {}
    for name, peer in peers_for(q, k, v, mask).items():
        harness.check_agreement(name, peer(), out)
        contenders[name] = harness.timed(peer)
    return contenders


def run_plain(options: harness.Options) -> Table:
    peer_names = ["FlexAttention", "Gather and matmul", "SDPA"] + ["OpenVINO"] * openvino_peer.INSTALLED
    caption = f"Block-sparse attention: BNSD, N={HEADS}, S={TOKENS}, random blocks of {BLOCK} x {BLOCK}."
    table = Table(caption, "Case", "ms", "GFLOP/s", "Of the peak", "Of the bare tile", *peer_names)
    for dtype in torch.bfloat16, torch.float16:
        for size, density in (128, 1.0), (128, 0.25), (128, 0.1), (64, 0.25):
            q, k, v, out = (torch.randn(1, HEADS, TOKENS, size).to(dtype) for _ in range(4))
            mask = random_mask((1, HEADS, TOKENS // BLOCK, TOKENS // BLOCK), density)
            case = f"{harness.DTYPE_NAMES[dtype]}, D={size}, {mask.float().mean():.0%} kept"
            if options.case not in case:
                continue
            flops = 4 * size * BLOCK * BLOCK * int(mask.sum())
            ours = foothill(q, k, v, mask, out)
            ours()
            limits = {"peak": harness.at_peak(flops, dtype), "tile": harness.at_tile_rate(flops, dtype)}
            peers = checked_contenders((q, k, v), mask, out) if options.peers else {}
            race = harness.Race(limits | {"foothill": harness.timed(ours)} | peers, options.rounds)
            rate, shares = (
                f"{flops / race.seconds('foothill') / 1e9:.0f}",
                (f"{race.ratio(each):.0%}" for each in limits),
            )
            table.add(case, race.milliseconds(), rate, *shares, *map(race.speedup, peer_names))
    return table


def run_ragged(options: harness.Options) -> Table:
    lengths, size, density = [4001, 2950, 1237], 128, 0.25
    caption = f"TND, {HEADS} query heads on 2 key heads, lengths {lengths}, with LSE. The baseline is the plain case."
    table = Table(caption, "Case", "ms", "Of the peak", "Added per FLOP")
    for dtype in torch.bfloat16, torch.float16:
        case = f"{harness.DTYPE_NAMES[dtype]}, D={size}, {density:.0%} kept, ragged"
        if options.case not in case:
            continue
        blocks = math.ceil(max(lengths) / BLOCK)
        mask = torch.zeros(len(lengths), HEADS, blocks, blocks, dtype=torch.int8)
        flops = 0
        for plane, length in zip(mask, lengths, strict=True):
            used = math.ceil(length / BLOCK)
            plane[:, :used, :used] = random_mask((HEADS, used, used), density)
            tokens = (length - BLOCK * torch.arange(blocks)).clamp(0, BLOCK)
            flops += 4 * size * int((plane * tokens[:, None] * tokens).sum())
        q, k, v, out = (torch.randn(sum(lengths), heads, size).to(dtype) for heads in (HEADS, 2, 2, HEADS))
        ours = foothill(q, k, v, mask, out, lengths=lengths, lse=torch.empty(sum(lengths), HEADS, 1))

        q, k, v, out = (torch.randn(1, HEADS, TOKENS, size).to(dtype) for _ in range(4))
        mask = random_mask((1, HEADS, TOKENS // BLOCK, TOKENS // BLOCK), density)
        plain, plain_flops = foothill(q, k, v, mask, out), 4 * size * BLOCK * BLOCK * int(mask.sum())
        race = harness.Race(
            {"peak": harness.at_peak(flops, dtype), "foothill": harness.timed(ours), "plain": harness.timed(plain)},
            options.rounds,
        )
        added = race.added("foothill", to="plain", work=flops / plain_flops)
        table.add(case, race.milliseconds(), f"{race.ratio('peak'):.0%}", added)
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_plain(options), run_ragged(options)]
