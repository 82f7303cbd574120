"""Calls on CUDA tensors never wait for the GPU, and CUDA graphs capture them. Skipped where there is no GPU."""

import pytest
import torch
from reference import assert_near

import foothill
from foothill import block_sparse_attention, flash_attn, masks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
GPU = "cuda"


def drawn(*shape):
    return torch.randn(shape, dtype=torch.bfloat16, device=GPU)


def int32(numbers):
    return torch.as_tensor(numbers).to(GPU, torch.int32)


def qkv():
    return [drawn(2, heads, 300, 128) for heads in (4, 2, 2)]


# Each case is a function, and a way to draw its arguments.
def prefill():
    def call(q, k, v, mask, lengths, scale):
        return block_sparse_attention(q, k, v, mask, q_lengths=lengths, causal=True, scale=scale)

    def draw():
        mask, scale = torch.rand(4, 3, 3, device=GPU) < 0.7, torch.rand((), device=GPU) / 8
        return [*qkv(), mask, int32(torch.randint(150, 301, (2,))), scale]

    return call, draw


def chosen_mask():
    return lambda q, k, v: block_sparse_attention(q, k, v, masks.top_k(q, k, 2, causal=True), causal=True), qkv


def paged_decoding():
    def call(q, k_cache, v_cache, k, v, lengths, table):
        return flash_attn.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, cache_seqlens=lengths, block_table=table)

    def draw():
        tensors = drawn(2, 1, 4, 128), *drawn(2, 80, 16, 2, 128), *drawn(2, 2, 1, 2, 128)
        return [*(x.clone() for x in tensors), int32(torch.randint(640, (2,))), int32(torch.randperm(80).view(2, 40))]

    return call, draw


def packed():
    def call(q, k, v, bounds):
        return flash_attn.flash_attn_varlen_func(q, k, v, bounds, bounds, 300, 300, causal=True)

    return call, lambda: [*(drawn(300, 2, 64) for _ in range(3)), int32([0, int(torch.randint(300, ())), 300])]


def sliced():
    return lambda x: foothill.strided_slice(x, [3, 40], [20, 0], [2, -1]), lambda: [drawn(40, 50)]


CASES = [prefill, chosen_mask, paged_decoding, packed, sliced]


def with_gradients(call):
    def step(*arguments):
        leaves = [x.detach().requires_grad_() for x in arguments[:3]]
        out = call(*leaves, *arguments[3:])
        return torch.cat([x.flatten() for x in (out.detach(), *torch.autograd.grad(out, leaves, out.detach()))])

    return step


def training():
    call, draw = prefill()
    return with_gradients(call), draw


def captured(call, arguments):
    """A function that replays the call, and returns its result."""
    graph = torch.cuda.CUDAGraph()
    call(*arguments)
    with torch.cuda.graph(graph):
        result = call(*arguments)

    def replay():
        graph.replay()
        return result.clone()

    return replay


def from_the_host():
    mask = masks.causal(300)
    options = {"q_lengths": [200, 300], "alibi_slopes": [0.5, 0.25, 0.125, 0.0625], "dropout_p": 0.1}
    return with_gradients(lambda q, k, v: block_sparse_attention(q, k, v, mask, **options)), qkv


@pytest.mark.parametrize("case", [*CASES, training, from_the_host])
def test_nothing_waits_for_the_gpu(case):
    call, draw = case()
    arguments = draw()
    call(*arguments)  # loading a kernel may wait
    torch.cuda.synchronize()
    torch.cuda._sleep(1_000_000_000)
    slept = torch.cuda.current_stream().record_event()
    torch.cuda.set_sync_debug_mode("error")
    try:
        call(*arguments)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not slept.query()  # the debug mode knows only of PyTorch's own waits


@pytest.mark.parametrize("case", [*CASES, training])
def test_a_replay_sees_new_contents(case):
    call, draw = case()
    fixed = draw()
    replay = captured(call, fixed)
    for _ in range(3):
        arguments = draw()
        for to, source in zip(fixed, arguments, strict=True):
            to.copy_(source)
        assert torch.equal(replay(), call(*arguments))


def test_each_replay_drops_other_weights():
    q, ones = drawn(1, 2, 256, 64) * 0, drawn(1, 2, 256, 64).fill_(1)
    replay = captured(lambda: block_sparse_attention(q, q, ones, dropout_p=0.5), [])
    first, second = replay(), replay()
    assert not torch.equal(first, second)
    assert [float(each.float().mean()) for each in (first, second)] == pytest.approx([1, 1], abs=0.02)


def test_a_capture_refuses_a_mask_on_the_host():
    arguments = qkv()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        block_sparse_attention(*arguments)
        with pytest.raises(ValueError, match="is on the host"):
            block_sparse_attention(*arguments, masks.causal(300))


@pytest.mark.parametrize("case", [prefill, packed, paged_decoding])
def test_reduce_overhead(case):
    call, draw = case()
    fixed = draw()
    torch._dynamo.utils.counters.clear()
    compiled = torch.compile(call, mode="reduce-overhead", fullgraph=True)
    if case is paged_decoding:
        for cache in fixed[1:3]:  # a graph may write only to inputs that stay in place
            torch._dynamo.mark_static_address(cache)
    else:
        call, compiled = with_gradients(call), with_gradients(compiled)
    for _ in range(4):  # a warm-up, the capture and two replays
        arguments = draw()
        for to, source in zip(fixed, arguments, strict=True):
            to.copy_(source)
        torch.compiler.cudagraph_mark_step_begin()
        assert_near(compiled(*fixed), call(*arguments).cpu())
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == 0
