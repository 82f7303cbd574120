from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from foothill import _arrays, _native
from foothill._arrays import Array
from foothill._attention import Window, band_of, block_sparse_attention
from foothill._attention_call import NO_WINDOW

if TYPE_CHECKING:
    from torch import Tensor

# ATB's mask types.
NO_MASK, NORM_MASK, _BIAS, _CAUSAL, _ALIBI, _WINDOW = 0, 1, 2, 3, 6, 8
_LARGEST_TRAINED_HEAD = 256


def run(q: Any, k: Any, v: Any, mask: Any, slopes: Any, lengths: Any, out: Any, *settings: Any) -> None:
    """ATB's SelfAttention on real arrays. _native.pyi names the settings."""
    named = {"q": q, "k": k, "v": v, "mask": mask, "alibi_slopes": slopes, "lengths": lengths, "out": out}
    _native.self_attention(_arrays.place_of(q), [_arrays.share(x, name) for name, x in named.items()], *settings)


def _mask_type(before: int, after: int, *, bias: bool, alibi: bool) -> int:
    if after not in (0, NO_WINDOW) or (before < NO_WINDOW and (after != 0 or bias or alibi)):
        raise ValueError("window cannot go with bias or alibi_slopes, and needs causal=True with these head sizes")
    if alibi and (bias or after != 0):
        raise ValueError("alibi_slopes needs causal=True and no bias")
    if bias or alibi:
        return _BIAS if bias else _ALIBI
    return _WINDOW if before < NO_WINDOW else _CAUSAL if after == 0 else NO_MASK


def _self_attention(
    q: Any, k: Any, v: Any, sizes: list[int], scale: Any, band: tuple[int, int], bias: Any, slopes: Any
) -> Any:
    xp = _arrays.namespace(q)
    mask_type = _mask_type(*band, bias=bias is not None, alibi=slopes is not None)
    bias, slopes = _arrays.beside(q, bias), _arrays.beside(q, slopes)
    scale, scale_tensor = _arrays.scale_of(xp, scale, q.shape[2])
    inputs = [x for x in (q, k, v, bias, slopes, scale_tensor) if x is not None]
    if xp is not np and xp.is_grad_enabled() and any(x.requires_grad for x in inputs):
        raise NotImplementedError(
            "self_attention has no backward pass with bias, alibi_slopes, or head sizes that differ or pass 256"
        )
    if slopes is not None:
        slopes = slopes.astype(np.float32) if xp is np else slopes.float().contiguous()
    if bias is not None:
        planes = (len(sizes), q.shape[1])
        if not 2 <= bias.ndim <= 4 or any(
            n not in (1, m) for n, m in zip((1, 1, *bias.shape)[-4:], planes, strict=False)
        ):
            raise ValueError(f"bias has shape {tuple(bias.shape)}, which does not broadcast to {planes} planes")
        bias = xp.broadcast_to(bias, (*planes, *bias.shape[-2:]))

    out = _arrays.empty(q, (*q.shape[:2], v.shape[2]))
    lengths = np.array(sizes, np.int32) if xp is np else xp.tensor(sizes, dtype=xp.int32, device="cpu")
    settings = q.shape[1], k.shape[1], scale, mask_type, band[1] == 0, (band[0] + 1) * (mask_type == _WINDOW), False
    if _arrays.needs_dispatcher(xp, *inputs):
        from foothill import _torch_ops

        _torch_ops.self_attention(scale_tensor, q, k, v, bias, slopes, lengths, out, *settings)
    else:
        run(q, k, v, bias, slopes, lengths, out, *settings)
    return out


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
    sizes = _arrays.integers([tokens] if lengths is None else lengths)
    if sum(sizes) > tokens or any(each < 0 for each in sizes):
        raise ValueError(f"lengths must be at least 0 and fit the {tokens} tokens of q, but sum to {sum(sizes)}")

    # One engine serves both operators, and only this one has a backward pass.
    if bias is None and alibi_slopes is None and size == shapes[2][2] <= _LARGEST_TRAINED_HEAD:
        return block_sparse_attention(q, k, v, layout="TND", scale=scale, causal=causal, window=window, q_lengths=sizes)
    out: Array = _self_attention(q, k, v, sizes, scale, band_of(causal, window), bias, alibi_slopes)
    return out
