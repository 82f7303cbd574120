from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from foothill import _arrays, _attention_call
from foothill._arrays import Array
from foothill._attention import Layout, Window, band_of, block_sparse_attention
from foothill._attention_call import Settings

if TYPE_CHECKING:
    from torch import Tensor

_LARGEST_TRAINED_HEAD = 256


def _self_attention(
    q: Any,
    k: Any,
    v: Any,
    sizes: list[int] | None,
    layout: Layout,
    scale: Any,
    band: tuple[int, int],
    bias: Any,
    slopes: Any,
) -> Any:
    xp = _arrays.namespace(q)
    if slopes is not None and band[1] != 0:
        raise ValueError("alibi_slopes needs causal=True")
    bias, slopes = _arrays.beside(q, bias), _arrays.beside(q, slopes)
    scale, scale_tensor = _arrays.scale_of(xp, scale)
    inputs = [x for x in (q, k, v, bias, slopes, scale_tensor) if x is not None]
    if xp is not np and xp.is_grad_enabled() and any(x.requires_grad for x in inputs):
        raise NotImplementedError(
            "self_attention has no backward pass with bias, alibi_slopes, or head sizes that differ or pass 256"
        )
    if slopes is not None:
        slopes = slopes.astype(np.float32) if xp is np else slopes.float().contiguous()
    if bias is not None:
        planes = (1 if sizes is None else len(sizes), q.shape[-2])
        if not 2 <= bias.ndim <= 4 or any(
            n not in (1, m) for n, m in zip((1, 1, *bias.shape)[-4:], planes, strict=False)
        ):
            raise ValueError(f"bias has shape {tuple(bias.shape)}, which does not broadcast to {planes} planes")
        bias = xp.broadcast_to(bias, (*planes, *bias.shape[-2:]))

    settings = Settings((128, 128), sizes, sizes, layout, scale, *band)
    if _arrays.needs_dispatcher(xp, *inputs):
        from foothill import _torch_ops

        return _torch_ops.general_attention(q, k, v, scale_tensor, bias, slopes, *settings)
    return _attention_call.general(q, k, v, bias, slopes, settings)


def self_attention(
    q: Array,
    k: Array,
    v: Array,
    lengths: Iterable[int] | None = None,
    *,
    scale: float | Tensor | None = None,
    causal: bool = False,
    window: Window | None = None,
    bias: Any | None = None,
    alibi_slopes: Any | None = None,
) -> Array:
    """Attention within each of several sequences that are packed end to end.

    It has a gradient where there is no `bias` or `alibi_slopes`, and all heads have one size of at most 256.

    Args:
        q, k, v: [tokens, heads, features], with up to 576 features. `k` and `v` may have fewer heads, and `v` another
            number of features.
        lengths: Each sequence's length, not running totals. None means one sequence.
        scale, causal, window: As for `block_sparse_attention`.
        bias: Added to the scores: [sequences, heads, longest, longest], of the dtype of `q`. The first two broadcast.
        alibi_slopes: [heads]. With `causal`, each score loses its head's slope times the distance to the key.

    Returns:
        [tokens, heads, features of `v`]. Spare rows after the last sequence are 0.
    """
    _arrays.common_namespace(q, k, v)
    shapes = [tuple(x.shape) for x in (q, k, v)]  # type: ignore[attr-defined]
    if any(len(shape) != 3 or shape[0] != shapes[0][0] for shape in shapes):
        raise ValueError(f"q, k and v have shapes {shapes}, expected [tokens, heads, features] with equal tokens")
    tokens, _, size = shapes[0]
    sizes = None if lengths is None else _arrays.integers(lengths)
    if sizes is not None and (sum(sizes) > tokens or any(each < 0 for each in sizes)):
        raise ValueError(f"lengths must be at least 0 and fit the {tokens} tokens of q, but sum to {sum(sizes)}")

    # One sequence runs as a batch of one, so that no tracer takes its length for a constant.
    layout: Layout = "BSND" if sizes is None else "TND"
    qkv: list[Any] = [q, k, v]
    queries, keys, values = (x[None] for x in qkv) if sizes is None else qkv
    if bias is None and alibi_slopes is None and size == shapes[2][2] <= _LARGEST_TRAINED_HEAD:  # has a backward pass
        result = block_sparse_attention(
            queries, keys, values, layout=layout, scale=scale, causal=causal, window=window, q_lengths=sizes
        )
    else:
        result = _self_attention(
            queries, keys, values, sizes, layout, scale, band_of(causal, window), bias, alibi_slopes
        )
    out: Array = result[0] if sizes is None else result
    return out
