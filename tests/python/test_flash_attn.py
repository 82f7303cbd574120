import itertools

import pytest
import torch
from reference import assert_lse_near, assert_near, assert_same_gradients, attention, band, tokens_of

from foothill.flash_attn import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

OPTIONS = [
    {},
    {"causal": True, "softmax_scale": 0.4},
    {"window_size": (5, -1), "softcap": 2.0},
    {"window_size": (9, 3), "causal": True},
    {"alibi_slopes": torch.tensor([0.3, 0.1, 0.02, 0.0])},
]


def one_sequence(
    q, k, v, visible=True, causal=False, window_size=(-1, -1), softmax_scale=None, softcap=0, alibi_slopes=None
):
    """By flash-attn's documentation, for [tokens, heads, features]."""
    before, after = (2**40 if side < 0 else side for side in window_size)
    distance = torch.arange(len(k)) - torch.arange(len(k) - len(q), len(k))[:, None]
    bias = 0 if alibi_slopes is None else -alibi_slopes[:, None, None] * distance.abs()
    visible = band(len(q), len(k), before, 0 if causal else after) & visible
    out, lse = attention(*(x.transpose(0, 1) for x in (q, k, v)), visible, softmax_scale, bias, softcap)
    return out.transpose(0, 1), lse


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def int32(*numbers):
    return torch.tensor(numbers, dtype=torch.int32)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("lengths", [(20, 50), (50, 20)])
def test_batches(lengths, options):
    q, k, v = leaves((2, lengths[0], 4, 16), *[(2, lengths[1], 2, 16)] * 2)
    out, lse, _ = flash_attn_func(q, k, v, **options, return_attn_probs=True)
    expected, expected_lse = map(
        torch.stack, zip(*(one_sequence(*each, **options) for each in zip(q, k, v, strict=True)), strict=True)
    )
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)
    assert_same_gradients(out, expected, (q, k, v))


@pytest.mark.parametrize(("options", "compiled"), [*itertools.product(OPTIONS, [False]), (OPTIONS[1], True)])
def test_packed_sequences_with_a_block_mask(options, compiled):
    q, k, v = leaves((45, 4, 16), (70, 2, 16), (70, 2, 16))
    q_lengths, kv_lengths, blocks = [15, 0, 30], [40, 10, 20], torch.rand(3, 4, 4, 4) < 0.8
    torch.compiler.reset()
    function = (
        torch.compile(flash_attn_varlen_func, fullgraph=True, backend="aot_eager")
        if compiled
        else flash_attn_varlen_func
    )
    bounds = int32(0, 15, 15, 45), int32(0, 40, 50, 70), 32, 64
    out, lse, _ = function(q, k, v, *bounds, **options, return_attn_probs=True, block_mask=blocks, block_shape=(8, 16))
    parts = zip(q.split(q_lengths), k.split(kv_lengths), v.split(kv_lengths), blocks, strict=True)
    outs, lses = zip(
        *(one_sequence(q, k, v, tokens_of(own, (8, 16), len(q), len(k)), **options) for q, k, v, own in parts),
        strict=True,
    )
    assert_near(out, torch.cat(outs))
    assert_lse_near(lse, torch.cat(lses, 1))
    assert_same_gradients(out, torch.cat(outs), (q, k, v))


def test_packed_queries_on_pages():
    q, k, v, table = torch.randn(9, 4, 8), torch.randn(5, 4, 2, 8), torch.randn(5, 4, 2, 8), int32([4, 1], [0, 3])
    out = flash_attn_varlen_func(q, k, v, int32(0, 4, 9), int32(0, 7, 13), 5, 7, causal=True, block_table=table)
    for rows, pages, keys in zip((slice(4), slice(4, 9)), table, (7, 6), strict=True):
        assert_near(out[rows], one_sequence(q[rows], *(x[pages].flatten(0, 1)[:keys] for x in (k, v)), causal=True)[0])


def turned(x, angles, interleaved):
    """As complex numbers, for [tokens, heads, features] and [tokens, pairs]."""
    pairs, x = torch.arange(angles.shape[1]), x.clone()
    real, imaginary = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, pairs + len(pairs))
    product = torch.complex(x[..., real], x[..., imaginary]) * (1j * angles[:, None]).exp()
    x[..., real], x[..., imaginary] = product.real, product.imag
    return x


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("rotary", [None, "interleaved", "halves"])
@pytest.mark.parametrize("cache", ["rows", "picked rows", "pages", "left padding"])
def test_cache(cache, rotary, options):
    q, new_k, new_v = torch.randn(2, 3, 4, 16), torch.randn(2, 3, 2, 16), torch.randn(2, 3, 2, 16)
    lengths, angles, given = int32(30, 7), torch.randn(40, 6), {}
    caches = torch.randn(2, 16, 5, 2, 16) if cache == "pages" else torch.randn(2, 3, 40, 2, 16)
    rows = {"pages": torch.randperm(16).view(2, 8), "picked rows": torch.tensor([[2], [0]])}.get(
        cache, torch.tensor([[0], [1]])
    )
    given |= {"pages": {"block_table": rows.int()}, "picked rows": {"cache_batch_idx": rows[:, 0].int()}}.get(cache, {})
    padding = given.setdefault("cache_leftpad", int32(4, 7)) if cache == "left padding" else [0, 0]
    if rotary:
        given |= {"rotary_cos": angles.cos(), "rotary_sin": angles.sin(), "rotary_interleaved": rotary == "interleaved"}
    expected_caches = caches.clone()
    out, lse = flash_attn_with_kvcache(
        q, *caches, new_k, new_v, cache_seqlens=lengths, **given, **options, return_softmax_lse=True
    )

    for index, start in enumerate(lengths.tolist()):
        queries, keys, places = q[index], new_k[index], torch.arange(start, start + 3)
        if rotary:
            ordered = "causal" in options or "window_size" in options
            queries = turned(queries, angles[places if ordered else places[:1]], rotary == "interleaved")
            keys = turned(keys, angles[places], rotary == "interleaved")
        own = expected_caches[:, rows[index]].flatten(1, 2)
        own[0, places], own[1, places] = keys, new_v[index]
        expected_caches[:, rows[index]] = own.unflatten(1, (len(rows[index]), -1))
        expected, expected_lse = one_sequence(queries, *own[:, padding[index] : start + 3], **options)
        assert_near(out[index], expected)
        assert_lse_near(lse[index], expected_lse)
    torch.testing.assert_close(caches, expected_caches)
    assert lengths.tolist() == [30, 7]


@pytest.mark.parametrize("length", [None, 9])
def test_cache_that_is_only_read(length):
    q, k, v = torch.randn(1, 1, 4, 8), torch.randn(1, 20, 2, 8), torch.randn(1, 20, 2, 8)
    out = flash_attn_with_kvcache(q, k, v, cache_seqlens=length)
    assert_near(out[0], one_sequence(q[0], k[0, :length], v[0, :length])[0])


def test_decoding_compiles_once():
    torch.compiler.reset()
    compiled, caches = (
        torch.compile(flash_attn_with_kvcache, fullgraph=True, backend="aot_eager"),
        torch.zeros(2, 2, 1, 9, 2, 8),
    )
    ours, theirs = ([x.clone() for x in pair] for pair in caches)
    for step in range(4):
        q, k, v = torch.randn(3, 1, 1, 2, 8)
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            out = compiled(q, *ours, k, v, cache_seqlens=int32(step))
        assert torch.equal(out, flash_attn_with_kvcache(q, *theirs, k, v, cache_seqlens=step))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache_seqlens": int32(0, 8)}, "cache_seqlens leaves no room"),
        ({"cache_seqlens": int32(0, -1)}, "cache_seqlens leaves no room"),
        ({"cache_seqlens": None}, "need cache_seqlens"),
        ({"block_table": int32([0], [-1])}, "block_table or cache_batch_idx has an index outside"),
        ({"cache_batch_idx": int32(0, 2)}, "block_table or cache_batch_idx has an index outside"),
        ({"cache_batch_idx": int32(0, 1), "block_table": int32([0], [1])}, "cache_batch_idx is not supported"),
        ({"v": torch.ones(2, 1, 2, 4)}, r"v is torch.float32 \(2, 1, 2, 4\)"),
        ({"rotary_cos": torch.ones(2, 4), "rotary_sin": torch.ones(2, 4)}, "past the rows of rotary_cos"),
        ({"k": None, "v": None, "cache_seqlens": 9}, r"cache_seqlens\[0\] is 9, expected 0 to 8: k_cache has"),
    ],
)
def test_a_bad_call_leaves_the_cache_alone(options, message):
    x, caches = torch.ones(2, 1, 2, 8), torch.zeros(2, 2, 8, 2, 8)
    with pytest.raises((ValueError, RuntimeError), match=message):
        flash_attn_with_kvcache(x, *caches, **{"k": x, "v": x, "cache_seqlens": 3} | options)
    assert not caches.any()


def test_other_refusals():
    x = torch.ones(1, 8, 2, 8)
    with pytest.raises(NotImplementedError, match="return_attn_probs"):
        flash_attn_func(x, x, x, 0.1, return_attn_probs=True)
    with pytest.raises(RuntimeError, match="cu_seqlens_q must start with 0"):
        flash_attn_varlen_func(x[0], x[0], x[0], int32(1, 8), int32(0, 8), 8, 8)
    with pytest.raises(ValueError, match=r"diff\(cu_seqlens_k\)\[1\] is -2"):
        flash_attn_varlen_func(x[0], x[0], x[0], int32(0, 4, 8), int32(0, 8, 6), 8, 8)
