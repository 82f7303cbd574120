from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from foothill import _arrays
from foothill._arrays import Array
from foothill._attention_call import Settings
from foothill._attention_launch import Window, autocast_if_mixed, band_of, extras_of, launch, with_lengths

if TYPE_CHECKING:
    from torch import Tensor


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
    softcap: float | None = None,
    sinks: Any | None = None,
    dropout_p: float = 0.0,
) -> Array:
    """Attention within each of several sequences that are packed end to end.

    Args:
        q, k, v: [tokens, heads, features], with up to 576 features. `k` and `v` may have fewer heads, and `v` another
            number of features.
        lengths: Each sequence's length, not running totals. None means one sequence.
        bias: Added to the scores: [sequences, heads, longest, longest], or 1 on any axis.
        scale, causal, window, alibi_slopes, softcap, sinks, dropout_p: As for `block_sparse_attention`.

    Returns:
        [tokens, heads, features of `v`]. Spare rows after the last sequence are 0.
    """
    xp = _arrays.common_namespace(q, k, v)
    if xp is not np and xp.compiler.is_compiling() and not xp.compiler.is_exporting():
        from foothill import _compiled_lengths

        lengths = _compiled_lengths.as_tensor(lengths)
    qkv: tuple[Any, ...] = q, k, v
    if any(x.ndim != 3 or x.shape[0] != qkv[0].shape[0] for x in qkv):
        shapes = [tuple(x.shape) for x in qkv]
        raise ValueError(f"q, k and v have shapes {shapes}, expected [tokens, heads, features] with equal tokens")
    queries, keys, values = autocast_if_mixed(q, k, v)

    number, scale_tensor = _arrays.scale_of(xp, scale)
    settings = Settings(
        *((128, 128), None, None, "TND", number, *band_of(causal, window)),
        softcap=float(softcap or 0),
        dropout_p=float(dropout_p),
        names="actualSeqLengths=lengths,actualSeqLengthsKv=lengths",
    )
    extras = extras_of(q, dropout_p, bias, sinks, alibi_slopes)
    if lengths is None:  # a batch of one, so that no tracer takes its length for a constant
        queries, keys, values, settings = queries[None], keys[None], values[None], settings._replace(layout="BSND")
    else:
        extras, settings = with_lengths(q, lengths, lengths, extras, settings)
    result = launch(queries, keys, values, scale_tensor, None, None, None, extras, settings)[0]
    out: Array = result[0] if lengths is None else result
    return out
