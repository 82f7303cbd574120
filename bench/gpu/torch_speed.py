"""The parts of the GPU benchmark that go through the Python package: training, decoding and a tiny call."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa

from bench import harness
from bench.gpu import speed
from bench.gpu.speed import Row, Sizes, attention_row, queued
from bench.suites import block_sparse
from bench.suites.block_sparse import BLOCK, Peer
from foothill import block_sparse_attention

QUERY_HEADS, KEY_HEADS, SIZE, PAGE = 32, 8, 128, 16  # of decoding
BACKENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}
Gradients = Callable[[], tuple[Tensor, ...]]


def race_gradients(passes: dict[str, Gradients], sizes: Sizes) -> harness.Race:
    ours = passes["foothill"]()
    for name in passes.keys() - {"foothill"}:
        for theirs, expected in zip(passes[name](), ours, strict=True):
            harness.check_agreement(name, theirs, expected)
    return harness.Race({name: queued(each, sizes) for name, each in passes.items()}, sizes.rounds)


@torch.enable_grad()
def backward(sizes: Sizes) -> Iterator[Row]:
    q, k, v, dout = speed.attention_inputs(sizes)
    leaves = [x.requires_grad_() for x in (q, k, v)]
    outputs = {"foothill": block_sparse_attention(q, k, v)}
    outputs |= {name: peer() for name, peer in speed.sdpa_peers(q, k, v).items()}
    grads = functools.partial(torch.autograd.grad, inputs=leaves, grad_outputs=dout, retain_graph=True)
    race = race_gradients({name: functools.partial(grads, out) for name, out in outputs.items()}, sizes)
    five_products = 10 * q.numel() * sizes.tokens
    rates = ", ".join(f"{name} {five_products / race.seconds(name) / 1e12:.0f}" for name in outputs)
    yield attention_row(f"backward, dense, bf16, D=128, S={sizes.tokens}", f"TFLOP/s: {rates}", "450 TFLOP/s")


@torch.enable_grad()
def sparse_training(sizes: Sizes) -> Iterator[Row]:
    q, k, v, dout = speed.attention_inputs(sizes)
    leaves = [x.requires_grad_() for x in (q, k, v)]
    mask = speed.mask_of(sizes, 0.1)
    if q.is_cuda:
        name, peer = "FlexAttention", block_sparse.flex_peer(q, k, v, mask)
    else:  # where FlexAttention has no backward pass
        visible = mask.bool().repeat_interleave(BLOCK, 2).repeat_interleave(BLOCK, 3)
        name, peer = "SDPA", functools.partial(sdpa, q, k, v, visible)
    passes: dict[str, Gradients] = {
        "foothill": lambda: torch.autograd.grad(block_sparse_attention(q, k, v, mask), leaves, dout),
        name: lambda: torch.autograd.grad(peer(), leaves, dout),
    }
    race = race_gradients(passes, sizes)
    case = f"forward and backward, bf16, D=128, {int(mask.sum()) / mask.numel():.0%} of blocks"
    yield attention_row(case, f"{race.milliseconds()} ms, {race.speedup(name)} {name}", "1.4x")


def replayed(step: Callable[[], object], sizes: Sizes) -> harness.Contender:
    """From a CUDA graph, as a server decodes. Otherwise the host would set the pace of a short step."""
    if torch.get_default_device().type != "cuda":
        return queued(step, sizes)
    graph, steps = torch.cuda.CUDAGraph(), 10
    with torch.cuda.graph(graph):
        for _ in range(steps):
            step()
    replays = queued(graph.replay, sizes)
    return lambda: replays() / steps


def decoding_inputs(sequences: int, keys: int) -> list[Tensor]:
    shapes = (QUERY_HEADS, 1), (KEY_HEADS, keys), (KEY_HEADS, keys)
    return [torch.randn(sequences, *shape, SIZE, dtype=torch.bfloat16) for shape in shapes]


def decoding_peers(q: Tensor, k: Tensor, v: Tensor) -> dict[str, Peer]:
    """Each of SDPA's backends that takes the step, as it is or with a group's heads as the queries of one."""

    def step(backend: SDPBackend, queries: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return sdpa(queries, k, v, enable_gqa=queries is q).reshape(q.shape)

    peers: dict[str, Peer] = {}
    for name, backend in BACKENDS.items():
        for form, queries in ("", q), (" by groups", q.view(len(q), KEY_HEADS, -1, SIZE)):
            with contextlib.suppress(RuntimeError):
                step(backend, queries)
                peers[name + form] = functools.partial(step, backend, queries)
    return peers


def batch_decoding(sizes: Sizes) -> Iterator[Row]:
    sequences, keys = sizes.decoded_sequences, sizes.tokens // 4
    q, k, v = decoding_inputs(sequences, keys)
    order = torch.randperm(sequences * keys // PAGE)
    pools = [x.unflatten(2, (-1, PAGE)).transpose(1, 2).flatten(0, 1)[order] for x in (k, v)]
    table, lengths = order.argsort().int().view(sequences, -1), torch.full((sequences,), keys, dtype=torch.int32)
    steps: dict[str, Peer] = {
        "contiguous": lambda: block_sparse_attention(q, k, v),
        f"in pages of {PAGE}": lambda: block_sparse_attention(q, *pools, block_table=table, kv_lengths=lengths),
    }
    expected, spare = sdpa(q.view(sequences, KEY_HEADS, -1, SIZE), k, v).reshape(q.shape), torch.empty_like(k)
    copy = replayed(lambda: spare.copy_(k), sizes)  # its reads and writes are as many bytes as a step reads
    for name, step in steps.items():
        harness.check_agreement("SDPA", expected, step())
        race = harness.Race({"foothill": replayed(step, sizes), "copy": copy}, sizes.rounds)
        result = f"{2 * k.nbytes / race.seconds('foothill') / 1e9:.0f} GB/s, {race.ratio('copy'):.0%} of a device copy"
        yield f"decoding {sequences} sequences of {keys} keys, {name}", result, "85%"


def long_decoding(sizes: Sizes) -> Iterator[Row]:
    q, k, v = decoding_inputs(1, 2 * sizes.tokens)
    out, peers = block_sparse_attention(q, k, v), decoding_peers(q, k, v)
    contenders = {"foothill": replayed(lambda: block_sparse_attention(q, k, v), sizes)}
    for name, peer in peers.items():
        harness.check_agreement(name, peer(), out)
        contenders[name] = replayed(peer, sizes)
    race = harness.Race(contenders, sizes.rounds)
    best = min(peers, key=race.seconds)
    result = f"{2 * k.nbytes / race.seconds('foothill') / 1e9:.0f} GB/s, {race.speedup(best)} SDPA's best ({best})"
    yield f"decoding one sequence of {k.shape[2]} keys", result, "1x"


def tiny_call(sizes: Sizes) -> Iterator[Row]:
    q, k, v = (torch.randn(1, 1, 16, SIZE, dtype=torch.bfloat16) for _ in range(3))
    torch.set_default_device(None)  # which is a function mode, and would slow every call
    harness.check_agreement("SDPA", sdpa(q, k, v), block_sparse_attention(q, k, v))
    many = dataclasses.replace(sizes, repeats=100 * sizes.repeats)
    calls = {"foothill": lambda: block_sparse_attention(q, k, v), "SDPA": lambda: sdpa(q, k, v)}
    race = harness.Race({name: queued(call, many) for name, call in calls.items()}, sizes.rounds)
    result = f"{race.seconds('foothill') * 1e6:.1f} us, {1 / race.ratio('SDPA'):.2f} times SDPA's time"
    yield "a tiny call from Python", result, "at most 2"


PARTS = {part.__name__: part for part in (backward, sparse_training, batch_decoding, long_decoding, tiny_call)}

if __name__ == "__main__":
    speed.main("bench.gpu.torch_speed", PARTS)
