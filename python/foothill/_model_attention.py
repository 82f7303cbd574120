"""The attention of one layer of a transformers model, as calls of Foothill's operators."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.utils.import_utils import is_tracing

from foothill._attention import Window, block_sparse_attention
from foothill._model_mask import EVERYTHING, ModelMask, outside
from foothill._self_attention import self_attention

_LARGEST_BLOCK_SPARSE_HEAD = 256


class Layer(NamedTuple):
    scale: float | None
    builder: Callable[[Tensor, Tensor], Any] | None = None
    block_shape: tuple[int, int] = (128, 128)

    def is_sparse(self, queries: int) -> bool:
        return self.builder is not None and queries > self.block_shape[0]


def _attend_wide(layer: Layer, q: Tensor, k: Tensor, v: Tensor, window: Window, hide: Tensor | None) -> Tensor:
    """Only self_attention takes these heads. It needs as many queries as keys, so the fewer are padded in front."""
    (batch, _, queries, size), keys = q.shape, k.shape[2]
    if layer.is_sparse(queries) or (torch.is_grad_enabled() and any(x.requires_grad for x in (q, k, v))):
        raise NotImplementedError(
            f'attn_implementation="foothill" has no mask builder and no gradient for a head size of '
            f"{max(size, v.shape[3])}, only up to {_LARGEST_BLOCK_SPARSE_HEAD}"
        )
    tokens = max(queries, keys)
    options: dict[str, Any] = {"window": window}
    if hide is not None or keys < queries or (window != EVERYTHING and window[1] != 0):
        hidden = outside(window, queries, keys, q.device)
        hidden = pad(hidden if hide is None else hidden | hide, (tokens - keys, 0, tokens - queries, 0), value=True)
        options = {"bias": q.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)}
    q, k, v = (pad(x.transpose(1, 2), (0, 0, 0, 0, tokens - x.shape[2], 0)).flatten(0, 1) for x in (q, k, v))
    out = self_attention(q, k, v, [tokens] * batch, scale=layer.scale, **options)
    return out.view(batch, tokens, *out.shape[1:])[:, -queries:].contiguous()


def _attend(layer: Layer, q: Tensor, k: Tensor, v: Tensor, window: Window, hide: Tensor | None = None) -> Tensor:
    """One launch, from [batch, heads, tokens, features] to [batch, tokens, heads, features]."""
    (_, _, queries, size), value_size = q.shape, v.shape[3]
    if max(size, value_size) > _LARGEST_BLOCK_SPARSE_HEAD:
        return _attend_wide(layer, q, k, v, window, hide)
    blocks = layer.builder(q, k) if layer.builder is not None and layer.is_sparse(queries) else None
    scale = size**-0.5 if layer.scale is None else layer.scale
    if value_size < size:  # the operator has one head size
        v = pad(v, (0, size - value_size))
    elif value_size > size:
        q, k = (pad(x, (0, value_size - size)) for x in (q, k))
    out: Tensor = block_sparse_attention(
        *(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), blocks),
        block_shape=layer.block_shape,
        layout="BSND",
        scale=scale,
        window=window,
        hide=None if hide is None else hide.expand(-1, -1, queries, k.shape[2]),
    )
    return out if value_size >= size else out[..., :value_size].contiguous()


def _runs(flags: Tensor) -> list[slice]:
    edges = pad(flags, (1, 1)).diff().nonzero()[:, 0].tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _selection(flags: Tensor) -> slice | Tensor:
    """A slice where the tokens are adjacent, so that the cache is not copied."""
    runs = _runs(flags)
    return runs[0] if len(runs) == 1 else flags.nonzero()[:, 0]


def _within_reach(rows: slice, keys: slice, offset: int, window: Window) -> tuple[slice, slice, Window]:
    """Cuts off the queries that see none of the keys, and the keys after all that are seen. Query 0 is at `offset`.

    The window that comes back is the same band, with the last of these queries at the last of these keys.
    """
    before, after = window
    start = rows.start if after is None else max(rows.start, keys.start - after - offset)
    stop = rows.stop if before is None else min(rows.stop, keys.stop + before - offset)
    key_stop = keys.stop if after is None else min(keys.stop, offset + stop + after)
    shift = key_stop - offset - stop
    window = (None if before is None else before + shift, None if after is None else after - shift)
    return slice(start, stop), slice(keys.start, key_stop), window


def _attend_each_sequence(layer: Layer, q: Tensor, k: Tensor, v: Tensor, window: Window, padding: Tensor) -> Tensor:
    """Padded keys cost nothing, and a builder's blocks start at each sequence's first real token."""
    batch, heads, queries, _ = q.shape
    offset = k.shape[2] - queries
    out = q.new_zeros(batch, queries, heads, v.shape[3])
    dense = layer._replace(builder=None)
    for index, real in enumerate(~padding[:, 0, 0]):
        if not (runs := _runs(real)):
            continue
        one, has_holes, dense_rows = slice(index, index + 1), len(runs) > 1, [slice(0, queries)]
        if layer.is_sparse(queries):
            if has_holes and window[0] is not None:  # closing the holes would bring more keys into the window
                out[one] = _attend(layer, q[one], k[one], v[one], window, padding[one])
                continue
            # In cross-attention, the padding of the keys says nothing about the queries.
            real_rows = real.new_ones(queries) if window == EVERYTHING and offset else real[offset:]
            dense_rows = _runs(~real_rows)
            if real_rows.any():
                rows, keys = _selection(real_rows), _selection(real)
                out[one, rows] = _attend(layer, q[one, :, rows], k[one, :, keys], v[one, :, keys], window)
        for each in dense_rows:
            rows, keys, band = _within_reach(each, slice(runs[0].start, runs[-1].stop), offset, window)
            if rows.start < rows.stop:
                holes = padding[one, ..., keys] if has_holes else None
                out[one, rows] = _attend(dense, q[one, :, rows], k[one, :, keys], v[one, :, keys], band, holes)
    return out


def _hidden_by(mask: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Reads a mask that the model or its caller wrote."""
    if mask.ndim != 4 or any(size != 1 and size != whole for size, whole in zip(mask.shape, shape, strict=True)):
        raise ValueError(f"attention_mask has shape {tuple(mask.shape)}, expected 4 dims that broadcast to {shape}")
    if mask.dtype == torch.bool:
        return ~mask
    hidden = mask <= -1e4
    only_hides = ((mask == 0) | hidden).all()
    refusal = 'attn_implementation="foothill" takes masks that hide keys, but no other bias'
    if is_tracing(mask):
        torch._assert_async(only_hides, refusal)
    elif not only_hides:
        raise NotImplementedError(refusal)
    if mask.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError('attn_implementation="foothill" has no gradient for a learned bias in the mask')
    return hidden


def _filled_keys(k: Tensor, hidden: Tensor, queries: int) -> int:
    """A written mask has no offsets, but a static cache's empty slots are zeros at the end that no query sees."""
    used = ~hidden.flatten(0, 2).all(0) | k.any(3).flatten(0, 1).any(0)
    return max(queries, int((used * torch.arange(1, k.shape[2] + 1, device=k.device)).max()))


def attend(layer: Layer, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """From [batch, heads, tokens, features] to [batch, tokens, heads, features]. With no mask, every key is seen."""
    if q.shape[0] == 1 and k.shape[0] > 1:  # learned queries, which all sequences share
        q = q.expand(k.shape[0], -1, -1, -1)
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    if isinstance(mask, ModelMask) and not mask.was_read:
        hidden, filled = mask.hidden, mask.hidden.shape[3]
        if mask.hides == "nothing" and mask.window == EVERYTHING and filled == mask.shape[3]:
            mask = None  # as for eager attention, so it need not have the right shape
        elif mask.shape == (batch, 1, queries, keys):
            if filled < keys:
                k, v = k[:, :, :filled], v[:, :, :filled]
            is_small = queries == 1 and mask.window[0] is not None  # too little work for a launch for each sequence
            if mask.hides == "padding" and not is_small and not is_tracing(hidden):
                return _attend_each_sequence(layer, q, k, v, mask.window, hidden)
            return _attend(layer, q, k, v, mask.window, None if mask.hides == "nothing" else hidden)
    if mask is None:
        return _attend(layer, q, k, v, EVERYTHING)
    hidden = _hidden_by(mask, (batch, heads, queries, keys))
    if layer.is_sparse(queries) and queries < keys:
        filled = _filled_keys(k, hidden, queries)
        k, v, hidden = k[:, :, :filled], v[:, :, :filled], hidden[..., :filled]
    return _attend(layer, q, k, v, EVERYTHING, hidden)
