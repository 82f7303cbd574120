"""Importing this makes `attn_implementation="foothill"` work in Hugging Face transformers."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

from foothill._attention import block_sparse_attention

__all__ = ["set_mask_builder"]

# What some models ask of their attention, and Foothill does not do.
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "head_mask", "output_attentions")


def set_mask_builder(
    module: torch.nn.Module,
    builder: Callable[[Tensor, Tensor], Any] | None,
    *,
    block_shape: tuple[int, int] = (128, 128),
) -> None:
    """Makes the attention in a model, or in one of its layers, block-sparse. None makes it dense again.

    `builder(q, k)` gets [batch, heads, tokens, features] with padding removed, and returns a block mask. It is called
    for more than one block of queries, so decoding stays dense. The model's own masks apply on top.
    """
    configs = [part.config for part in module.modules() if hasattr(part, "config")]
    if builder is not None and not any(getattr(each, "_attn_implementation", None) == "foothill" for each in configs):
        raise ValueError('the model must be loaded with attn_implementation="foothill" to use a mask builder')
    for part in module.modules():
        vars(part)["_foothill_sparsity"] = (builder, block_shape)


def _refuse_own_attention(config: Any) -> None:
    """Some models accept any attn_implementation, then run attention of their own, which would misread our masks."""
    modeling = sys.modules.get(type(config).__module__.replace(".configuration_", ".modeling_"))
    if hasattr(modeling, "PreTrainedModel") and not hasattr(modeling, "ALL_ATTENTION_FUNCTIONS"):
        raise NotImplementedError(
            f'{config.model_type} has attention of its own, and no attn_implementation="foothill"'
        )


def _model_mask(
    *,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Any = masking_utils.causal_mask_function,
    attention_mask: Tensor | None = None,
    **others: Any,
) -> Any:
    """Padding alone as [batch, keys], which spares a square mask. Anything else as SDPA would get it."""
    if not torch.compiler.is_compiling():
        _refuse_own_attention(others.get("config"))
    causal = mask_function is masking_utils.causal_mask_function and others.get("allow_is_causal_skip", True)
    full = mask_function is masking_utils.bidirectional_mask_function and others.get("allow_is_bidirectional_skip")
    if (causal or full) and attention_mask is not None and kv_offset == 0 and not torch.compiler.is_compiling():
        keys = int(q_offset) + q_length if causal else kv_length  # a static cache has room past these
        if keys == attention_mask.shape[-1] and not attention_mask.all():
            return attention_mask
    sizes = {"q_length": q_length, "kv_length": kv_length, "q_offset": q_offset, "kv_offset": kv_offset}
    return masking_utils.sdpa_mask(mask_function=mask_function, attention_mask=attention_mask, **sizes, **others)


def _real_tokens(real: Tensor) -> slice | Tensor:
    """A slice where they are adjacent, so that the cache is not copied."""
    places = real.nonzero()[:, 0]
    if len(places) == 0:
        return slice(0)
    first, last = int(places[0]), int(places[-1])
    return slice(first, last + 1) if last - first + 1 == len(places) else places


def _hidden_keys(mask: Tensor) -> Tensor:
    if mask.dtype == torch.bool:
        return ~mask
    hidden = mask <= -1e4
    if (mask != 0).logical_and_(~hidden).any():
        raise NotImplementedError('attn_implementation="foothill" takes masks that hide keys, but no other bias')
    return hidden


def _model_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    if dropout:
        raise NotImplementedError(f'attn_implementation="foothill" has no dropout, but the model asks for {dropout}')
    for name in _UNSUPPORTED:
        if others.get(name) is not None and others[name] is not False:
            raise NotImplementedError(f'attn_implementation="foothill" does not support {name}')
    if attention_mask is None and others.get("cu_seq_lens_q") is not None and len(others["cu_seq_lens_q"]) > 2:
        raise NotImplementedError(
            'attn_implementation="foothill" finds packed sequences by position_ids, with no cache'
        )
    if torch.is_autocast_enabled(query.device.type):
        query, key, value = (x.to(torch.get_autocast_dtype(query.device.type)) for x in (query, key, value))
    (batch, heads, queries, _), size = query.shape, value.shape[3]
    causal = bool(getattr(module, "is_causal", True) if is_causal is None else is_causal)
    builder, block_shape = getattr(module, "_foothill_sparsity", (None, (128, 128)))

    def attend(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
        blocks = builder(q, k) if builder is not None and q.shape[2] > block_shape[0] else None
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        options |= {"block_shape": block_shape, "layout": "BSND", "scale": scaling}
        if size < q.shape[3]:  # the operator has one head size
            v = torch.nn.functional.pad(v, (0, q.shape[3] - size))
        out: Tensor = block_sparse_attention(q, k, v, blocks, **options)
        return out if size == q.shape[3] else out[..., :size].contiguous()

    if attention_mask is None:
        if causal and 1 < queries < key.shape[2]:  # the prefill of a static cache
            key, value = key[:, :, :queries], value[:, :, :queries]
        return attend(query, key, value, causal=causal), None
    if attention_mask.ndim != 2:
        return attend(query, key, value, hide=_hidden_keys(attention_mask).expand(-1, -1, queries, -1)), None

    # Each sequence runs without its padding, so that its blocks start at its first real token.
    out = query.new_zeros(batch, queries, heads, size)
    for index, real in enumerate(attention_mask):
        row, keys = slice(index, index + 1), _real_tokens(real)
        rows = _real_tokens(real[-queries:]) if causal else slice(None)
        out[row, rows] = attend(query[row, :, rows], key[row, :, keys], value[row, :, keys], causal=causal)
    return out, None


AttentionInterface.register("foothill", _model_attention)
AttentionMaskInterface.register("foothill", _model_mask)
