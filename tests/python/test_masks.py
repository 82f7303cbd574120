import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import band, normal, tokens_of
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn.attention.flex_attention import create_block_mask, noop_mask
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from foothill import masks

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
block_shapes = st.tuples(st.integers(1, 20), st.integers(1, 20))


def blocks_of(visible, block_shape):
    """The blocks that hold any visible key."""
    pooled = torch.nn.functional.max_pool2d(torch.as_tensor(visible)[None].float(), block_shape, ceil_mode=True)
    return pooled[0].bool().numpy()


@seeded
@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 40), st.integers(0, 9), st.integers(0, 2), block_shapes)
def test_window_and_causal_keep_exactly_the_blocks_in_use(queries, keys, before, after, sinks, shape):
    visible = band(queries, keys, before, after)
    visible |= band(queries, keys, after=after) & (torch.arange(keys) < sinks * shape[1])
    mask = masks.window(queries, keys, before=before, after=after, sink_blocks=sinks, block_shape=shape)
    np.testing.assert_array_equal(mask, blocks_of(visible, shape))
    np.testing.assert_array_equal(masks.causal(queries, keys, block_shape=shape), blocks_of(band(queries, keys), shape))


@seeded
@given(st.tuples(*[st.integers(1, 7)] * 3), st.tuples(*[st.integers(0, 2)] * 3), st.booleans(), block_shapes)
def test_neighborhood_keeps_exactly_the_blocks_in_use(grid, radius, tiled, shape):
    order = masks.tile_order(grid, (2, 3, 2)) if tiled else None
    places = np.array(list(itertools.product(*map(range, grid))))
    places = places[order] if tiled else places
    visible = (abs(places[:, None] - places) <= radius).all(-1)
    mask = masks.neighborhood(grid, radius, order=order, block_shape=shape)
    np.testing.assert_array_equal(mask, blocks_of(visible, shape))


def test_whole_tiles_each_fill_a_block():
    grid = (5, 9, 7)
    order = masks.tile_order(grid, (2, 4, 3))
    assert sorted(order) == list(range(5 * 9 * 7))
    whole = np.array(np.unravel_index(order[: 8 * 24], grid)).reshape(3, 8, 24)
    assert (np.ptp(whole, axis=-1).T == (1, 3, 2)).all()


def block_scores(q, k, shape):
    """Scores between block means, plus the log of each key block's size."""
    q, k = (
        torch.stack([part.double().mean(2) for part in x.split(size, 2)], 2)
        for x, size in zip((q, k), shape, strict=True)
    )
    sizes = torch.tensor([16.0] * 6 + [4.0])
    return q @ k.repeat_interleave(2, 1).mT / 8 + sizes.log()


@pytest.mark.parametrize("convert", [torch.as_tensor, torch.Tensor.numpy])
def test_top_k_and_top_p_take_the_strongest(convert):
    q, k = 6 * torch.randn(2, 4, 90, 64), 6 * torch.randn(2, 2, 100, 64)
    scores = block_scores(q, k, (32, 16))
    mask = masks.top_k(convert(q), convert(k), 3, block_shape=(32, 16))
    assert type(mask) is type(convert(q))
    np.testing.assert_array_equal(mask, scores >= scores.topk(3).values[..., -1:])

    weights = scores.softmax(-1)
    stronger = (weights[..., None, :] * (weights[..., None, :] > weights[..., None])).sum(-1)
    np.testing.assert_array_equal(masks.top_p(convert(q), convert(k), 0.8, block_shape=(32, 16)), stronger < 0.8)
    assert masks.top_p(convert(100 * q), convert(k), 1, block_shape=(32, 16)).all()


@pytest.mark.parametrize("convert", [torch.as_tensor, torch.Tensor.numpy])
def test_causal_choice_holds_the_diagonal_and_what_is_kept(convert):
    q, k = convert(normal(1, 2, 128, 8)), convert(normal(1, 2, 128, 8))
    options = {"causal": True, "keep": np.arange(8) == 0, "block_shape": (16, 16)}
    by_count, by_share = np.asarray(masks.top_k(q, k, 3, **options)), np.asarray(masks.top_p(q, k, 0.01, **options))
    assert (by_count.sum(-1) == np.minimum(np.arange(1, 9), 3)).all()
    for mask in by_count, by_share:
        assert mask[..., 0].all()
        assert mask.diagonal(0, 2, 3).all()
        assert not np.triu(mask, 1).any()


@pytest.mark.parametrize("backend", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_top_k_serves_every_length(backend):
    def choose(q, k):
        first = torch.arange((k.shape[2] + 15) // 16) == 0
        return masks.top_k(q, k, 4, causal=True, keep=first, block_shape=(32, 16))

    torch._dynamo.reset()
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(choose, fullgraph=True, dynamic=True, backend=counter)
    for queries, keys in (90, 100), (128, 256), (70, 70), (33, 300):
        q, k = torch.randn(3, 4, queries, 8), torch.randn(3, 2, keys, 8)
        assert torch.equal(compiled(q, k), choose(q, k))
    assert counter.frame_count == 1


class StaysOnDevice(TorchDispatchMode):
    """Meta tensors have no values, so to read one raises. This also refuses any tensor in the host's memory."""

    def __torch_dispatch__(self, function, _types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        assert all(x.is_meta for x in tree_leaves((arguments, keywords, result)) if torch.is_tensor(x)), function
        return result


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("choose", "amount"), [(masks.top_k, 2), (masks.top_p, 0.5)])
def test_choosing_never_involves_the_host(choose, amount, causal):
    q, keep = torch.empty(2, 4, 300, 8, dtype=torch.bfloat16, device="meta"), torch.empty(3, 3, device="meta")
    with StaysOnDevice():
        for kept in None, keep:
            assert choose(q, q[:, :2], amount, causal=causal, keep=kept).shape == (2, 4, 3, 3)
        with pytest.raises(AssertionError):
            choose(q, q, amount, keep=np.ones((3, 3)))


def test_from_flex():
    flex = create_block_mask(lambda b, h, i, j: (j <= i) & (i - j <= 200), None, None, 600, 600, device="cpu")
    with pytest.warns(UserWarning, match="drops the mask_mod") as caught:
        np.testing.assert_array_equal(masks.from_flex(flex)[0, 0], masks.window(600, before=200))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error:from_flex")
def test_from_flex_is_silent_where_the_blocks_say_it_all():
    for mask_mod, tokens, density in (noop_mask, 300, 1), (lambda b, h, i, j: i // 128 == j // 128, 256, 0.5):
        flex = create_block_mask(mask_mod, None, None, tokens, tokens, device="cpu")
        assert masks.density(masks.from_flex(flex)) == density


def test_density_and_kept_attention():
    q, k, mask = normal(1, 4, 200, 64), normal(1, 2, 400, 64), torch.tensor([[1, 0, 0, 1], [0, 0, 1, 0]]).bool()
    assert masks.density(mask) == 3 / 8
    weights = (q.double() @ k.double().repeat_interleave(2, 1).mT / 8).softmax(-1)
    expected = (weights * tokens_of(mask, (128, 128), 200, 400)).sum(-1).mean()
    assert masks.kept_attention(q, k, mask) == pytest.approx(float(expected), rel=1e-4)


def test_draw_shows_the_share_of_heads():
    from matplotlib.figure import Figure

    axes = masks.draw(torch.tensor([[[1, 0], [1, 1]], [[1, 0], [0, 1]]]), Figure().subplots())
    np.testing.assert_array_equal(axes.images[0].get_array(), [[1, 0], [0.5, 1]])


X = np.zeros((1, 2, 8, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: masks.window(8, before=-1), "before is -1"),
        (lambda: masks.causal(8, block_shape=(0, 4)), "block_shape is"),
        (lambda: masks.tile_order((4, 4)), "grid is"),
        (lambda: masks.neighborhood((1, 2, 2), (1, 1, 1), order=[0, 1, 1, 3]), "not a permutation"),
        (lambda: masks.top_k(X, X[0], 1), "q is"),
        (lambda: masks.top_k(X, X, 0), "blocks is 0"),
        (lambda: masks.top_k(X, X, 1, keep=np.ones((3, 3))), "keep is"),
        (lambda: masks.top_p(X, X, 90), "share is 90"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
