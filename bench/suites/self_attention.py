"""ATB's SelfAttentionOperation against PyTorch, and against its own plainest case."""

from collections.abc import Callable, Sequence

import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.nn.utils.rnn import pad_sequence

from bench import harness
from bench.atb import MaskType, SelfAttention
from bench.suites.block_sparse import Peer, best_form

HEADS, KV_HEADS, SIZE = 8, 2, 128
PROMPTS = [2048, 1024, 517, 64]
Inputs = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def random_inputs(queries: int, keys: int) -> Inputs:
    q, k, v = (torch.randn(*each, SIZE).bfloat16() for each in ((queries, HEADS), (keys, KV_HEADS), (keys, KV_HEADS)))
    return q, k, v


def causal_flops(lengths: Sequence[int], window: int = 2**30) -> int:
    return 4 * SIZE * HEADS * sum(int(torch.arange(1, length + 1).clamp(max=window).sum()) for length in lengths)


def causal_sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> Peer:
    return lambda: sdpa(q, k, v, is_causal=True, enable_gqa=True)


def sdpa_per_sequence(inputs: Inputs, lengths: list[int]) -> Callable[[], list[torch.Tensor]]:
    """The peers get their own favourite layout, and that conversion is not timed."""
    split = [[part.transpose(0, 1)[None].contiguous() for part in each.split(lengths)] for each in inputs]
    peers = [best_form(causal_sdpa, each) for each in zip(*split, strict=True)]
    return lambda: [peer() for peer in peers]


def sdpa_padded(inputs: Inputs, lengths: list[int]) -> Peer:
    q, k, v = (
        pad_sequence(list(each.split(lengths)), batch_first=True).transpose(1, 2).contiguous() for each in inputs
    )
    return best_form(causal_sdpa, (q, k, v))


def print_case(case: str, race: harness.Race, comparison: str, ours: str = "foothill", limit: str = "peak") -> None:
    harness.print_row((case, f"{race.seconds(ours) * 1e3:.2f}", f"{race.ratio(limit, to=ours):.0%}", comparison))


def race_causal(
    lengths: list[int], inputs: Inputs, others: dict[str, harness.Contender], options: harness.Options
) -> harness.Race:
    ours = SelfAttention(*inputs, lengths, MaskType.NORM_COMPRESS)
    contenders = {"peak": harness.at_peak(causal_flops(lengths), torch.bfloat16), "foothill": harness.timed(ours)}
    if options.peers:
        peer = sdpa_per_sequence(inputs, lengths)
        harness.check_agreement("SDPA", torch.cat([each[0].transpose(0, 1) for each in peer()]), ours())
        contenders["SDPA"] = harness.timed(peer)
    return harness.Race(contenders | others, options.rounds)


def run_prompts(options: harness.Options) -> None:
    inputs = random_inputs(sum(PROMPTS), sum(PROMPTS))
    mask = torch.ones(max(PROMPTS), max(PROMPTS)).triu(1).bfloat16()
    slopes = -(2.0 ** -torch.arange(1, HEADS + 1))
    q, k, v = ((each.float() * 32).round().clamp(-127, 127).to(torch.int8) for each in inputs)
    offsets = torch.zeros(HEADS, dtype=torch.int32)
    scales = (torch.full((HEADS,), 32.0**-2), offsets, torch.full((HEADS,), 32.0**-1), offsets)
    variants = {
        "full mask, isTriuMask 0": SelfAttention(*inputs, PROMPTS, MaskType.NORM, mask=mask),
        "compressed ALiBi": SelfAttention(*inputs, PROMPTS, MaskType.ALIBI_COMPRESS, factors=[slopes]),
        "int8": SelfAttention(q, k, v, PROMPTS, MaskType.NORM_COMPRESS, factors=scales),
    }
    harness.check_agreement("int8", variants["int8"](), variants["full mask, isTriuMask 0"](), 5e-2)
    others = {name: harness.timed(call) for name, call in variants.items()}
    others["int8 peak"] = harness.at_peak(causal_flops(PROMPTS), torch.int8)
    race = race_causal(PROMPTS, inputs, others, options)
    print_case(f"causal, lengths {PROMPTS}, compressed mask", race, f"{race.speedup('SDPA')} SDPA per sequence")
    for name in variants:
        limit = "int8 peak" if name == "int8" else "peak"
        print_case(f"the same, {name}", race, f"{race.ratio(name):.2f} of the first row's time", name, limit)


def run_short(options: harness.Options) -> None:
    lengths = torch.randint(16, 129, (256,)).tolist()
    inputs = random_inputs(sum(lengths), sum(lengths))
    padded = {"padded": harness.timed(sdpa_padded(inputs, lengths))} if options.peers else {}
    race = race_causal(lengths, inputs, padded, options)
    comparison = f"{race.speedup('SDPA')} SDPA per sequence, {race.speedup('padded')} padded SDPA"
    print_case("causal, 256 sequences of 16 to 128 tokens", race, comparison)


def run_window(options: harness.Options) -> None:
    window, short, long = 512, 4096, 40960
    contenders = {}
    for tokens in short, long:
        call = SelfAttention(*random_inputs(tokens, tokens), [tokens], MaskType.SLIDING_WINDOW_COMPRESS, window=window)
        contenders[f"peak {tokens}"] = harness.at_peak(causal_flops([tokens], window), torch.bfloat16)
        contenders[str(tokens)] = harness.timed(call)
    race = harness.Race(contenders, options.rounds)
    per_key = race.ratio(str(long), to=str(short)) * causal_flops([short], window) / causal_flops([long], window)
    for tokens, comparison in (short, ""), (long, f"{per_key:.2f} of the time per visible key above"):
        print_case(f"window {window}, S={tokens}", race, comparison, str(tokens), f"peak {tokens}")


def run_decoding(options: harness.Options) -> None:
    batch, keys = 8, 8192
    q, k, v = random_inputs(batch, batch * keys)
    ours = SelfAttention(q, k, v, [[1] * batch, [keys] * batch])
    contenders = {"read": harness.at_read_rate(k, v), "foothill": harness.timed(ours)}
    if options.peers:
        # A group's query heads as the rows of one product, so that the peer too reads each key once.
        rows = q.view(batch, KV_HEADS, -1, SIZE)
        k_heads, v_heads = (each.view(batch, keys, KV_HEADS, SIZE).transpose(1, 2).contiguous() for each in (k, v))
        harness.check_agreement("SDPA", sdpa(rows, k_heads, v_heads).view_as(q), ours())
        contenders["SDPA"] = harness.timed(lambda: sdpa(rows, k_heads, v_heads))
    race = harness.Race(contenders, options.rounds)
    comparison = f"{(k.nbytes + v.nbytes) / race.seconds('foothill') / 1e9:.0f} GB/s; {race.speedup('SDPA')} SDPA"
    print_case(f"one query, {keys} keys, batch {batch} (limit: reading)", race, comparison, limit="read")


def run(options: harness.Options) -> None:
    title = f"ATB self-attention, bf16, {HEADS} query heads on {KV_HEADS} key heads, D={SIZE}."
    harness.print_header(title, "Case", "ms", "Of the limit", "Comparison")
    for part in run_prompts, run_short, run_window, run_decoding:
        if options.case in part.__name__:
            part(options)
