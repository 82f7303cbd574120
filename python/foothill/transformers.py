"""Importing this makes `attn_implementation="foothill"` work in Hugging Face transformers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from foothill._attention_launch import autocast
from foothill._model_attention import Layer, attend
from foothill._model_classes import add_classes
from foothill._model_indexer import ChosenBlocks, attend_chosen, watch_indexer
from foothill._model_keywords import refuse_unknown
from foothill._model_mask import model_mask

__all__ = ["set_mask_builder"]


def set_mask_builder(
    module: torch.nn.Module,
    builder: Callable[[Tensor, Tensor], Any] | None,
    *,
    block_shape: tuple[int, int] = (128, 128),
) -> None:
    """Makes the attention in a model, or in one of its layers, block-sparse. None makes it dense again.

    `builder(q, k)` gets [batch, heads, tokens, features] without padding or a cache's empty slots, and returns a block
    mask. It is called for more than one block of queries, so decoding stays dense. The model's own masks apply on top.
    """
    configs = [part.config for part in module.modules() if hasattr(part, "config")]
    if builder is not None and not any(getattr(each, "_attn_implementation", None) == "foothill" for each in configs):
        raise ValueError('the model must be loaded with attn_implementation="foothill" to use a mask builder')
    for part in module.modules():
        vars(part)["_foothill_sparsity"] = (builder, block_shape)


def _model_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    position_bias: Tensor | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    sinks: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    chosen = others.pop("block_indices") if isinstance(others.get("block_indices"), ChosenBlocks) else None
    refuse_unknown(others, module, attention_mask)
    query, key, value = autocast(query, key, value)
    sinks = sinks if s_aux is None else s_aux
    by_row = sinks is not None and sinks.shape == (*query.shape[:3], 1)
    modifiers = {"scale": scaling, "dropout_p": dropout, "softcap": softcap, "sinks": None if by_row else sinks}
    layer = Layer(modifiers, sinks if by_row else None, *getattr(module, "_foothill_sparsity", ()))
    if chosen is not None:
        return attend_chosen(layer, query, key, value, chosen), None
    claims_causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
    if attention_mask is None and claims_causal and query.shape[2] > 1:
        # Eager attention would show every key, and SDPA only the earlier ones.
        raise NotImplementedError(
            f'attn_implementation="foothill" does not take is_causal for a mask, and {type(module).__name__} got no '
            "attention_mask: make one with transformers.masking_utils.create_causal_mask"
        )
    return attend(layer, query, key, value, attention_mask, position_bias), None


AttentionInterface.register("foothill", _model_attention)
AttentionMaskInterface.register("foothill", model_mask)
torch.nn.modules.module.register_module_module_registration_hook(watch_indexer)
add_classes()
