import operator
from collections.abc import Iterable
from typing import Any, Literal, TypeVar, overload

from foothill import _arrays, _native

Array = TypeVar("Array")
Layout = Literal["BNSD", "BSND", "TND"]

_RANK_AND_HEAD_AXIS = {"BNSD": (4, 1), "BSND": (4, 2), "TND": (3, 1)}


def _integers(values: Iterable[int]) -> list[int]:
    return [operator.index(value) for value in values]


def _broadcast_mask(mask: Any, batch: int, heads: int) -> Any:
    """A view with one plane per sequence and head. A mask that fits neither way is left for the library to name."""
    if not 2 <= mask.ndim <= 4:
        return mask
    mask_batch, mask_heads = (1, 1, *mask.shape)[-4:-2]
    if mask_batch in (1, batch) and mask_heads in (1, heads):
        return _arrays.broadcast_to(mask, (batch, heads, *mask.shape[-2:]))
    return mask


@overload
def block_sparse_attention(
    q: Array,
    k: Array,
    v: Array,
    block_mask: Any | None = ...,
    *,
    block_shape: tuple[int, int] = ...,
    layout: Layout = ...,
    scale: float | None = ...,
    q_lengths: Iterable[int] | None = ...,
    kv_lengths: Iterable[int] | None = ...,
    return_lse: Literal[False] = ...,
) -> Array: ...


@overload
def block_sparse_attention(
    q: Array,
    k: Array,
    v: Array,
    block_mask: Any | None = ...,
    *,
    block_shape: tuple[int, int] = ...,
    layout: Layout = ...,
    scale: float | None = ...,
    q_lengths: Iterable[int] | None = ...,
    kv_lengths: Iterable[int] | None = ...,
    return_lse: Literal[True],
) -> tuple[Array, Array]: ...


def block_sparse_attention(
    q: Any,
    k: Any,
    v: Any,
    block_mask: Any | None = None,
    *,
    block_shape: tuple[int, int] = (128, 128),
    layout: Layout = "BNSD",
    scale: float | None = None,
    q_lengths: Iterable[int] | None = None,
    kv_lengths: Iterable[int] | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention in which each block of queries sees only the key blocks that `block_mask` keeps.

    Args:
        q, k, v: PyTorch tensors or NumPy arrays with any strides; none is copied. `k` and `v` may have fewer heads.
        block_mask: [batch, heads, query blocks, key blocks], of bool, int8 or uint8. Non-zero keeps a block. Batch and
            heads broadcast. None keeps every block.
        block_shape: The queries and the keys in a block.
        layout: B is batch, N heads, S tokens and D features. T is the tokens of all sequences, end to end.
        scale: Multiplies the scores. None means 1 / sqrt(D).
        q_lengths, kv_lengths: Each sequence's length, not running totals. TND needs them. `kv_lengths` defaults to
            `q_lengths`.
        return_lse: Also return each row's log-sum-exp, in float32, shaped like `q` without its last axis.

    Returns:
        An array like `q`. A row that sees no key, or lies past its sequence's length, is 0 and has an LSE of -inf.
    """
    if layout not in _RANK_AND_HEAD_AXIS:
        raise ValueError(f"layout is {layout!r}, expected one of {', '.join(_RANK_AND_HEAD_AXIS)}")
    rank, head_axis = _RANK_AND_HEAD_AXIS[layout]
    q, k, v = _arrays.shared(q, "q"), _arrays.shared(k, "k"), _arrays.shared(v, "v")
    for name, array in ("q", q), ("k", k), ("v", v):
        if array.ndim != rank:
            raise ValueError(f"{name} has shape {tuple(array.shape)}, expected {rank} dims for layout {layout}")

    query_lengths = None if q_lengths is None else _integers(q_lengths)
    key_lengths = query_lengths if kv_lengths is None else _integers(kv_lengths)
    if block_mask is not None:
        batch = len(query_lengths or ()) if layout == "TND" else q.shape[0]
        block_mask = _broadcast_mask(_arrays.shared(block_mask, "block_mask"), batch, q.shape[head_axis])

    out = _arrays.empty_like(q, q.shape)
    lse = _arrays.empty_like(q, (*q.shape[:-1], 1), float32=True) if return_lse else None
    _native.block_sparse_attention(
        q,
        k,
        v,
        block_mask,
        _integers(block_shape),
        query_lengths,
        key_lengths,
        layout,
        k.shape[head_axis],
        max(q.shape[-1], 1) ** -0.5 if scale is None else float(scale),
        out,
        lse,
        _arrays.threads_for(q),
    )
    return out if lse is None else (out, lse[..., 0])
