import pytest
import torch
from reference import assert_near, attention, band, normal, tokens_of
from torch.utils.checkpoint import checkpoint

from foothill import block_sparse_attention

BLOCK = (32, 48)
GRAD_TOLERANCE = {torch.bfloat16: 6e-3, torch.float16: 8e-4, torch.float32: 5e-6}


def leaves(dtype=torch.float32):
    shapes = (2, 4, 100, 64), (2, 2, 140, 64), (2, 2, 140, 64)
    return [normal(*shape, dtype=dtype).requires_grad_() for shape in shapes]


def assert_same_grads(loss, exact_loss, inputs):
    """`exact_loss` is given float64 copies."""
    doubles = [x.detach().double().requires_grad_() for x in inputs]
    expected = torch.autograd.grad(exact_loss(*doubles), doubles)
    for grad, exact in zip(torch.autograd.grad(loss(*inputs), inputs), expected, strict=True):
        assert_near(grad, exact, GRAD_TOLERANCE[grad.dtype])


@pytest.mark.parametrize("dtype", list(GRAD_TOLERANCE))
@pytest.mark.parametrize("kind", ["blocks", "causal", "window", "hide"])
def test_gradients_match_float64(dtype, kind):
    mask, hide = torch.rand(4, 4, 3) < 0.6, torch.rand(2, 1, 100, 140) < 0.3
    mask[0, 1] = False
    options, visible = {
        "blocks": ({}, True),
        "causal": ({"causal": True}, band(100, 140)),
        "window": ({"window": (30, 5)}, band(100, 140, 30, 5)),
        "hide": ({"hide": hide, "causal": True}, ~hide & band(100, 140)),
    }[kind]
    weights = normal(2, 4, 100, 64, dtype=dtype)
    assert_same_grads(
        lambda *qkv: (block_sparse_attention(*qkv, mask, block_shape=BLOCK, **options) * weights).sum(),
        lambda *qkv: (attention(*qkv, tokens_of(mask, BLOCK, 100, 140) & visible)[0] * weights).sum(),
        leaves(dtype),
    )


def test_gradient_flows_through_the_lse():
    weights = torch.randn(2, 4, 100)

    def loss(out, lse):
        return out.square().sum() + (lse * weights).sum()

    assert_same_grads(
        lambda *qkv: loss(*block_sparse_attention(*qkv, causal=True, return_lse=True)),
        lambda *qkv: loss(*attention(*qkv, band(100, 140))),
        leaves(),
    )


@pytest.mark.parametrize("value", [0.2, -0.1, 0.0])
def test_gradient_of_a_learned_scale(value):
    weights, (q, k, v) = torch.randn(2, 4, 100), leaves()

    def loss(out, lse):
        return out.square().sum() + (lse * weights).sum()

    assert_same_grads(
        lambda scale, v: loss(*block_sparse_attention(q, k, v, scale=scale, causal=True, return_lse=True)),
        lambda scale, v: loss(*attention(q, k, v, band(100, 140), scale)),
        [torch.tensor([value], requires_grad=True), v],
    )


def test_a_small_scale_keeps_its_gradient_in_float16():
    q, k, v, dout = (torch.randn(1, 2, 64, 32).half() for _ in range(4))
    scale, dout = torch.tensor(1e-4, requires_grad=True), dout * 1e-4
    (grad,) = torch.autograd.grad(block_sparse_attention(q, k, v, scale=scale), scale, dout)
    (expected,) = torch.autograd.grad(attention(q, k, v, scale=scale)[0], scale, dout.double())
    torch.testing.assert_close(grad, expected, rtol=2e-3, atol=0)


@pytest.mark.parametrize(("name", "side"), [("block_mask", 2), ("hide", 32)])
def test_a_numpy_mask_may_be_refilled_before_the_backward_pass(name, side):
    x, mask = torch.randn(1, 1, 32, 8, requires_grad=True), torch.eye(side).bool().numpy()
    losses = [block_sparse_attention(x, x, x, block_shape=(16, 16), **{name: mask}).square().sum() for _ in range(2)]
    (before,) = torch.autograd.grad(losses[0], x)
    mask[:] = ~mask
    assert torch.equal(torch.autograd.grad(losses[1], x)[0], before)


def test_nan_in_padding_does_not_reach_the_scale():
    x, scale = torch.randn(1, 2, 40, 32), torch.tensor(0.2, requires_grad=True)
    padded = torch.nn.functional.pad(x, (0, 0, 0, 9), value=torch.nan)
    assert_same_grads(
        lambda scale: block_sparse_attention(padded, padded, padded, scale=scale, q_lengths=[40]).square().sum(),
        lambda scale: attention(x, x, x, scale=scale)[0].square().sum(),
        [scale],
    )


def test_packed_sequences_from_one_projection_under_checkpointing():
    lengths = [50, 0, 77]

    def packed(qkv):
        return block_sparse_attention(*qkv.unbind(1), layout="TND", q_lengths=lengths, causal=True)

    def exact(qkv):
        return sum(
            attention(*part.permute(1, 2, 0, 3), band(len(part), len(part)))[0].sum() for part in qkv.split(lengths)
        )

    inputs = [torch.randn(127, 3, 2, 32, requires_grad=True)]
    assert_same_grads(lambda qkv: checkpoint(packed, qkv, use_reentrant=False).sum(), exact, inputs)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiles_whole_with_any_length(backend):
    @torch.compile(fullgraph=True, dynamic=True, backend=backend)
    def loss(q, k, v, mask):
        return block_sparse_attention(2 * q, k, v, mask, block_shape=BLOCK, causal=True).square().sum()

    for queries in 100, 70:
        mask = torch.rand((queries + 31) // 32, 3) < 0.7
        visible = tokens_of(mask, BLOCK, queries, 140) & band(queries, 140)
        assert_same_grads(
            lambda q, k, v, queries=queries, mask=mask: loss(q[:, :, :queries].contiguous(), k, v, mask),
            lambda q, k, v, queries=queries, visible=visible: (
                attention(2 * q[:, :, :queries], k, v, visible)[0].square().sum()
            ),
            leaves(),
        )


def test_what_has_no_gradient_says_so():
    q, k, v = leaves()
    paged = block_sparse_attention(q, k, v, block_table=torch.tensor([[0], [1]]).int(), kv_lengths=[9, 9])
    with pytest.raises(NotImplementedError, match="block_table"):
        paged.sum().backward()
    (dq,) = torch.autograd.grad(block_sparse_attention(q, k, v).square().sum(), q, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        dq.sum().backward()
