"""What changes scores and weights: a bias, a soft cap, ALiBi, sinks and dropout, and the counts of valid keys."""

import itertools

import numpy as np
import pytest
import torch
from reference import assert_lse_near, assert_near, assert_same_gradients, attention, band, tokens_of

import foothill
from foothill import block_sparse_attention


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def operands(value_size=24):
    return leaves((2, 4, 70, 16), (2, 2, 90, 16), (2, 2, 90, value_size))


@pytest.mark.parametrize("shape", [*itertools.product([1, 2], [1, 4], [1, 70], [1, 90]), (70, 90), (90,), ()])
def test_a_bias_and_a_mask_broadcast_on_any_axis(shape):
    (q, k, v), (bias,) = operands(), leaves(shape)
    hide = torch.rand(shape) < 0.3 if len(shape) and shape[-1] > 1 else torch.zeros(shape, dtype=torch.bool)
    sinks = torch.zeros(4)  # without which a bias that is the same for all keys would have no gradient
    out = block_sparse_attention(q, k, v, bias=bias, hide=hide, sinks=sinks)
    expected = attention(q, k, v, ~hide, bias=bias, sinks=sinks)[0]
    assert_near(out, expected)
    assert_same_gradients(out, expected, (q, k, v, bias), 1e-4)


def test_a_float_mask_is_added():
    (q, k, v), (first, second) = operands(), leaves((70, 90), (2, 1, 1, 90))
    out, expected = block_sparse_attention(q, k, v, hide=first, bias=second), attention(q, k, v, bias=first + second)[0]
    assert_near(out, expected)
    assert_same_gradients(out, expected, (first, second))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("layout", ["BNSD", "BSND"])
def test_all_together(layout, compiled):
    (q, k, v), (bias, sinks, scale) = operands(), leaves((4, 70, 90), (4,), ())
    slopes, blocks, counts = (
        torch.rand(2, 4) / 8,
        torch.rand(2, 1, 5, 3) < 0.8,
        torch.tensor([[32, 5, 20], [0, 32, 99]]),
    )
    options = {"window": (50, 9), "softcap": 3.0, "alibi_slopes": slopes, "kv_block_counts": counts, "return_lse": True}

    def ours(q, k, v, bias, sinks, scale):
        qkv = (x.transpose(1, layout.index("N")) for x in (q, k, v))
        results = block_sparse_attention(
            *qkv, blocks, block_shape=(16, 32), layout=layout, bias=bias, sinks=sinks, scale=scale / 4, **options
        )
        return [x.transpose(1, layout.index("N")) for x in results]

    torch.compiler.reset()
    inputs = q, k, v, bias, sinks, scale
    out, lse = (torch.compile(ours, fullgraph=True, backend="aot_eager") if compiled else ours)(*inputs)
    counted = torch.arange(90) % 32 < counts.repeat_interleave(32, 1)[:, None, None, :90]
    visible = tokens_of(blocks, (16, 32), 70, 90) & band(70, 90, 50, 9) & counted
    alibi = -slopes[..., None, None] * (torch.arange(20, 90)[:, None] - torch.arange(90)).abs()
    expected, expected_lse = attention(q, k, v, visible, scale / 4, bias + alibi, 3.0, sinks)
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)
    assert_same_gradients(out + lse[..., None], expected + expected_lse[..., None], inputs)


def test_counts_of_valid_keys_need_no_block_mask():
    q, k, v = (x.detach().numpy().copy() for x in operands())
    visible = torch.arange(90) % 32 < torch.tensor([7, 32, 1]).repeat_interleave(32)[:90]
    expected = attention(q, k, v, visible)[0]
    k[:, :, ~visible.numpy()] = v[:, :, ~visible.numpy()] = np.nan
    assert_near(block_sparse_attention(q, k, v, block_shape=(32, 32), kv_block_counts=[7, 32, 1]), expected)


@pytest.mark.parametrize("sizes", [(576, 512), (40, 300)])
def test_packed_sequences_train_with_any_head_sizes(sizes):
    q, k, v, bias = leaves((50, 2, sizes[0]), (50, 1, sizes[0]), (50, 1, sizes[1]), (2, 1, 30, 30))
    out = foothill.self_attention(q, k, v, [20, 30], causal=True, bias=bias)
    parts = [
        attention(*(x[rows].transpose(0, 1) for x in (q, k, v)), band(n, n), bias=bias[index, :, :n, :n])[0]
        for index, (rows, n) in enumerate([(slice(20), 20), (slice(20, 50), 30)])
    ]
    expected = torch.cat(parts, 1).transpose(0, 1)
    assert_near(out, expected)
    assert_same_gradients(out, expected, (q, k, v, bias))


def dropout_factors(seed, share, shape=(2, 4, 70, 90)):
    """Equal scores and one-hot values make the output show each weight's factor."""
    torch.manual_seed(seed)
    q, k, v = torch.zeros(*shape[:3], 1), torch.zeros(*shape[:2], shape[3], 1), torch.eye(shape[3])
    return block_sparse_attention(q, k, v.expand(*shape[:2], -1, -1), dropout_p=share) * shape[3]


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_is_unbiased_and_uncorrelated(share):
    factors = torch.stack([dropout_factors(seed, share, (2, 2, 256, 256)) for seed in (0, 1)])
    kept = factors != 0
    torch.testing.assert_close(factors, kept / (1 - share))
    noise = (kept.double() - (1 - share)) / (share * (1 - share)) ** 0.5
    shifts = [(1, axis) for axis in range(5)] + [(2, 4), (2, 3), (16, 4), ((1, 1), (3, 4))]
    for products in noise, *(noise * noise.roll(*shift) for shift in shifts):
        assert products.mean().abs() < 5 * (2 / noise.numel()) ** 0.5


def test_dropout_follows_the_seed_in_both_passes_with_any_threads():
    (q, k, v), factors, threads = operands(), dropout_factors(7, 0.3), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        torch.manual_seed(7)
        out = block_sparse_attention(q, k, v, causal=True, dropout_p=0.3)
    finally:
        torch.set_num_threads(threads)
    expected = attention(q, k, v, band(70, 90), factors=factors)[0]
    assert_near(out, expected)
    assert_same_gradients(out, expected, (q, k, v))
    assert not block_sparse_attention(q, k, v, dropout_p=1).any()


def test_each_compiled_call_drops_other_weights():
    torch.compiler.reset()
    compiled = torch.compile(
        lambda *qkv: block_sparse_attention(*qkv, dropout_p=0.5), fullgraph=True, backend="aot_eager"
    )
    q, k, v = operands()
    first = compiled(q, k, v)
    assert not torch.equal(first, compiled(q, k, v))
    # The output is linear in v, so this holds only if the backward pass dropped the same weights.
    torch.testing.assert_close((torch.autograd.grad(first.sum(), v)[0] * v).sum(), first.sum(), rtol=1e-4, atol=1e-3)


def test_autocast_settles_mixed_dtypes_and_leaves_equal_ones():
    q, k, v = operands()
    with torch.autocast("cpu"):
        assert block_sparse_attention(q, k, v).dtype == torch.float32
        assert_near(block_sparse_attention(q, k, v.bfloat16()), attention(*(x.bfloat16() for x in (q, k, v)))[0])


def test_one_graph_serves_any_number_of_packed_sequences():
    torch.compiler.reset()
    graphs, x = [], torch.randn(200, 2, 8)
    compiled = torch.compile(
        lambda x, lengths: foothill.self_attention(x, x, x, lengths),
        fullgraph=True,
        backend=lambda graph, _: graphs.append(graph) or graph,
    )
    for count in range(1, 13):
        lengths = [10] * count + [200 - 10 * count]
        assert torch.equal(compiled(x, lengths), foothill.self_attention(x, x, x, lengths))
    assert len(graphs) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bias": torch.zeros(70, 89)}, r"bias is \[70,89\]"),
        ({"bias": torch.zeros(3, 70, 90)}, r"bias is \[3,70,90\]"),
        ({"bias": torch.zeros(70, 90).double()}, "bias is float64, expected one of float32, float16, bfloat16"),
        ({"hide": torch.zeros(70, 90).long()}, "hide is int64"),
        ({"sinks": torch.zeros(2)}, r"sinks is \[2\], expected \[4\]"),
        ({"alibi_slopes": torch.zeros(3, 4)}, r"alibi_slopes is \[3,4\]"),
        ({"alibi_slopes": torch.zeros(4, requires_grad=True)}, "alibi_slopes has no gradient"),
        ({"softcap": -1}, "softcap is -1"),
        ({"softcap": torch.inf}, "softcap is inf"),
        ({"dropout_p": 1.5}, "dropout_p is 1.5"),
        ({"dropout_p": torch.nan}, "dropout_p is nan"),
        ({"kv_block_counts": [1, 2]}, r"kv_block_counts is \[2\]"),
        ({"kv_block_counts": [1.5]}, "kv_block_counts has dtype"),
        ({"q_lengths": [70, 71], "kv_lengths": [1, 1]}, r"q_lengths\[1\] is 71, expected 0 to 70: q has"),
    ],
)
def test_errors_speak_python(options, message):
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
        block_sparse_attention(*operands(), **options)
