"""The keywords that reach a transformers model's attention. One that is not known to be harmless is refused."""

from typing import Any

import torch
from torch import Tensor

from foothill._model_mask import ModelMask

_HARMLESS = frozenset(
    {
        # What the mask function has already said, in the terms of flash-attn.
        *("sliding_window", "max_length_q", "max_length_k", "max_seqlen", "deterministic"),
        # Positions and kinds of tokens, which the embeddings, the mask function or recurrent layers have used.
        *("position_ids", "cache_position", "position_embeddings", "seq_idx", "token_type_ids", "mm_token_type_ids"),
        # Inputs that a tokenizer or processor gives, or that a model passes on after using them.
        *("input_ids", "inputs_embeds", "special_tokens_mask", "offset_mapping", "length", "second_per_grid_ts"),
        *("grid_thw", "image_grid_thw", "video_grid_thw", "image_sizes", "interpolate_pos_encoding"),
        # What the model is to return, and its loss.
        *("use_cache", "return_dict", "output_hidden_states", "output_router_logits", "logits_to_keep"),
        *("labels", "shift_labels", "num_items_in_batch", "ignore_index"),
    }
)
_SEQUENCE_BOUNDS = ("cu_seq_lens_q", "cu_seq_lens_k")
_CHOSEN_KEYS = ("indices", "block_indices")


def _is_harmless(name: str, value: Any, module: torch.nn.Module, mask: Tensor | None) -> bool:
    if name == "output_attentions":
        return not value
    if name in _CHOSEN_KEYS:  # the layer has written its indexer's choice into the mask
        return hasattr(module, "indexer") and mask is not None and not isinstance(mask, ModelMask)
    if name in _SEQUENCE_BOUNDS:
        is_band = mask is None or (isinstance(mask, ModelMask) and mask.hides != "pattern")
        return len(value) <= 2 or not is_band
    return False


def refuse_unknown(keywords: dict[str, Any], module: torch.nn.Module, mask: Tensor | None) -> None:
    for name, value in keywords.items():
        if value is None or name in _HARMLESS or _is_harmless(name, value, module, mask):
            continue
        advice = ": it finds packed sequences by position_ids, with no cache" if name in _SEQUENCE_BOUNDS else ""
        raise NotImplementedError(f'attn_implementation="foothill" does not support {name}{advice}')
