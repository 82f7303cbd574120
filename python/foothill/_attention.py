from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from foothill import _arrays, _attention_call
from foothill._arrays import Array
from foothill._attention_call import NO_WINDOW, Settings

if TYPE_CHECKING:
    from torch import Tensor
    from typing_extensions import Unpack

Layout = Literal["BNSD", "BSND", "TND"]
Window = tuple[int | None, int | None]

# The rank of q, and the axis of its tokens.
_LAYOUTS = {"BNSD": (4, 2), "BSND": (4, 1), "TND": (3, 0)}


class _Options(TypedDict, total=False):
    block_shape: tuple[int, int]
    layout: Layout
    scale: float | Tensor | None
    causal: bool
    window: Window | None
    hide: Any | None
    q_lengths: Iterable[int] | None
    kv_lengths: Iterable[int] | None
    block_table: Any | None


def band_of(causal: bool, window: Window | None) -> tuple[int, int]:
    causal = causal if type(causal) is bool else _arrays.on_host(causal)
    if window is None:
        return NO_WINDOW, 0 if causal else NO_WINDOW
    if not hasattr(window, "__len__") or len(window) != 2 or any(side is not None and side < 0 for side in window):
        raise ValueError(f"window is {window}, expected (before, after), each at least 0 or None for no limit")
    before, after = (NO_WINDOW if side is None else min(_arrays.integer(side), NO_WINDOW) for side in window)
    return before, 0 if causal else after


@overload
def block_sparse_attention(
    q: Array,
    k: Array,
    v: Array,
    block_mask: Any | None = ...,
    *,
    return_lse: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Array: ...


@overload
def block_sparse_attention(
    q: Array,
    k: Array,
    v: Array,
    block_mask: Any | None = ...,
    *,
    return_lse: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...


def block_sparse_attention(
    q: Any,
    k: Any,
    v: Any,
    block_mask: Any | None = None,
    *,
    block_shape: tuple[int, int] = (128, 128),
    layout: Layout = "BNSD",
    scale: float | Tensor | None = None,
    causal: bool = False,
    window: Window | None = None,
    hide: Any | None = None,
    q_lengths: Iterable[int] | None = None,
    kv_lengths: Iterable[int] | None = None,
    block_table: Any | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention in which each block of queries sees only the key blocks that `block_mask` keeps.

    Args:
        q, k, v: PyTorch tensors or NumPy arrays with any strides; none is copied. `k` and `v` may have fewer heads.
        block_mask: [batch, heads, query blocks, key blocks], of bool, int8 or uint8. Non-zero keeps a block. Batch and
            heads broadcast. None keeps every block.
        block_shape: The queries and the keys in a block. The keys are a multiple of 16.
        layout: B is batch, N heads, S tokens and D features. T is the tokens of all sequences, end to end.
        scale: Multiplies the scores. None means 1 / sqrt(D). A tensor of one element gets a gradient.
        causal: Hide the keys after each query. The last query is aligned with the last key.
        window: Show only the keys from `window[0]` tokens before each query to `window[1]` after it, aligned likewise.
        hide: [batch, heads, queries, keys], with the types and broadcasting of `block_mask`. Non-zero hides a key.
        q_lengths, kv_lengths: Each sequence's length, not running totals. TND needs them. Where `q` and `k` have as
            many tokens, `kv_lengths` defaults to `q_lengths`.
        block_table: [batch, pages per sequence], of int32. `k` and `v` are then pools of pages, [pages, N, page, D]
            for BNSD and otherwise [pages, page, N, D]. It needs `kv_lengths`, and has no backward pass.
        return_lse: Also return each row's log-sum-exp, in float32, shaped like `q` without its last axis.

    Returns:
        An array like `q`. A row that sees no key, or lies past its sequence's length, is 0 and has an LSE of -inf.
    """
    if layout not in _LAYOUTS:
        raise ValueError(f"layout is {layout!r}, expected one of {', '.join(_LAYOUTS)}")
    rank, token_axis = _LAYOUTS[layout]
    xp = _arrays.common_namespace(q, k, v)
    q_shape, k_shape = q.shape, k.shape
    if len(q_shape) != rank:
        raise ValueError(f"q has shape {tuple(q_shape)}, expected {rank} dims for layout {layout}")
    if len(k_shape) != (rank if block_table is None else 4):
        expected = f"{rank} dims for layout {layout}" if block_table is None else "4 dims for a pool of pages"
        raise ValueError(f"k has shape {tuple(k_shape)}, expected {expected}")

    if block_table is not None:
        block_table = _arrays.beside(q, block_table)

    queries = keys = None
    if q_lengths is not None or kv_lengths is not None:
        queries, keys = (None if given is None else _arrays.integers(given) for given in (q_lengths, kv_lengths))
        if queries is None and layout != "TND":
            queries = [q_shape[token_axis]] * q_shape[0]
        if keys is None and block_table is None and q_shape[token_axis] == k_shape[token_axis]:
            keys = queries
        if queries is None or keys is None:
            raise ValueError("give both q_lengths and kv_lengths: neither follows from the other here")

    before, after = band_of(causal, window)
    given_masks = block_mask, hide
    if hide is not None:
        hide = _arrays.beside(q, hide)
        hide = hide[None] if hide.ndim == 3 else hide
    if not hasattr(block_shape, "__len__") or len(block_shape) != 2:
        raise ValueError(f"block_shape is {block_shape}, expected (queries, keys)")
    if block_mask is not None:
        block_mask = _arrays.beside(q, block_mask)

    scale, scale_tensor = _arrays.scale_of(xp, scale)
    settings = Settings(block_shape, queries, keys, layout, scale, before, after)
    if _arrays.needs_dispatcher(xp, q, k, v, scale_tensor, block_mask, hide, block_table):
        from foothill import _torch_ops

        # Autograd would not notice if a NumPy array changed before the backward pass.
        block_mask, hide = (
            xp.clone(mask) if isinstance(given, np.ndarray) else mask
            for mask, given in zip((block_mask, hide), given_masks, strict=True)
        )
        out, lse = _torch_ops.attention(q, k, v, scale_tensor, block_mask, hide, block_table, *settings)
    else:
        out, lse = _attention_call.forward(q, k, v, block_mask, hide, block_table, settings, return_lse)
    return (out, lse[..., 0]) if return_lse else out
