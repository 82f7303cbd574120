"""CUDA tensors through the Python package. `make gpu-check` runs these; they are skipped where there is no GPU."""

from pathlib import Path

import pytest
import torch
from reference import TOLERANCE, assert_lse_near, assert_near, attention, band, normal, tokens_of, torchrun
from torch.nn.attention.flex_attention import create_block_mask

import foothill
import foothill.torch as torch_npu
from foothill import block_sparse_attention, flash_attn, masks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
BLOCK = (128, 128)
GPU = "cuda"


def inputs(dtype=torch.bfloat16, size=128):
    return [normal(2, heads, 300, size, dtype=dtype) for heads in (4, 2, 2)]


def on_gpu(arrays):
    return [array.to(GPU) for array in arrays]


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_beside_cpu_tensors_with_a_mask_from_the_host(dtype):
    qkv, mask = inputs(dtype), (torch.rand(4, 3, 3) < 0.6).numpy()
    expected, expected_lse = attention(*qkv, tokens_of(mask, BLOCK, 300, 300))
    for arrays in on_gpu(qkv), qkv:
        out, lse = block_sparse_attention(*arrays, mask, return_lse=True)
        assert out.device == lse.device == arrays[0].device
        assert_near(out, expected)
        assert_lse_near(lse, expected_lse)


def test_runs_on_the_current_stream():
    qkv = inputs()
    ready, late = on_gpu(qkv), on_gpu(map(torch.zeros_like, qkv))
    block_sparse_attention(*ready)  # loading the module may wait for the whole GPU
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on any other stream, the call would read the zeros
        for to, source in zip(late, ready, strict=True):
            to.copy_(source)
        assert_near(block_sparse_attention(*late), attention(*qkv)[0])


HIDE = torch.arange(300) % 3 == torch.arange(300)[:, None] % 5
FINE = torch.arange(19) % 2 == torch.arange(19)[:, None] % 2
EXTENSIONS = {
    "causal": ({}, {"causal": True}, band(300, 300)),
    "window": ({}, {"window": (40, 3)}, band(300, 300, 40, 3)),
    "hide": ({}, {"hide": HIDE}, ~HIDE),
    "fine blocks": ({}, {"block_mask": FINE, "block_shape": (16, 16)}, tokens_of(FINE, (16, 16), 300, 300)),
    "head size": ({"size": 200}, {}, None),
}


@pytest.mark.parametrize("name", EXTENSIONS)
def test_extension(name):
    shape, options, visible = EXTENSIONS[name]
    qkv = inputs(**shape)
    assert_near(block_sparse_attention(*on_gpu(qkv), **options), attention(*qkv, visible)[0])


def test_a_key_on_the_cpu_is_named():
    q, k, v = on_gpu(inputs())
    with pytest.raises(ValueError, match="k is on the CPU"):
        block_sparse_attention(q, k.cpu(), v)


def assert_as_on_the_cpu(call, tensors, dtype, with_gradients=True):
    """The CPU works in float32, on the same rounded numbers and from the same seed."""

    def results(device, dtype):
        leaves = [x.to(device, dtype, copy=True).requires_grad_(with_gradients) for x in rounded]
        torch.manual_seed(1)
        out = call(*leaves)
        dout = normal(*out.shape, dtype=rounded[0].dtype).to(out)
        return out, *(torch.autograd.grad(out, leaves, dout) if with_gradients else ())

    rounded = [x.to(dtype) for x in tensors]
    found, expected = results(GPU, dtype), results("cpu", torch.float32)
    assert_near(found[0], expected[0])
    for pair in zip(found[1:], expected[1:], strict=True):
        assert_near(*pair, 2 * TOLERANCE[dtype])  # they also carry the rounding of the output


SLOPES = torch.tensor([0.1, 0.05, 0.02, 0.01])
MODIFIERS = {
    "softcap": {"softcap": 2.0},
    "alibi": {"alibi_slopes": SLOPES, "causal": True},
    "dropout": {"dropout_p": 0.3},
    "key counts": {"kv_block_counts": torch.tensor([100, 128, 7])},
    "lengths": {"q_lengths": [300, 131], "kv_lengths": [77, 300]},
    "all at once": {"softcap": 9.0, "alibi_slopes": SLOPES, "dropout_p": 0.1, "window": (90, 9), "hide": HIDE},
}


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", MODIFIERS)
def test_modifier(name, dtype):
    assert_as_on_the_cpu(lambda *qkv: block_sparse_attention(*qkv, **MODIFIERS[name]), inputs(torch.float32), dtype)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("size", [64, 128, 256])
def test_bias_and_sinks(size, dtype):
    def call(q, k, v, bias, sinks):
        return block_sparse_attention(q, k, v, bias=bias, sinks=sinks)

    assert_as_on_the_cpu(call, [*inputs(torch.float32, size), torch.randn(4, 300, 300), torch.randn(4) + 5], dtype)


@pytest.mark.parametrize("scale", [0.0, 0.07])
def test_a_scale_on_the_gpu(scale):
    def call(q, k, v, scale):
        return block_sparse_attention(q, k, v, scale=scale)

    qkv = inputs(torch.float32)
    leaves = [x.requires_grad_() for x in (*on_gpu(qkv), torch.tensor([scale], device=GPU))]
    exact = [x.detach().cpu().requires_grad_() for x in leaves]
    found, expected = (torch.autograd.grad(call(*each).square().sum(), each) for each in (leaves, exact))
    torch.testing.assert_close(found, expected, check_device=False, rtol=1e-3, atol=1e-4)


def test_lengths_on_the_gpu():
    def call(q, k, v):
        lengths = torch.tensor([[300, 131], [77, 300]], device=q.device)
        return block_sparse_attention(q, k, v, q_lengths=lengths[0], kv_lengths=lengths[1])

    assert_as_on_the_cpu(call, inputs(), torch.bfloat16)


def sdpa(q, k, v):
    return foothill.scaled_dot_product_attention(q, k, v, ~HIDE.to(q.device), dropout_p=0.2, enable_gqa=True)


def flash(q, k, v):
    return flash_attn.flash_attn_func(*(x.transpose(1, 2) for x in (q, k, v)), window_size=(50, 0), softcap=5.0)


def flash_varlen(q, k, v):
    bounds = torch.tensor([0, 170, 171, 600], dtype=torch.int32, device=q.device)
    packed = (x.transpose(1, 2).flatten(0, 1) for x in (q, k, v))
    return flash_attn.flash_attn_varlen_func(*packed, bounds, bounds, 429, 429, causal=True)


def flex(q, k, v):
    mask = create_block_mask(lambda _b, _h, i, j: (j <= i) & (j // 200 == i // 200), None, None, 300, 300, q.device)
    return block_sparse_attention(q, k, v, mask)


@pytest.mark.parametrize("call", [sdpa, flash, flash_varlen, flex])
def test_drop_in(call):
    assert_as_on_the_cpu(call, inputs(), torch.bfloat16)


@pytest.mark.parametrize(
    ("page", "size", "dtype"), [(1, 64, torch.float32), (16, 128, torch.bfloat16), (50, 256, torch.float16)]
)
def test_paged_decoding(page, size, dtype):
    table, lengths = torch.randperm(3 * 2400 // page).view(3, -1).int(), torch.tensor([2399, 0, 700]).int()

    def step(q, k_cache, v_cache, k, v):
        where = {"cache_seqlens": lengths.to(q.device), "block_table": table.to(q.device)}
        return flash_attn.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, **where)

    tensors = torch.randn(3, 1, 8, size), *torch.randn(2, table.numel(), page, 2, size), *torch.randn(2, 3, 1, 2, size)
    assert_as_on_the_cpu(step, tensors, dtype, with_gradients=False)


def test_a_bad_page_id_raises_at_the_next_call_and_only_once():
    qkv = inputs()
    arrays = on_gpu(qkv)
    block_sparse_attention(*arrays, block_table=torch.tensor([[0], [2]]).int(), kv_lengths=[9, 9])
    torch.cuda.synchronize()
    with pytest.raises(RuntimeError, match=r"an earlier launch on this GPU failed: .*\[1,0\] is 2"):
        block_sparse_attention(*arrays)
    assert_near(block_sparse_attention(*arrays), attention(*qkv)[0])


@pytest.mark.parametrize("size", [64, 128, 256])
def test_gradients_are_the_cpus_and_repeat_bit_for_bit(size):
    qkv, mask, dout = inputs(size=size), torch.rand(4, 3, 3) < 0.6, normal(2, 4, 300, size, dtype=torch.bfloat16)

    def grads(arrays):
        leaves = [array.detach().requires_grad_() for array in arrays]
        out = block_sparse_attention(*leaves, mask, causal=True)
        return torch.autograd.grad(out, leaves, dout.to(out))

    exact = grads([array.float() for array in qkv])
    for first, second, expected in zip(grads(on_gpu(qkv)), grads(on_gpu(qkv)), exact, strict=True):
        assert torch.equal(first, second)
        assert (first.float().cpu() - expected).norm() < 4e-3 * expected.norm()


def test_masks_are_chosen_on_the_gpu():
    q, k, _ = inputs(torch.float32)
    mask = masks.top_k(q.cuda(), k.cuda(), 2, causal=True)
    assert mask.is_cuda
    assert torch.equal(mask.cpu(), masks.top_k(q, k, 2, causal=True))


def test_self_attention_and_ascends_flash_call():
    q, k, v = (x[0].transpose(0, 1).contiguous() for x in inputs())
    options = {"lengths": [100, 200], "causal": True, "alibi_slopes": torch.tensor([0.5, 0.25, 0.125, 0.0625])}
    expected = foothill.self_attention(q.float(), k.float(), v.float(), **options)
    assert_near(foothill.self_attention(*on_gpu((q, k, v)), **options), expected)

    out = torch.full_like(q, torch.nan, device="cuda")
    torch_npu._npu_flash_attention_unpad(*on_gpu((q, k, v)), torch.tensor([100, 200]).int(), 0.1, 4, 2, out)
    assert_near(out, foothill.self_attention(q.float(), k.float(), v.float(), [100, 200], scale=0.1))


def test_slice_compiled():
    x = torch.randn(40, 50, device="cuda")
    sliced = torch.compile(torch_npu.npu_indexing, fullgraph=True, backend="aot_eager")
    assert torch.equal(sliced(x.T, [3, 0], [20, 0], [2, -1], 2, 2), x.T[3:20:2].flip(1))


def test_expert_layer_on_four_processes():
    torchrun(4, Path(__file__).with_name("expert_rank.py"), "cuda")
