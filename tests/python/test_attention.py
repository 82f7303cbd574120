import numpy as np
import pytest
import torch
from reference import assert_lse_near, assert_near, attention, band, normal, tokens_of

from foothill import block_sparse_attention

BLOCK = (64, 128)


def inputs(dtype=torch.float16, size=64):
    """Grouped heads, and lengths that fill no block."""
    q, k, v = (normal(2, heads, tokens, size, dtype=dtype) for heads, tokens in ((4, 150), (2, 300), (2, 300)))
    return q, k, v, torch.rand(2, 4, 3, 3) < 0.5


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("size", [40, 128])
def test_matches_float64(dtype, size):
    q, k, v, mask = inputs(dtype, size)
    mask[0, 0, 1] = False
    out, lse = block_sparse_attention(q, k, v, mask, block_shape=BLOCK, return_lse=True)
    expected, expected_lse = attention(q, k, v, tokens_of(mask, BLOCK, 150, 300))
    assert out.dtype == dtype
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)
    assert not out[0, 0, 64:128].any()


def test_no_mask_is_dense_and_scale_is_used():
    q, k, v, _ = inputs()
    assert_near(block_sparse_attention(q, k, v, scale=0.05), attention(q, k, v, scale=0.05)[0])


def test_numpy_in_gives_numpy_out():
    q, k, v, mask = (x.numpy() for x in inputs())
    k.flags.writeable = False
    out, lse = block_sparse_attention(q, k, v, mask, block_shape=BLOCK, return_lse=True)
    assert (type(out), out.dtype, type(lse)) == (np.ndarray, np.float16, np.ndarray)
    expected, expected_lse = attention(q, k.copy(), v, tokens_of(mask, BLOCK, 150, 300))
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)


def test_any_strides_give_the_same_bits():
    q, k, v, mask = (x.numpy() for x in inputs(size=128))
    views = q[:, ::-1, :, ::2], np.asfortranarray(k[..., :64]), np.broadcast_to(v[:1, :, ::-1, 64:], (2, 2, 300, 64))
    expected = block_sparse_attention(*map(np.ascontiguousarray, views), mask.mT.copy(), block_shape=BLOCK)
    np.testing.assert_array_equal(block_sparse_attention(*views, mask.mT, block_shape=BLOCK), expected)


@pytest.mark.parametrize("xp", [np, torch])
def test_inputs_are_not_copied(xp):
    # A copy of these keys would take 128 TiB.
    q, one = xp.ones((1024, 1, 1, 64), dtype=xp.float16), xp.ones((1, 1, 1, 64), dtype=xp.float16)
    k = xp.broadcast_to(one, (1024, 1, 2**30 - 1, 64))
    out = block_sparse_attention(q, k, k, q_lengths=[1] * 1024, kv_lengths=[3] * 1024)
    assert (out == 1).all()


def test_lazily_negated_tensor_is_read_by_value():
    q, k, v, _ = inputs()
    assert torch.equal(block_sparse_attention(q, k, torch._neg_view(v)), block_sparse_attention(q, k, -v))


@pytest.mark.parametrize("planes", [(), (4,), (1, 1), (2, 1), (1, 4)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.uint8])
def test_mask_broadcasts(planes, dtype):
    q, k, v, _ = inputs()
    mask = torch.rand(*planes, 3, 3) < 0.6
    out = block_sparse_attention(q, k, v, mask.to(dtype).numpy(), block_shape=BLOCK)
    assert_near(out, attention(q, k, v, tokens_of(mask, BLOCK, 150, 300))[0])


def test_bsnd_is_bnsd_transposed():
    q, k, v, mask = inputs()
    out = block_sparse_attention(*(x.transpose(1, 2) for x in (q, k, v)), mask, block_shape=BLOCK, layout="BSND")
    assert torch.equal(out.transpose(1, 2), block_sparse_attention(q, k, v, mask, block_shape=BLOCK))


def test_packed_sequences():
    q_lengths, kv_lengths = [70, 0, 130], [200, 5, 129]
    q, k, v = normal(200, 4, 64), normal(334, 2, 64), normal(334, 2, 64)
    mask = torch.rand(3, 4, 3, 2) < 0.7
    lengths = {"q_lengths": torch.tensor(q_lengths), "kv_lengths": np.array(kv_lengths)}
    out = block_sparse_attention(q, k, v, mask, block_shape=BLOCK, layout="TND", **lengths)
    for index in 0, 2:
        result, queries = (x.split(q_lengths)[index].transpose(0, 1) for x in (out, q))
        keys, values = (x.split(kv_lengths)[index].transpose(0, 1) for x in (k, v))
        visible = tokens_of(mask[index], BLOCK, q_lengths[index], kv_lengths[index])
        assert_near(result, attention(queries, keys, values, visible)[0])


def test_padding_never_reaches_the_result():
    q, k, v = (normal(2, 2, 100, 64) for _ in range(3))
    for x in q, k, v:
        x[1, :, 37:] = torch.nan
    out = block_sparse_attention(q, k, v, q_lengths=[100, 37])
    assert_near(out[1, :, :37], attention(*(x[1, :, :37] for x in (q, k, v)))[0])
    assert not out[1, :, 37:].any()


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"causal": True}, 999, 0),
        ({"window": (20, 7)}, 20, 7),
        ({"window": (None, 7)}, 999, 7),
        ({"window": (20, None), "causal": True}, 20, 0),
    ],
)
@pytest.mark.parametrize("planes", [None, (), (4,), (2, 1)])
def test_token_masks_apply_on_top_of_blocks(options, before, after, planes):
    q, k, v, _ = inputs()
    mask, hide = torch.rand(5, 19) < 0.7, None if planes is None else torch.rand(*planes, 150, 300) < 0.3
    visible = tokens_of(mask, (32, 16), 150, 300) & band(150, 300, before, after)
    out = block_sparse_attention(q, k, v, mask, block_shape=(32, 16), hide=hide, **options)
    assert_near(out, attention(q, k, v, visible if hide is None else visible & ~hide)[0])


@pytest.mark.parametrize("planes", [(), (2, 1)])
def test_each_sequence_aligns_its_own_band_beside_a_token_mask(planes):
    q, k, v, _ = inputs()
    q_lengths, kv_lengths, hide = [150, 40], [160, 300], torch.rand(*planes, 150, 300) < 0.3
    out = block_sparse_attention(q, k, v, hide=hide, window=(20, 0), q_lengths=q_lengths, kv_lengths=kv_lengths)
    for index, (queries, keys) in enumerate(zip(q_lengths, kv_lengths, strict=True)):
        visible = band(queries, keys, 20, 0) & ~hide.expand(2, 1, -1, -1)[index, :, :queries, :keys]
        expected = attention(q[index, :, :queries], k[index, :, :keys], v[index, :, :keys], visible)[0]
        assert_near(out[index, :, :queries], expected)


@pytest.mark.parametrize("layout", ["BNSD", "BSND", "TND"])
def test_paged_keys(layout):
    q, pools = normal(2, 4, 3, 64), normal(2, 12, 2, 16, 64)
    table, lengths = torch.randperm(12).int()[:10].view(2, 5), [70, 33]
    given = [x if layout == "BNSD" else x.transpose(1, 2) for x in (q, *pools)]
    given[0] = given[0].flatten(0, 1) if layout == "TND" else given[0]
    options = {"block_table": table, "q_lengths": [3, 3], "kv_lengths": lengths, "causal": True}
    out = block_sparse_attention(*given, layout=layout, **options)
    out = out if layout == "BNSD" else out.view(2, 3, 4, 64).transpose(1, 2)
    for index, length in enumerate(lengths):
        k, v = pools[:, table[index]].transpose(1, 2).flatten(2, 3)[:, :, :length]
        assert_near(out[index], attention(q[index], k, v, band(3, length))[0])


def test_empty_inputs():
    none, some = normal(1, 2, 0, 64), normal(1, 2, 5, 64)
    assert block_sparse_attention(none, some, some).shape == none.shape
    assert not block_sparse_attention(some, none, none).any()


X = torch.zeros(1, 2, 256, 64, dtype=torch.float16)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": [1.0]}, TypeError, "q is a list"),
        ({"k": X.numpy()}, TypeError, "all be PyTorch tensors"),
        (dict.fromkeys("qkv", X.numpy().astype(">f2")), TypeError, "q has dtype >f2"),
        (dict.fromkeys("qkv", np.zeros(X.shape, "f2,i1")["f0"]), TypeError, "q has strides"),
        ({"v": X.to("meta")}, ValueError, "v is on meta"),
        ({"q": X[0]}, ValueError, "expected 4 dims"),
        ({"q": X.double()}, ValueError, "q is float64"),
        ({"k": X.bfloat16()}, ValueError, "k is bfloat16"),
        ({"v": X[:, :, :7]}, ValueError, r"v is \[1,2,7,64\]"),
        ({"layout": "SBH"}, ValueError, "layout is 'SBH'"),
        ({"block_mask": np.ones((2, 3), bool)}, ValueError, r"expected \[1,2,2,2\]"),
        ({"block_mask": np.ones((3, 2, 2), bool)}, ValueError, r"expected \[1,2,2,2\]"),
        ({"block_mask": np.ones((2, 2))}, ValueError, "block_mask is float64"),
        ({"block_mask": np.ones((2, 2), bool), "block_shape": (0, 128)}, ValueError, "positive"),
        ({"q_lengths": [257]}, ValueError, "expected 0 to 256"),
        ({"q_lengths": [1.5]}, TypeError, "float"),
        ({"q": X[:, :, :9], "q_lengths": [5]}, ValueError, "give both"),
        ({"block_shape": 128}, ValueError, "block_shape is 128"),
        ({"window": 64}, ValueError, "window is 64"),
        ({"window": (-1, 0)}, ValueError, r"window is \(-1, 0\)"),
        ({"hide": np.zeros((8, 8), bool)}, ValueError, r"hide is \[8,8\]"),
        ({"block_table": np.zeros((1, 1), np.int32)}, ValueError, "kv_lengths is None"),
        ({"block_table": np.ones((1, 1), np.int32), "kv_lengths": [9]}, (ValueError, RuntimeError), "block_table"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        block_sparse_attention(**{"q": X, "k": X, "v": X} | changes)
