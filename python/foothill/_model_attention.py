"""The attention of one layer of a transformers model, as calls of Foothill's operators."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.utils.import_utils import is_tracing

from foothill._attention import block_sparse_attention
from foothill._attention_launch import Window
from foothill._model_mask import EVERYTHING, ModelMask

# Models hide keys with this, or with their dtype's least number.
_HIDING_BIAS = -1e4


class Layer(NamedTuple):
    modifiers: dict[str, Any]  # keywords of block_sparse_attention that do not depend on where a token lies
    row_sinks: Tensor | None  # [batch, heads, queries, 1]
    builder: Callable[[Tensor, Tensor], Any] | None = None
    block_shape: tuple[int, int] = (128, 128)

    def is_sparse(self, queries: int) -> bool:
        return self.builder is not None and queries > self.block_shape[0]

    def blocks(self, q: Tensor, k: Tensor) -> Any:
        return self.builder(q, k) if self.builder is not None and self.is_sparse(q.shape[2]) else None

    def launch(self, q: Tensor, k: Tensor, v: Tensor, blocks: Any, **masks: Any) -> Tensor:
        """From [batch, heads, tokens, features] to [batch, tokens, heads, features]."""
        options: Any = {"block_shape": self.block_shape, **self.modifiers, **masks}
        if q.shape[2] == 1 and self.row_sinks is None:  # both orders are then the same in memory
            step: Tensor = block_sparse_attention(q, k, v, blocks, **options)
            return step.transpose(1, 2)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        out: Tensor
        if self.row_sinks is None:
            out = block_sparse_attention(q, k, v, blocks, layout="BSND", **options)
        else:  # the keys' share of the softmax
            out, lse = block_sparse_attention(q, k, v, blocks, layout="BSND", return_lse=True, **options)
            out = (out * (lse[..., None] - self.row_sinks.transpose(1, 2)).sigmoid()).to(out.dtype)
        return out


def _blocks_of_each(layer: Layer, queries: tuple[Tensor, ...], keys: tuple[Tensor, ...]) -> Tensor:
    """One block mask for sequences of [tokens, heads, features], from a call of the builder for each."""
    counts = [
        [-(-len(x) // size) for x, size in zip(pair, layer.block_shape, strict=True)]
        for pair in zip(queries, keys, strict=True)
    ]
    blocks = queries[0].new_ones(
        len(counts), queries[0].shape[1], *map(max, zip(*counts, strict=True)), dtype=torch.bool
    )
    for index, (rows, columns) in enumerate(counts):
        q, k = (x[index].transpose(0, 1)[None] for x in (queries, keys))
        if columns and (own := layer.blocks(q, k)) is not None:
            place = blocks[index, None, :, :rows, :columns]
            try:
                place.copy_(torch.as_tensor(own.copy() if hasattr(own, "strides") else own))
            except (RuntimeError, TypeError) as error:
                raise ValueError(
                    f"the builder's block_mask is no array that broadcasts to {tuple(place.shape)}"
                ) from error
    return blocks


def _attend_unpadded(layer: Layer, q: Tensor, k: Tensor, v: Tensor, window: Window, padding: Tensor) -> Tensor:
    """Packs the real tokens, so that a builder's blocks start at each sequence's first one."""
    batch, heads, queries, _ = q.shape
    real_keys, offset = ~padding[:, 0, 0], k.shape[2] - queries
    # In cross-attention, the padding of the keys says nothing about the queries.
    real_rows = real_keys.new_ones(batch, queries) if window == EVERYTHING and offset else real_keys[:, offset:]
    q_lengths, kv_lengths = real_rows.sum(1).tolist(), real_keys.sum(1).tolist()
    own_q, own_k, own_v = q.transpose(1, 2)[real_rows], k.transpose(1, 2)[real_keys], v.transpose(1, 2)[real_keys]
    blocks = _blocks_of_each(layer, own_q.split(q_lengths), own_k.split(kv_lengths))
    options: Any = {"block_shape": layer.block_shape, "q_lengths": q_lengths, "kv_lengths": kv_lengths}
    rows = block_sparse_attention(
        own_q, own_k, own_v, blocks, layout="TND", window=window, **options, **layer.modifiers
    )

    # The padding tokens that see a key get what stock attention gives them.
    seeing = ~real_rows & (real_keys.cumsum(1)[:, offset:] > 0) if window[1] == 0 else ~real_rows
    if seeing.any():
        size = layer.block_shape[0]
        wanted = pad(seeing, (0, -queries % size)).view(batch, 1, -1, size).any(3, keepdim=True)
        out = layer.launch(q, k, v, wanted, window=window, hide=padding)
    else:
        out = rows.new_zeros(batch, queries, heads, v.shape[3])
    return out.index_put((real_rows,), rows)


def _can_be_packed(window: Window, padding: Tensor) -> bool:
    """Closing holes would bring more keys into a window."""
    return not is_tracing(padding) and (window[0] is None or bool(pad(~padding, (1, 1)).diff().sum(3).max() <= 2))


def _check_broadcasts(mask: Tensor, name: str, shape: tuple[int, ...]) -> None:
    if mask.ndim != 4 or any(size != 1 and size != whole for size, whole in zip(mask.shape, shape, strict=True)):
        raise ValueError(f"{name} has shape {tuple(mask.shape)}, expected 4 dims that broadcast to {shape}")


def _filled_keys(k: Tensor, hidden: Tensor, queries: int) -> int:
    """A written mask has no offsets, but a static cache's empty slots are zeros at the end that no query sees."""
    used = ~hidden.flatten(0, 2).all(0) | k.any(3).flatten(0, 1).any(0)
    return max(queries, int((used * torch.arange(1, k.shape[2] + 1, device=k.device)).max()))


def attend(layer: Layer, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, bias: Tensor | None = None) -> Tensor:
    """From [batch, heads, tokens, features] to [batch, tokens, heads, features]. With no mask, every key is seen."""
    if q.shape[0] == 1 and k.shape[0] > 1:  # learned queries, which all sequences share
        q = q.expand(k.shape[0], -1, -1, -1)
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    if bias is not None:
        bias = bias[(None,) * (4 - bias.ndim)]
        _check_broadcasts(bias, "position_bias", (batch, heads, queries, keys))
        bias = bias if bias.stride(3) == 1 else bias.contiguous()  # T5's has the heads last

    window, hide, filled = EVERYTHING, None, keys
    if isinstance(mask, ModelMask) and not mask.was_read:
        if mask.hides == "nothing" and mask.window == EVERYTHING and mask.hidden.shape[3] == mask.shape[3]:
            mask = None  # as for eager attention, so it need not have the right shape
        elif mask.shape == (batch, 1, queries, keys):
            window, hide, filled = mask.window, None if mask.hides == "nothing" else mask.hidden, mask.hidden.shape[3]
            if (
                mask.hides == "padding"
                and layer.is_sparse(queries)
                and bias is None
                and layer.row_sinks is None
                and _can_be_packed(window, mask.hidden)
            ):
                return _attend_unpadded(layer, q, k[:, :, :filled], v[:, :, :filled], window, mask.hidden)
            mask = None
    if mask is not None:  # the model or its caller wrote it
        _check_broadcasts(mask, "attention_mask", (batch, heads, queries, keys))
        hidden = ~mask if mask.dtype == torch.bool else mask <= _HIDING_BIAS
        if layer.is_sparse(queries) and queries < keys:
            filled = _filled_keys(k, hidden, queries)
        if mask.dtype == torch.bool:
            hide = hidden[..., :filled]
        else:
            added = mask.masked_fill(hidden, -torch.inf)
            bias = added if bias is None else bias + added
    if filled < keys:
        k, v, bias = k[:, :, :filled], v[:, :, :filled], None if bias is None else bias[..., :filled]
    return layer.launch(q, k, v, layer.blocks(q, k), window=window, hide=hide, bias=bias)
