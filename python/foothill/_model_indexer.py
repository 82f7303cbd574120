"""MiniMax-M3, whose indexer chooses a few key blocks for each query and key head."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.utils.import_utils import is_tracing

from foothill._model_attention import Layer

_KEY_ALIGNMENT = 16


class ChosenBlocks(NamedTuple):
    indices: Tensor  # [batch, key heads, queries, blocks for each], where -1 is none
    size: int
    # The model's mask: an offset, which a static cache makes negative, and then that plus the real keys so far.
    counts: Tensor


def _add_padding(indexer: Any, arguments: tuple[Any, ...], result: tuple[Tensor, Any]) -> Any:
    """The layer would give the attention only the indices."""
    if indexer.config._attn_implementation != "foothill":
        return None
    return ChosenBlocks(result[0], indexer.block_size, arguments[2]), None


def watch_indexer(_parent: torch.nn.Module, _name: str, module: Any) -> None:
    if type(module).__name__ == "MiniMaxM3VLIndexer" and _add_padding not in module._forward_hooks.values():
        module.register_forward_hook(_add_padding)


def attend_chosen(layer: Layer, q: Tensor, k: Tensor, v: Tensor, chosen: ChosenBlocks) -> Tensor:
    """From [batch, heads, tokens, features] to [batch, tokens, heads, features]."""
    (batch, kv_heads, keys, _), queries = k.shape, q.shape[2]
    first, slots = chosen.counts[:, :1], chosen.counts.shape[1] - 1
    is_band = queries > 1 and not is_tracing(first)  # elsewhere, the count of filled slots stays a tensor
    if is_band:
        keys = slots + int(first[0, 0])
        k, v = k[:, :, :keys], v[:, :, :keys]
    positions = torch.arange(keys, device=q.device)
    hide = (chosen.counts.diff().gather(1, (positions - first).clamp_max(slots - 1)) <= 0)[:, None, None]
    if not is_band:
        last = first + slots - 1 + torch.arange(1 - queries, 1, device=q.device)
        hide = hide | (positions > last[:, None, :, None])

    columns = (keys + chosen.size - 1) // chosen.size
    kept = hide.new_zeros(batch, kv_heads, queries, columns + 1)
    kept = kept.scatter_(3, torch.where(chosen.indices < 0, columns, chosen.indices), True)[..., :columns]
    # Each key head becomes a sequence, so that its query heads share one mask and are multiplied together.
    blocks: Tensor | None = kept.flatten(0, 1)[:, None]
    hide = hide.repeat_interleave(kv_heads, 0)
    if chosen.size % _KEY_ALIGNMENT:
        blocks, hide = None, hide | ~kept.flatten(0, 1)[:, None, :, positions // chosen.size]
    q, k, v = (x.unflatten(1, (kv_heads, -1)).flatten(0, 1) for x in (q, k, v))
    out = layer.launch(q, k, v, blocks, block_shape=(1, chosen.size), causal=is_band, hide=hide)
    return torch.unflatten(out, 0, (batch, kv_heads)).transpose(1, 2).flatten(2, 3).contiguous()
