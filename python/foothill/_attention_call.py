"""aclnnBlockSparseAttention and its backward pass on real arrays, in the terms of the C interface."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from foothill import _native
from foothill._arrays import empty, empty_like, place_of, share

NO_WINDOW = 2**31 - 1


class Settings(NamedTuple):
    block_shape: Sequence[int]
    q_lengths: Sequence[int] | None
    kv_lengths: Sequence[int] | None
    q_layout: str
    kv_layout: str
    kv_heads: int
    mask_type: int
    scale: float
    inner_precise: int
    page_size: int
    before: int
    after: int
    ascend: bool  # refuse and warn as the C interface does


def empty_lse(q: Any) -> Any:
    return empty(q, (*q.shape[:-1], 1), float32=True)


def _shared(q: Any, k: Any, v: Any, blocks: Any, hide: Any, table: Any, out: Any, lse: Any) -> tuple[Any, ...]:
    return (
        share(q, "q"),
        share(k, "k"),
        share(v, "v"),
        share(blocks, "block_mask"),
        share(hide, "hide"),
        share(table, "block_table"),
        share(out, "out"),
        share(lse, "lse"),
    )


def forward(
    q: Any, k: Any, v: Any, blocks: Any, hide: Any, table: Any, settings: Sequence[Any], with_lse: bool
) -> tuple[Any, Any]:
    out, lse = empty_like(q), empty_lse(q) if with_lse else None
    _native.block_sparse_attention(place_of(q), _shared(q, k, v, blocks, hide, table, out, lse), settings)
    return out, lse


def backward(
    dout: Any, out: Any, lse: Any, q: Any, k: Any, v: Any, blocks: Any, hide: Any, settings: Sequence[Any]
) -> tuple[Any, Any, Any]:
    grads = empty_like(q), empty_like(k), empty_like(v)
    arrays = _shared(q, k, v, blocks, hide, None, out, lse)
    _native.block_sparse_attention_grad(place_of(q), arrays, settings, *(share(x, "grad") for x in (dout, *grads)))
    return grads
