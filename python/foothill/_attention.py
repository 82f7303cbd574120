from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from foothill import _arrays
from foothill._arrays import Array
from foothill._attention_call import Settings
from foothill._attention_launch import Window, autocast_if_mixed, band_of, extras_of, is_float, launch, with_lengths

if TYPE_CHECKING:
    from torch import Tensor
    from typing_extensions import Unpack

Layout = Literal["BNSD", "BSND", "TND"]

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
    kv_block_counts: Any | None
    bias: Any | None
    alibi_slopes: Any | None
    softcap: float | None
    sinks: Any | None
    dropout_p: float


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
    kv_block_counts: Any | None = None,
    bias: Any | None = None,
    alibi_slopes: Any | None = None,
    softcap: float | None = None,
    sinks: Any | None = None,
    dropout_p: float = 0.0,
    return_lse: bool = False,
) -> Any:
    """Attention in which each block of queries sees only the key blocks that `block_mask` keeps.

    Args:
        q, k, v: PyTorch tensors or NumPy arrays with any strides; none is copied. `k` and `v` may have fewer heads,
            and `v` another number of features.
        block_mask: [batch, heads, query blocks, key blocks], of bool, int8 or uint8. Non-zero keeps a block. Any axis
            broadcasts. None keeps every block. A FlexAttention `BlockMask` brings its own shape and `mask_mod`.
        block_shape: The queries and the keys in a block. The keys are a multiple of 16.
        layout: B is batch, N heads, S tokens and D features. T is the tokens of all sequences, end to end.
        scale: Multiplies the scores. None means 1 / sqrt(D). A tensor of one element gets a gradient.
        causal: Hide the keys after each query. The last query is aligned with the last key.
        window: Show only the keys from `window[0]` tokens before each query to `window[1]` after it, aligned likewise.
        hide: [batch, heads, queries, keys], with the types and broadcasting of `block_mask`. Non-zero hides a key.
            A float mask is added, as `bias` is.
        q_lengths, kv_lengths: Each sequence's length, not running totals. TND needs them. Where `q` and `k` have as
            many tokens, `kv_lengths` defaults to `q_lengths`.
        block_table: [batch, pages per sequence], of int32. `k` and `v` are then pools of pages, [pages, N, page, D]
            for BNSD and otherwise [pages, page, N, D]. It needs `kv_lengths`, and has no backward pass.
        kv_block_counts: [batch, key blocks] or [key blocks]. Only that many of each block's first keys are visible.
        bias: Added to the scores, and broadcast to [batch, heads, queries, keys]. It has a gradient. -inf hides a key.
        alibi_slopes: [heads] or [batch, heads]. Each score loses the slope times the key's distance from the diagonal.
        softcap: Each scaled score x becomes softcap * tanh(x / softcap), before anything is added to it.
        sinks: [heads]. One more score in each row's softmax, with no value. It has a gradient.
        dropout_p: The share of the weights to drop, by a seed from PyTorch's generator, or for its arrays NumPy's.
        return_lse: Also return each row's log-sum-exp, in float32, shaped like `q` without its last axis.

    Returns:
        An array like `q`, with the features of `v`. A row that sees no key, or lies past its sequence's length, is 0.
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

    q, k, v = autocast_if_mixed(q, k, v)
    if hide is not None and is_float(added := _arrays.beside(q, hide)):
        hide, bias = None, hide if bias is None else added + _arrays.beside(q, bias)

    scale, scale_tensor = _arrays.scale_of(xp, scale)
    settings = Settings(block_shape, None, None, layout, scale, *band_of(causal, window))
    if softcap or dropout_p:
        settings = settings._replace(softcap=float(softcap or 0), dropout_p=float(dropout_p))
    extras = extras_of(q, dropout_p, bias, sinks, alibi_slopes, kv_block_counts)
    if q_lengths is not None or kv_lengths is not None:
        if kv_lengths is None and block_table is None and q_shape[token_axis] == k_shape[token_axis]:
            kv_lengths = q_lengths
        if kv_lengths is None or (q_lengths is None and layout == "TND"):
            raise ValueError("give both q_lengths and kv_lengths: neither follows from the other here")
        extras, settings = with_lengths(q, q_lengths, kv_lengths, extras, settings)
    out, lse = launch(q, k, v, scale_tensor, block_mask, hide, block_table, extras, settings, return_lse)
    return (out, lse[..., 0]) if return_lse else out
