"""foothill.torch, used as a script for torch_npu uses it."""

import pytest
import torch
from reference import assert_lse_near, assert_near, attention, band, normal, tokens_of

import foothill.torch as torch_npu

BLOCK = [128, 128]
BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


def sparse_call(dtype=torch.float16, size=128, grad=False):
    """One packed sequence, with every argument that has a usable default left at it."""
    q, k, v = (normal(200, heads, size, dtype=dtype).requires_grad_(grad) for heads in (2, 1, 1))
    mask = torch.tensor([[[[1, 0], [1, 1]], [[0, 1], [1, 0]]]], dtype=torch.int8)
    return (q, k, v, mask, BLOCK), {"scale_value": 0.1, "actual_seq_lengths": [200], "actual_seq_lengths_kv": [200]}


def exact_sparse(q, k, v, mask, _block):
    out, lse = attention(*(x.transpose(0, 1) for x in (q, k, v)), tokens_of(mask[0], BLOCK, 200, 200), 0.1)
    return out.transpose(0, 1), lse.T[..., None]


def test_block_sparse_attention_and_its_gradient(capfd):
    arguments, keywords = sparse_call(grad=True)
    out, lse = torch_npu.npu_block_sparse_attention(*arguments, **keywords, softmax_lse_flag=1)
    expected, expected_lse = exact_sparse(*arguments)
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)
    for grads in zip(*(torch.autograd.grad(each.sum(), arguments[:3]) for each in (out, expected)), strict=True):
        assert_near(*grads, 1e-3)
    assert "portability" not in capfd.readouterr().err


def backward_call(dtype=torch.float16):
    """The forward results are the reference's."""
    arguments, keywords = sparse_call(dtype)
    out, lse = exact_sparse(*arguments)
    results = out.to(dtype).contiguous(), lse.float().contiguous()
    return (normal(*out.shape, dtype=dtype), *arguments[:3], *results, arguments[3]), keywords


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-3), (torch.bfloat16, 8e-3)])
def test_backward_called_by_hand(dtype, tolerance):
    (d_out, *inputs, out, lse, mask), keywords = backward_call(dtype)
    grads = torch_npu.npu_block_sparse_attention_backward(d_out, *inputs, out, lse, mask, **keywords)
    exact = [x.double().requires_grad_() for x in inputs]
    expected = torch.autograd.grad(exact_sparse(*exact, mask, BLOCK)[0], exact, d_out.double())
    for each in zip(grads, expected, strict=True):
        assert_near(*each, tolerance)


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (0, lambda d_out: d_out[:100], "dout is"),
        (5, torch.Tensor.half, "softmaxLse is"),
        (6, torch.Tensor.float, "block_sparse_mask is torch.float32"),
        (6, lambda mask: mask[:, :1], "blockSparseMask is"),
    ],
)
def test_backward_names_bad_input(place, change, message):
    arguments, keywords = backward_call()
    changed = [change(x) if index == place else x for index, x in enumerate(arguments)]
    with pytest.raises(RuntimeError, match=message):
        torch_npu.npu_block_sparse_attention_backward(*changed, **keywords)


def test_default_scale_is_zero_and_warns():
    arguments, keywords = sparse_call()
    del keywords["scale_value"]
    with pytest.warns(UserWarning, match="scale_value is 0.0") as caught:
        out, _ = torch_npu.npu_block_sparse_attention(*arguments, **keywords)
    assert caught[0].filename == __file__
    assert_near(out[0, 0], arguments[2][:128, 0].double().mean(0))


def test_bfloat16_needs_inner_precise_0():
    arguments, keywords = sparse_call(torch.bfloat16)
    with pytest.raises(RuntimeError, match="innerPrecise is 1"):
        torch_npu.npu_block_sparse_attention(*arguments, **keywords)
    out, _ = torch_npu.npu_block_sparse_attention(*arguments, **keywords, inner_precise=0)
    assert_near(out, exact_sparse(*arguments)[0])


@pytest.mark.parametrize(
    ("inputs", "changes", "message"),
    [
        ({"size": 32}, {}, "head size must be 64 or 128.*FOOTHILL_EXTENSIONS"),
        ({"dtype": torch.float32}, {"inner_precise": 0}, "query is FLOAT"),
        ({}, {"num_key_value_heads": 2}, "numKeyValueHeads is 2"),
        ({}, {"actual_seq_lengths_kv": None}, "give both"),
        ({}, {"actual_seq_lengths": [100, 100], "actual_seq_lengths_kv": [100, 100]}, "blockSparseMask is"),
        ({}, {"kv_input_layout": "BNSD"}, "kvInputLayout is"),
        ({}, {"softmax_lse_flag": 2}, "softmax_lse_flag is 2"),
    ],
)
def test_ascends_refusals_are_kept(inputs, changes, message):
    arguments, keywords = sparse_call(**inputs)
    with pytest.raises(RuntimeError, match=message):
        torch_npu.npu_block_sparse_attention(*arguments, **keywords | changes)


def flash_call(dtype=torch.float16, masked=True):
    """With the causal mask that Ascend's clients build for this dtype."""
    q, k, v = (normal(90, heads, 64, dtype=dtype) for heads in (4, 2, 2))
    call = {"query": q, "key": k, "value": v, "seq_len": torch.tensor([60, 30], dtype=torch.int32)}
    if masked:
        call["mask"] = torch.full((64, 64), -torch.inf if dtype == torch.float16 else 1, dtype=dtype).triu(1)
    return (), call | {"scale_value": 0.1, "num_heads": 4, "num_kv_heads": 2, "out": torch.full_like(q, 99)}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("masked", [True, False])
def test_flash_attention(dtype, masked):
    _, call = flash_call(dtype, masked)
    (torch_npu._npu_flash_attention if masked else torch_npu._npu_flash_attention_unpad)(**call)
    for parts in zip(*(call[name].split([60, 30]) for name in ("out", "query", "key", "value")), strict=True):
        out, q, k, v = (part.transpose(0, 1) for part in parts)
        assert_near(out, attention(q, k, v, band(len(parts[0]), len(parts[0])) if masked else None, 0.1)[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seq_len": torch.tensor([60, 30])}, "seqlen is INT64"),
        ({"seq_len": torch.tensor([60, 90]).int()}, "not running totals"),
        ({"num_kv_heads": 3}, "kvHeadNum is 3"),
        ({"mask": torch.zeros(8, 8).half()}, "does not cover"),
    ],
)
def test_refused_flash_attention_writes_nothing(changes, message):
    _, call = flash_call()
    with pytest.raises(RuntimeError, match=message):
        torch_npu._npu_flash_attention(**call | changes)
    assert (call["out"] == 99).all()


def test_indexing():
    x = torch.randn(2, 3, 4)
    assert torch.equal(torch_npu.npu_indexing(x, [0, 0, 1], [0, 0, 2], [1, 1, 1], 0, 0, 2, 1, 4), x[None, ..., 1])


@pytest.mark.parametrize(
    "call", [torch_npu.npu_indexing, torch_npu.npu_indexing.out, torch.ops.foothill.npu_indexing.out]
)
def test_indexing_into_out(call):
    x = torch.randn(4, 6)
    index, expected = ([0, 5], [4, 0], [2, -2]), x[::2, 1::2].flip(1)
    for out in torch.full((3, 2), 99.0).T, torch.empty(0):
        assert call(x, *index, out=out) is out
        assert torch.equal(out, expected)
    out = torch.full((5,), 99)
    with pytest.raises(RuntimeError, match=r"out is torch\.int64"):
        call(x, *index, out=out)
    assert out.tolist() == [99] * 5
    assert torch.equal(call(x, *index, out=x[:2, :3]), expected)  # it overlaps the input


@pytest.mark.parametrize("backend", BACKENDS)
def test_indexing_into_out_compiles_whole(backend):
    def script(x, out):
        torch_npu.npu_indexing(x, [0], [4], [2], out=out[0])
        return torch_npu.npu_indexing.out(x, [1], [4], [2], out=out[1]) + 1

    x, out = torch.randn(4, 6), torch.full((2, 2, 6), 99.0)
    assert torch.equal(torch.compile(script, fullgraph=True, backend=backend)(x, out), x[1::2] + 1)
    assert torch.equal(out, torch.stack([x[::2], x[1::2]]))


CALLS = {
    "_npu_flash_attention": flash_call,
    "_npu_flash_attention_unpad": lambda: flash_call(masked=False),
    "npu_block_sparse_attention": lambda: sparse_call(grad=True),
    "npu_block_sparse_attention_backward": backward_call,
    "npu_indexing": lambda: ((torch.randn(4, 6, requires_grad=True), [1, 5], [3, 0], [1, -2]), {"end_mask": 2}),
}


@pytest.mark.parametrize("name", CALLS)
def test_opcheck(name):
    torch.library.opcheck(getattr(torch.ops.foothill, name).default, *CALLS[name]())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CALLS)
def test_compiles_whole(name, backend):
    def script(*arguments, **keywords):
        return getattr(torch_npu, name)(*arguments, **keywords), keywords.get("out")

    results = []
    for function in script, torch.compile(script, fullgraph=True, backend=backend):
        torch.manual_seed(0)
        arguments, keywords = CALLS[name]()
        results.append(function(*arguments, **keywords))
    torch.testing.assert_close(*results, rtol=0, atol=0)
