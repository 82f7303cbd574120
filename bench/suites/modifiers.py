"""What a bias, a soft cap, sinks, dropout and a padding mask add to plain attention, and the peers with the same."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention as sdpa

import foothill
from bench import harness
from bench.suites.block_sparse import best_form
from bench.tables import Table

HEADS, TOKENS, CAP = 4, 2048, 30.0
Attend = Callable[..., torch.Tensor]


@dataclass(frozen=True)
class Modifier:
    """Foothill's keywords, and each peer's way to the same result, if it has one."""

    keywords: dict[str, Any]
    sdpa: Attend | None = None
    flex: Attend | None = None
    learned: list[torch.Tensor] = field(default_factory=list)


def with_mask(mask: torch.Tensor) -> Attend:
    in_type = functools.cache(mask.to)  # a constant mask is converted once, and not timed
    return lambda q, k, v: sdpa(q, k, v, mask.to(q.dtype) if mask.requires_grad else in_type(q.dtype))


def with_score_mod(score_mod: Callable[..., torch.Tensor]) -> Attend:
    return lambda q, k, v: torch.as_tensor(flex_attention(q, k, v, score_mod))


def with_sinks(sinks: torch.Tensor) -> Attend:
    """As one more key, whose features are 0 and whose bias is the sink."""
    mask = torch.zeros(1, HEADS, 1, TOKENS + 1)
    mask[0, :, 0, -1] = sinks
    attend = with_mask(mask)
    return lambda q, *keys: attend(q, *(torch.nn.functional.pad(each, (0, 0, 0, 1)) for each in keys))


def modifiers() -> dict[str, Modifier]:
    bias, sinks = torch.randn(1, HEADS, TOKENS, TOKENS).bfloat16(), torch.randn(HEADS).bfloat16().float()
    learned = bias.clone().requires_grad_()
    add_bias = with_score_mod(lambda score, b, h, i, j: score + bias[b, h, i, j])
    return {
        "sinks": Modifier({"sinks": sinks}, with_sinks(sinks)),
        "bias": Modifier({"bias": bias}, with_mask(bias), add_bias),
        "soft cap": Modifier({"softcap": CAP}, flex=with_score_mod(lambda score, *_: CAP * torch.tanh(score / CAP))),
        "dropout": Modifier({"dropout_p": 0.1}, functools.partial(sdpa, dropout_p=0.1)),
        "bias with its gradient": Modifier({"bias": learned}, with_mask(learned), learned=[learned]),
    }


def both_passes(attend: Attend, learned: list[torch.Tensor], *inputs: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Returns the queries' gradient."""
    dout = torch.linspace(-1, 1, inputs[0].numel()).mul(1e4).sin().view_as(inputs[0]).to(inputs[0].dtype)

    def step() -> torch.Tensor:
        leaves = [each.detach().requires_grad_() for each in inputs]
        with torch.enable_grad():
            return torch.autograd.grad(attend(*leaves), leaves + learned, dout)[0]

    return step


def run_case(
    table: Table, options: harness.Options, name: str, modifier: Modifier, *, size: int, training: bool
) -> None:
    case = f"D={size}, {name}"
    if options.case not in case or (modifier.learned and not training):
        return
    inputs = [torch.randn(1, HEADS, TOKENS, size).bfloat16() for _ in range(3)]

    def bound(attend: Attend, learned: list[torch.Tensor] = modifier.learned) -> Callable[..., Callable[[], Any]]:
        return functools.partial(both_passes, attend, learned) if training else lambda *qkv: lambda: attend(*qkv)

    ours = bound(functools.partial(foothill.block_sparse_attention, **modifier.keywords))(*inputs)
    calls = {"plain": bound(foothill.block_sparse_attention, [])(*inputs), "foothill": ours}
    peers = {"SDPA": modifier.sdpa}
    if modifier.flex and not training:
        torch.compiler.reset()
        peers["FlexAttention"] = torch.compile(modifier.flex, dynamic=False)
    for peer, attend in peers.items():
        if attend and options.peers and size == 64:
            calls[peer] = best_form(bound(attend), inputs)
            if "dropout_p" not in modifier.keywords:
                harness.check_agreement(peer, calls[peer](), ours())
    race = harness.Race({each: harness.timed(call) for each, call in calls.items()}, options.rounds)
    speedups = map(race.speedup, ["SDPA"] if training else ["SDPA", "FlexAttention"])
    table.add(case, race.milliseconds(), race.added("foothill", to="plain"), *speedups)


def run_padded(options: harness.Options) -> Table:
    lengths, heads, kv_heads = [1024, 900, 611, 340], 9, 3
    caption = (
        f"A padding mask of [B,1,1,S]: bf16, {heads} query heads on {kv_heads}, D=64, lengths {lengths}. "
        "The baseline is `kv_lengths`."
    )
    table = Table(caption, "Case", "ms", "Added", "SDPA")
    shown = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None])[:, None, None]
    k, v = (torch.randn(len(lengths), kv_heads, max(lengths), 64).bfloat16() for _ in range(2))
    for case, queries, repeats in ("padded, one query", 1, 100), ("padded, 256 queries", 256, 1):
        if options.case not in case:
            continue
        q = torch.randn(len(lengths), heads, queries, 64).bfloat16()
        ours = functools.partial(foothill.block_sparse_attention, q, k, v)
        calls = {
            "lengths": functools.partial(ours, kv_lengths=lengths),
            "foothill": functools.partial(ours, hide=~shown),
        }
        if options.peers:
            # A group's heads are folded into the query axis, which the mask does not depend on.
            folded = q.view(len(lengths), kv_heads, -1, 64)
            peer = best_form(lambda q, k, v: lambda: sdpa(q, k, v, shown), (folded, k, v))
            harness.check_agreement("SDPA", peer().reshape(q.shape), calls["foothill"]())
            calls["SDPA"] = functools.partial(peer)
        race = harness.Race({name: harness.timed(call, repeats) for name, call in calls.items()}, options.rounds)
        table.add(case, race.milliseconds(), race.added("foothill", to="lengths"), race.speedup("SDPA"))
    return table


def run(options: harness.Options) -> list[Table]:
    shape = f"bf16, N={HEADS}, S={TOKENS}. The baseline is the same call with no modifier."
    forward = Table(f"Forward: {shape}", "Case", "ms", "Added", "SDPA", "FlexAttention")
    training = Table(f"Forward plus backward: {shape}", "Case", "ms", "Added", "SDPA")
    cases = modifiers()
    for table in forward, training:
        for size in 64, 128:
            for name, modifier in cases.items():
                run_case(table, options, name, modifier, size=size, training=table is training)
    return [forward, training, run_padded(options)]
