"""flash-attn 2's functions, with its signatures and defaults, on CPU or CUDA tensors.

Each also takes `block_mask` and `block_shape`, as `foothill.block_sparse_attention` does. `causal` and `window_size`
align the last query with the last key. Every result is deterministic, whatever `deterministic` and `num_splits` say.
"""

from typing import Any

import torch
from torch import Tensor

from foothill import _arrays, _kv_cache
from foothill._attention_call import Extras, Settings
from foothill._attention_launch import autocast_if_mixed, band_of, extras_of, int32, launch, with_lengths

__all__ = ["flash_attn_func", "flash_attn_varlen_func", "flash_attn_with_kvcache"]

_VARLEN_NAMES = "actualSeqLengths=diff(cu_seqlens_q),actualSeqLengthsKv=diff(cu_seqlens_k)"
_CACHE_NAMES = "key=k_cache,value=v_cache,actualSeqLengthsKv=cache_seqlens"


def _settings(
    layout: str, scale: Any, causal: bool, window_size: Any, softcap: float, dropout_p: float, block_shape: Any
) -> tuple[Tensor | None, Settings]:
    if not hasattr(window_size, "__len__") or len(window_size) != 2:
        raise ValueError(f"window_size is {window_size}, expected (left, right), with -1 for no limit")
    before, after = (None if side < 0 else side for side in window_size)
    number, scale_tensor = _arrays.scale_of(torch, scale)
    band = band_of(causal, (before, after))
    cap = max(float(softcap), 0.0)
    return scale_tensor, Settings(
        block_shape, None, None, layout, number, *band, softcap=cap, dropout_p=float(dropout_p)
    )


def _extras(q: Tensor, dropout_p: float, slopes: Tensor | None) -> Extras | None:
    """As in flash-attn, the slopes get no gradient."""
    return extras_of(q, dropout_p, alibi_slopes=slopes.detach() if isinstance(slopes, Tensor) else slopes)


def _check_dims(dims: str, **tensors: Tensor) -> None:
    for name, x in tensors.items():
        if not isinstance(x, Tensor):
            raise TypeError(f"{name} is a {type(x).__name__}, expected a PyTorch tensor")
        if x.ndim != dims.count(",") + 1:
            raise ValueError(f"{name} has shape {tuple(x.shape)}, expected [{dims}]")


def _refuse_probabilities(return_attn_probs: bool, dropout_p: float) -> None:
    if return_attn_probs and dropout_p:
        raise NotImplementedError("return_attn_probs is not supported with dropout: no S x S buffer is ever made")


def _result(out: Tensor, lse: Tensor, return_attn_probs: bool) -> Any:
    """Without dropout, flash-attn's probabilities are empty too."""
    return (out, _heads_first(lse), out.new_empty(0)) if return_attn_probs else out


def _heads_first(lse: Tensor) -> Tensor:
    return lse[..., 0].transpose(-1, -2).contiguous()


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    block_mask: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Any:
    """Attention on [batch, tokens, heads, features]. `return_attn_probs` adds the LSE, as [batch, heads, tokens]."""
    _check_dims("batch, tokens, heads, features", q=q, k=k, v=v)
    _refuse_probabilities(return_attn_probs, dropout_p)
    q, k, v = autocast_if_mixed(q, k, v)
    scale, settings = _settings("BSND", softmax_scale, causal, window_size, softcap, dropout_p, block_shape)
    extras = _extras(q, dropout_p, alibi_slopes)
    out, lse = launch(q, k, v, scale, block_mask, None, None, extras, settings, return_attn_probs)
    return _result(out, lse, return_attn_probs)


def _lengths_between(bounds: Tensor, name: str, *, from_zero: bool = True) -> Tensor:
    _check_dims("sequences + 1", **{name: bounds})
    if bounds.is_floating_point() or bounds.shape[0] == 0:
        raise ValueError(f"{name} is {bounds.dtype} {tuple(bounds.shape)}, expected one or more integers")
    if from_zero:
        _kv_cache.require(bounds[0] == 0, f"{name} must start with 0")
    return bounds.diff()


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    block_mask: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Any:
    """Attention on packed sequences, [tokens, heads, features], whose bounds are the running totals `cu_seqlens_*`.

    With a `block_table`, `k` and `v` are pools of pages of any size, and there is no gradient. A block mask is
    [sequences, heads, blocks of `max_seqlen_q`, blocks of `max_seqlen_k`]. The LSE is [heads, tokens].
    """
    _check_dims("tokens, heads, features", q=q)
    _check_dims("tokens, heads, features" if block_table is None else "pages, page, heads, features", k=k, v=v)
    _refuse_probabilities(return_attn_probs, dropout_p)
    q, k, v = autocast_if_mixed(q, k, v)
    scale, settings = _settings("TND", softmax_scale, causal, window_size, softcap, dropout_p, block_shape)
    most = _arrays.integer(max_seqlen_q), _arrays.integer(max_seqlen_k)
    extras, settings = with_lengths(
        q,
        _lengths_between(cu_seqlens_q, "cu_seqlens_q"),
        _lengths_between(cu_seqlens_k, "cu_seqlens_k", from_zero=block_table is None),
        _extras(q, dropout_p, alibi_slopes),
        settings._replace(most_lengths=most, names=_VARLEN_NAMES),
    )
    out, lse = launch(q, k, v, scale, block_mask, None, block_table, extras, settings, return_attn_probs)
    return _result(out, lse, return_attn_probs)


def _by_sequence(q: Tensor, given: Any, name: str) -> Tensor:
    if not isinstance(given, Tensor):
        return torch.full((q.shape[0],), _arrays.integer(given), dtype=torch.int32, device=q.device)
    if given.shape != (q.shape[0],):
        raise ValueError(f"{name} has shape {tuple(given.shape)}, expected ({q.shape[0]},), one for each sequence")
    numbers: Tensor = int32(q, given, name)
    return numbers


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    block_mask: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Any:
    """Writes `k` and `v` into the caches at `cache_seqlens`, and attends to the caches. It has no gradient.

    The caches are [batch, tokens, heads, features], or with a `block_table` pools of pages of any size. A block mask
    counts keys from the cache's start, left padding included.
    """
    _check_dims("batch, tokens, heads, features", q=q, k_cache=k_cache, v_cache=v_cache)
    if (k is None) != (v is None) or (rotary_cos is None) != (rotary_sin is None):
        raise ValueError("give both or neither of k and v, and both or neither of rotary_cos and rotary_sin")
    if (k is not None and cache_seqlens is None) or (rotary_cos is not None and k is None):
        raise ValueError("k and v need cache_seqlens, and rotary_cos and rotary_sin need k and v")
    if block_table is not None and cache_batch_idx is not None:
        raise NotImplementedError("cache_batch_idx is not supported with a block_table: pick the table's rows")
    if k_cache.dtype != q.dtype or v_cache.dtype != q.dtype or k_cache.shape[:3] != v_cache.shape[:3]:
        found = ", ".join(f"{x.dtype} {tuple(x.shape)}" for x in (q, k_cache, v_cache))
        raise ValueError(f"q, k_cache and v_cache are {found}, expected one dtype and caches of as many keys")
    scale, settings = _settings("BSND", softmax_scale, causal, window_size, softcap, 0.0, block_shape)

    names, table = _CACHE_NAMES, None
    if cache_batch_idx is not None:  # each row of the cache is then one page
        table = _by_sequence(q, cache_batch_idx, "cache_batch_idx")[:, None]
        names += ",blockTable=cache_batch_idx"
    elif block_table is not None:
        table = _arrays.beside(q, block_table)
        if table.ndim != 2 or table.shape[0] != q.shape[0] or table.dtype != torch.int32:
            raise ValueError(f"block_table is {table.dtype} {tuple(table.shape)}, expected int32 [{q.shape[0]}, pages]")
    elif k_cache.shape[0] < q.shape[0]:
        raise ValueError(f"k_cache has {k_cache.shape[0]} sequences, expected at least the {q.shape[0]} of q")
    else:
        k_cache, v_cache = k_cache[: q.shape[0]], v_cache[: q.shape[0]]
    room = k_cache.shape[1] * (1 if table is None else table.shape[1])
    lengths = _by_sequence(q, room if cache_seqlens is None else cache_seqlens, "cache_seqlens")

    with torch.no_grad():
        if k is not None and v is not None:
            _check_dims("batch, tokens, heads, features", k=k, v=v)
            positions = lengths[:, None] + torch.arange(k.shape[1], device=q.device)
            if rotary_cos is not None and rotary_sin is not None:
                # Without a band the queries have no order, and all stand at the first new position.
                steps = q.shape[1] if causal or window_size[0] >= 0 or window_size[1] >= 0 else 1
                query_positions = lengths[:, None] + torch.arange(steps, device=q.device)
                k = _kv_cache.rotate(k, rotary_cos, rotary_sin, positions, rotary_interleaved)
                q = _kv_cache.rotate(q, rotary_cos, rotary_sin, query_positions, rotary_interleaved)
            _kv_cache.append((k_cache, v_cache), (k, v), positions, table)
            lengths = lengths + k.shape[1]
        hide = None
        if cache_leftpad is not None:
            padding = _by_sequence(q, cache_leftpad, "cache_leftpad")
            hide = torch.arange(room, device=q.device) < padding[:, None, None, None]
        settings = settings._replace(most_lengths=(q.shape[1], room), names=names)
        extras, settings = with_lengths(q, None, lengths, _extras(q, 0, alibi_slopes), settings)
        out, lse = launch(q, k_cache, v_cache, scale, block_mask, hide, table, extras, settings, return_softmax_lse)
    return (out, _heads_first(lse)) if return_softmax_lse else out
