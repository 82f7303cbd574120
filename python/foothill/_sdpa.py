"""PyTorch's scaled_dot_product_attention, with a block mask."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from foothill import _arrays
from foothill._attention_call import NO_WINDOW, Settings
from foothill._attention_launch import autocast, extras_of, launch

if TYPE_CHECKING:
    from torch import Tensor

_NAMES = "query=query,key=key,value=value,attenMask=attn_mask,pseShift=attn_mask"


def _check_tensors(query: Tensor, key: Tensor, value: Tensor) -> None:
    for name, x in (("query", query), ("key", key), ("value", value)):
        if not _arrays.is_torch(x):
            raise TypeError(f"{name} is a {type(x).__name__}, expected a PyTorch tensor")
        if x.is_nested:
            raise NotImplementedError(f"{name} is a nested tensor: use foothill.flash_attn.flash_attn_varlen_func")
        if x.ndim < 2:
            raise ValueError(f"{name} has shape {tuple(x.shape)}, expected at least 2 dims")


def _broadcast(q: Tensor, k: Tensor, v: Tensor, enable_gqa: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Gives all three one batch shape of at least one axis, and `k` and `v` one number of heads."""
    shapes = [tuple(x.shape) for x in (q, k, v)]
    rank = max(4, q.ndim, k.ndim, v.ndim)
    q, k, v = (x[(None,) * (rank - x.ndim)] for x in (q, k, v))
    heads, key_heads, value_heads = q.shape[-3], k.shape[-3], v.shape[-3]
    if enable_gqa and (not key_heads or not value_heads or heads % key_heads or heads % value_heads):
        raise ValueError(f"query, key and value have shapes {shapes}: the heads of query must be a multiple of theirs")
    if enable_gqa and key_heads != value_heads and key_heads != 1 and value_heads != 1:
        k, v = (x.repeat_interleave(heads // x.shape[-3], -3) for x in (k, v))
    batch = []
    for axis in range(rank - (3 if enable_gqa else 2)):
        sizes = [x.shape[axis] for x in (q, k, v) if x.shape[axis] != 1]
        if any(size != sizes[0] for size in sizes):
            advice = "; fewer key heads need enable_gqa=True" if axis == rank - 3 else ""
            raise ValueError(f"query, key and value have shapes {shapes}, whose batch dims do not broadcast{advice}")
        batch.append(sizes[0] if sizes else 1)
    kv_heads = v.shape[-3] if k.shape[-3] == 1 else k.shape[-3]
    k, v = (x.expand(*batch[: rank - 3], kv_heads, -1, -1) for x in (k, v))
    return q.expand(*batch, *[-1] * (rank - len(batch))), k, v


def _check_mask(mask: Tensor, scores: tuple[int, ...]) -> None:
    if mask.dtype != sys.modules["torch"].bool and not mask.is_floating_point():
        raise TypeError(f"attn_mask has dtype {mask.dtype}, expected bool or a float type")
    sizes = zip(reversed(mask.shape), reversed(scores), strict=False)
    if mask.ndim > len(scores) or any(size != 1 and size != whole for size, whole in sizes):
        raise ValueError(f"attn_mask has shape {tuple(mask.shape)}, which does not broadcast to the scores' {scores}")


def _keeps_tokens_first(q: Tensor, v: Tensor, mask: Tensor | None, dropout_p: float) -> bool:
    """PyTorch's fused kernels give the result the query's order in memory, and callers' views rely on it."""
    if not 0 < q.stride(1) < q.stride(2) or q.shape[1] == 1 or q.shape[2] == 1:
        return False
    return q.is_cuda or (q.shape[3] == v.shape[3] and not dropout_p and (mask is None or not mask.requires_grad))


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Any, blocks: Any, scale: Any, settings: Settings) -> Tensor:
    if q.ndim > 4:
        return _attend_batches(q, k, v, mask, blocks, scale, settings)
    is_bias = mask is not None and mask.is_floating_point()
    extras = extras_of(q, settings.dropout_p, mask if is_bias else None)
    tokens_first = settings.layout == "BSND"
    if tokens_first:
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    out: Tensor = launch(q, k, v, scale, blocks, None if is_bias else mask, None, extras, settings)[0]
    return out.transpose(1, 2) if tokens_first else out


def _attend_batches(q: Tensor, k: Tensor, v: Tensor, mask: Any, blocks: Any, scale: Any, settings: Settings) -> Tensor:
    """Joins the first two batch axes, unless that would copy a mask which only one of them shares."""
    if hasattr(blocks, "mask_mod"):
        raise ValueError(f"query has shape {tuple(q.shape)}, but a BlockMask has only one batch axis")
    masks = [x if x is None else x[(None,) * (q.ndim - x.ndim)] for x in (mask, _arrays.beside(q, blocks))]
    if masks[1] is not None and any(n not in (1, whole) for n, whole in zip(masks[1].shape, q.shape[:2], strict=False)):
        raise ValueError(f"block_mask has shape {tuple(masks[1].shape)}, which does not fit query's {tuple(q.shape)}")
    if q.shape[0] == 0 or all(x is None or x.shape[:2] in ((1, 1), q.shape[:2]) for x in masks):
        joined: list[Any] = [x if x is None else x.flatten(0, 1)[: q.shape[0] * q.shape[1]] for x in (q, k, v, *masks)]
        out: Tensor = _attend(joined[0], joined[1], joined[2], joined[3], joined[4], scale, settings)
        return out.reshape(*q.shape[:2], *out.shape[1:])
    outs = []
    for index in range(q.shape[0]):
        own_mask, own_blocks = (x if x is None else x[index % x.shape[0]] for x in masks)
        outs.append(_attend(q[index], k[index], v[index], own_mask, own_blocks, scale, settings))
    stacked: Tensor = sys.modules["torch"].stack(outs)
    return stacked


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    block_mask: Any | None = None,
    block_shape: tuple[int, int] = (128, 128),
) -> Tensor:
    """`torch.nn.functional.scaled_dot_product_attention`, in which queries see only the blocks that a mask keeps.

    Args:
        query, key, value: [..., heads, tokens, features]. The batch dims broadcast.
        attn_mask: It broadcasts to the scores. True shows a key, and a float is added and has a gradient.
        dropout_p: The share of the weights to drop, whether or not a model is training.
        is_causal: Hide the keys after each query. The first query is aligned with the first key.
        scale: Multiplies the scores. None means 1 / sqrt(features).
        enable_gqa: Lets `key` and `value` have fewer heads.
        block_mask, block_shape: As for `block_sparse_attention`, with the batch dims of `query`.
    """
    _check_tensors(query, key, value)
    q, k, v = autocast(query, key, value)
    q_shape, k_shape, v_shape = q.shape, k.shape, v.shape
    is_usual = len(q_shape) == len(k_shape) == len(v_shape) == 4 and q_shape[0] == k_shape[0] == v_shape[0]
    is_usual = is_usual and k_shape[1] == v_shape[1] and (enable_gqa or q_shape[1] == k_shape[1])
    if not is_usual:
        q, k, v = _broadcast(q, k, v, enable_gqa)
    rank = max(len(q_shape), len(k_shape), len(v_shape))

    top_left = True
    if type(attn_mask).__name__ == "CausalBias":
        bias: Any = attn_mask
        if is_causal or (bias.seq_len_q, bias.seq_len_kv) != (q_shape[-2], k_shape[-2]):
            raise ValueError("attn_mask is a CausalBias, which needs is_causal=False and the lengths of query and key")
        attn_mask, is_causal, top_left = None, True, bias.variant.name == "UPPER_LEFT"
    elif attn_mask is not None:
        if not _arrays.is_torch(attn_mask):
            raise TypeError(f"attn_mask is a {type(attn_mask).__name__}, expected a PyTorch tensor")
        _check_mask(attn_mask, (*q.shape[-rank:-1], k_shape[-2]))
        attn_mask = autocast(attn_mask)[0]

    layout = "BSND" if is_usual and _keeps_tokens_first(q, v, attn_mask, dropout_p) else "BNSD"
    number, scale_tensor = _arrays.scale_of(sys.modules["torch"], scale)
    settings = Settings(
        *(block_shape, None, None, layout, number, NO_WINDOW, 0 if is_causal else NO_WINDOW),
        top_left=top_left,
        flags_show=True,
        dropout_p=float(dropout_p),
        names=_NAMES,
    )
    has_no_heads = q.shape[-3] == 0
    out = q @ k.mT @ v if has_no_heads else _attend(q, k, v, attn_mask, block_mask, scale_tensor, settings)
    return out if rank >= 4 else out[(0,) * (4 - rank)]
