"""CUDA tensors through the Python package. `make gpu-check` runs these; they are skipped where there is no GPU."""

from pathlib import Path

import pytest
import torch
from reference import assert_lse_near, assert_near, attention, band, normal, tokens_of, torchrun

import foothill
import foothill.torch as torch_npu
from foothill import block_sparse_attention, masks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
BLOCK = (128, 128)


def inputs(dtype=torch.bfloat16, size=128):
    return [normal(2, heads, 300, size, dtype=dtype) for heads in (4, 2, 2)]


def on_gpu(arrays):
    return [array.cuda() for array in arrays]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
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
    with pytest.raises(ValueError, match="key is on the CPU"):
        block_sparse_attention(q, k.cpu(), v)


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
