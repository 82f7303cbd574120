"""Block masks for `foothill.block_sparse_attention`: True keeps a block.

A pattern is a NumPy array of [query blocks, key blocks], which serves any batch, any heads and PyTorch's tensors too.
A mask chosen from `q` and `k` is [batch, heads, query blocks, key blocks], and the same kind of array as they are.
With fewer queries than keys, the queries are the last tokens.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foothill import _arrays
from foothill._arrays import Array
from foothill._attention import block_sparse_attention
from foothill._ranking import Ranking, block_ends

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray
    from torch import Tensor
    from torch.nn.attention.flex_attention import BlockMask

__all__ = [
    "causal",
    "density",
    "draw",
    "from_flex",
    "kept_attention",
    "neighborhood",
    "tile_order",
    "top_k",
    "top_p",
    "window",
]


def _at_least(least: int, value: int, name: str) -> int:
    value = _arrays.integer(value)
    if value < least:
        raise ValueError(f"{name} is {value}, expected at least {least}")
    return value


def _sizes(values: Sequence[int], count: int, name: str, least: int = 1) -> list[int]:
    sizes = _arrays.integers(values)
    if len(sizes) != count or min(sizes) < least:
        raise ValueError(f"{name} is {tuple(sizes)}, expected {count} integers of at least {least}")
    return sizes


def window(
    queries: int,
    keys: int | None = None,
    *,
    before: int,
    after: int = 0,
    sink_blocks: int = 0,
    block_shape: tuple[int, int] = (128, 128),
) -> NDArray[np.bool_]:
    """The blocks in which a key lies at most `before` tokens before a query or `after` tokens after it.

    The first `sink_blocks` key blocks are kept as well, however long ago they were.
    """
    queries = _at_least(0, queries, "queries")
    keys = queries if keys is None else _at_least(0, keys, "keys")
    height, width = _sizes(block_shape, 2, "block_shape")
    before, after = min(_at_least(0, before, "before"), keys), min(_at_least(0, after, "after"), queries)
    first_query, last_query = (ends[:, None] + keys - queries for ends in block_ends(queries, height))
    first_key, last_key = block_ends(keys, width)
    sinks = np.arange(len(first_key)) < _at_least(0, sink_blocks, "sink_blocks")
    mask: NDArray[np.bool_] = (first_key <= last_query + after) & ((last_key >= first_query - before) | sinks)
    return mask


def causal(queries: int, keys: int | None = None, *, block_shape: tuple[int, int] = (128, 128)) -> NDArray[np.bool_]:
    """The blocks in which a key is not after a query. Only `causal=True` hides the later keys inside a block."""
    return window(queries, keys, before=2**62, block_shape=block_shape)


def tile_order(grid: tuple[int, int, int], tile: tuple[int, int, int] = (2, 8, 8)) -> NDArray[np.int64]:
    """The permutation that lists a [frames, height, width] grid of tokens tile by tile: `x[..., order, :]`.

    Whole tiles come first, so each fills one block of its size. `order.argsort()` is the way back.
    """
    extents, sides = np.array(_sizes(grid, 3, "grid", 0))[:, None], np.array(_sizes(tile, 3, "tile"))[:, None]
    tiles = np.indices(grid).reshape(3, -1) // sides
    cut = ((tiles + 1) * sides > extents).any(0)
    return np.lexsort((*tiles[::-1], cut))


def neighborhood(
    grid: tuple[int, int, int],
    radius: tuple[int, int, int],
    *,
    order: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> NDArray[np.bool_]:
    """The blocks in which a key is within `radius` tokens of a query on each axis of a [frames, height, width] grid.

    `order` is the permutation that the tokens are in, such as `tile_order`'s. None means row after row.
    """
    tokens = math.prod(_sizes(grid, 3, "grid"))
    reach = np.minimum(_sizes(radius, 3, "radius", 0), grid)[:, None, None]
    height, width = _sizes(block_shape, 2, "block_shape")
    order = np.arange(tokens) if order is None else _arrays.to_numpy(order)
    if not np.array_equal(np.sort(order), np.arange(tokens)):
        raise ValueError(f"order is not a permutation of the {tokens} tokens of grid {grid}")
    places = np.array(np.unravel_index(order, grid), np.int32)

    # Tokens that run along one row are a box, so comparing the ends of such runs is exact and far cheaper.
    def runs(block: int) -> tuple[Any, Any, Any]:
        starts = (np.diff(order, prepend=-2) != 1) | (places[2] == 0) | (np.arange(tokens) % block == 0)
        first = np.flatnonzero(starts)
        return places[:, first], places[:, np.append(first[1:], tokens) - 1], first // block

    (query_low, query_high, query_blocks), (key_low, key_high, key_blocks) = runs(height), runs(width)

    def touch(low: Any, high: Any, some: Any) -> Any:
        """Which of some key runs are within reach of any of these boxes."""
        lows, highs = key_low[:, None, some], key_high[:, None, some]
        return ((lows <= high[..., None] + reach) & (highs >= low[..., None] - reach)).all(0).any(0)

    mask = np.zeros((query_blocks[-1] + 1, key_blocks[-1] + 1), bool)
    for block, row in enumerate(mask):
        low, high = query_low[:, query_blocks == block], query_high[:, query_blocks == block]
        candidates = np.flatnonzero(touch(low.min(1, keepdims=True), high.max(1, keepdims=True), slice(None)))
        row[key_blocks[candidates[touch(low, high, candidates)]]] = True
    return mask


def top_k(
    q: Array,
    k: Array,
    blocks: int,
    *,
    causal: bool = False,
    keep: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Array:
    """For each block of queries, the `blocks` key blocks whose mean key scores highest against its mean query.

    Args:
        q, k: [batch, heads, tokens, features]. `k` may have fewer heads.
        causal: Keep the diagonal, and choose no block after it.
        keep: A mask of blocks to keep in any case. They count towards `blocks`, as the diagonal does.
    """
    ranking = Ranking(q, k, None, causal, keep, *_sizes(block_shape, 2, "block_shape"))
    mask: Array = ranking.strongest(_at_least(1, blocks, "blocks"))
    return mask


def top_p(
    q: Array,
    k: Array,
    share: float,
    *,
    scale: float | None = None,
    causal: bool = False,
    keep: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Array:
    """Like `top_k`, with as many blocks in each row as hold `share` of the attention between the means."""
    if not 0 < share <= 1:
        raise ValueError(f"share is {share}, expected more than 0 and at most 1")
    ranking = Ranking(q, k, scale, causal, keep, *_sizes(block_shape, 2, "block_shape"))
    count: Any = ranking.scores.shape[-1]
    if share < 1 and count:
        xp = _arrays.namespace(q)
        ordered = (np.take_along_axis if xp is np else xp.take_along_dim)(ranking.scores, ranking.order, -1)
        running = xp.exp(ordered - xp.amax(ordered, -1)[..., None]).cumsum(-1)
        count = (running < share * running[..., -1:]).sum(-1)[..., None] + 1
    mask: Array = ranking.strongest(count)
    return mask


def from_flex(block_mask: BlockMask) -> Tensor:
    """The full and the partial blocks of a FlexAttention mask, for `block_shape=block_mask.BLOCK_SIZE`.

    Its `mask_mod` is not carried over: `causal`, `window` or `hide` must hide the keys inside partial blocks. If
    there are any, it warns.
    """
    import torch
    from torch.nn.attention.flex_attention import noop_mask

    # A warning would break a compiled graph.
    if not torch.compiler.is_compiling() and block_mask.mask_mod is not noop_mask and block_mask.kv_num_blocks.any():
        warnings.warn(
            "from_flex drops the mask_mod and keeps partial blocks whole: causal, window or hide must hide keys there",
            stacklevel=2,
        )
    return block_mask.to_dense() != 0


def density(mask: Any) -> float:
    """The share of its blocks that a mask keeps."""
    kept = _arrays.to_numpy(mask)
    return int(np.count_nonzero(kept)) / max(kept.size, 1)


def kept_attention(
    q: Array,
    k: Array,
    mask: Any,
    *,
    scale: float | None = None,
    causal: bool = False,
    block_shape: tuple[int, int] = (128, 128),
) -> float:
    """The share of full attention's weight that falls in kept blocks, averaged over queries. Costs a dense pass."""
    queries, keys = (x.detach() if _arrays.is_torch(x) else x for x in (q, k))  # type: ignore[attr-defined]
    options: dict[str, Any] = {"block_shape": block_shape, "scale": scale, "causal": causal}
    kept, whole = (
        _arrays.to_numpy(block_sparse_attention(queries, keys, keys, blocks, return_lse=True, **options)[1])
        for blocks in (mask, None)
    )
    seeing = whole != -np.inf
    return float(np.exp(kept[seeing] - whole[seeing]).mean()) if seeing.any() else 1.0


def draw(mask: Any, axes: Axes | None = None) -> Axes:
    """Draws a mask with matplotlib. A block is darker the more sequences and heads keep it."""
    import matplotlib.pyplot as plt

    kept = _arrays.to_numpy(mask) != 0
    if kept.ndim < 2:
        raise ValueError(f"mask has shape {kept.shape}, expected [..., query blocks, key blocks]")
    axes = axes or plt.subplots()[1]
    axes.imshow(kept.mean(tuple(range(kept.ndim - 2))), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="key block", ylabel="query block", title=f"{density(kept):.0%} of blocks kept")
    return axes
