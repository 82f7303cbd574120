"""The order of one call's tokens, and attention in that order. All of it is tensor arithmetic on symbolic sizes."""

import copy
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from foothill import _diffusers_steps
from foothill._attention import block_sparse_attention

_AXIS_BITS = 20  # of a tile's key, for each of its three coordinates


class Tokens(NamedTuple):
    """The sequence that a model's self-attention runs over."""

    places: Tensor  # [tokens, 3]: the frame, row and column of each token that is not text
    first_frame: int = 0  # how many of those, from the start, see all and are seen by all
    text_before: int = 0
    text_after: int = 0


def _tile_by_tile(places: Tensor, first_frame: int, tile: tuple[int, int, int]) -> Tensor:
    """Whole tiles, which each fill a block, then the cut ones packed together, and last the first frame."""
    in_first_frame = (torch.arange(places.shape[0], device=places.device) < first_frame).long()
    frames, rows, columns = places.long().unbind(1)
    frames = (frames - in_first_frame.max()).clamp(min=0)  # tiles start after a first frame that stands apart
    keys = frames // tile[0] * 2**_AXIS_BITS + rows // tile[1]
    keys = keys * 2**_AXIS_BITS + columns // tile[2] + in_first_frame * 2 ** (3 * _AXIS_BITS + 1)
    ascending = keys.sort().values
    members = torch.searchsorted(ascending, keys, right=True) - torch.searchsorted(ascending, keys)
    return torch.argsort(keys + (members != math.prod(tile)) * 2 ** (3 * _AXIS_BITS), stable=True)


class Plan:
    """What the layers need of one call of the model.

    It travels with the rotary tables, since checkpointing may run the layers again after other calls. It is no
    dataclass, or wrappers that move a layer's arguments would copy it.
    """

    def __init__(self, tokens: Tokens, tile: tuple[int, int, int], density: float, call: Tensor | None) -> None:
        self.call, self.block, self.sparse = call, math.prod(tile), True
        places, first_frame, text_before, text_after = tokens
        grid = places.shape[0]
        numbers = torch.arange(text_before + grid + text_after, device=places.device)
        # What stays dense comes last, so that it spreads over few blocks.
        tiled = _tile_by_tile(places, first_frame, tile) + text_before
        self.order = torch.cat([tiled, numbers[:text_before], numbers[text_before + grid :]])
        self.inverse = torch.empty_like(numbers).scatter(0, self.order, numbers)
        blocks, sparse_blocks = (numbers.shape[0] + self.block - 1) // self.block, (grid - first_frame) // self.block
        self.dense_blocks = torch.arange(blocks, device=places.device) >= sparse_blocks
        # As a number, it would make a compiled layer hold to its value.
        self.blocks_in_row = self.dense_blocks.sum() + ((~self.dense_blocks).sum().double() * density).ceil().long()

    def for_layer(self) -> "Plan":
        """A dense step needs no order and no mask. But a compiled layer serves every step, so its mask keeps all."""
        if self.call is None or torch.compiler.is_compiling() or not _diffusers_steps.is_dense(self.call):
            return self
        plan = copy.copy(self)
        plan.sparse = False
        return plan

    def tiled(self, x: Tensor, axis: int = 1) -> Tensor:
        if x.shape[axis] != self.order.shape[0]:
            raise ValueError(f"attention got {x.shape[axis]} tokens, expected all {self.order.shape[0]} of the model's")
        return x.index_select(axis, self.order.to(x.device)) if self.sparse else x

    def _mask(self, layer: Tensor, q: Tensor, k: Tensor) -> Tensor:
        dense, count = self.dense_blocks.to(q.device), self.blocks_in_row.to(q.device)
        choice = q.detach().transpose(1, 2), k.detach().transpose(1, 2), dense[:, None] | dense, count
        if self.call is None:
            return _diffusers_steps.strongest_blocks(*choice, self.block)
        mask: Tensor = _diffusers_steps.mask_of_call(self.call, layer, *choice, self.block)
        return mask

    def keys_in_blocks(self, lengths: Tensor) -> Tensor:
        """[batch, key blocks], for sequences that end in padding. It stays at the end when the tokens are tiled."""
        starts = torch.arange(self.dense_blocks.shape[0], device=lengths.device) * self.block
        return (lengths[:, None] - starts).clamp(0, self.block).int()

    def attend(self, layer: Tensor, q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
        """From tiled [batch, tokens, heads, features] to [batch, tokens, all features], in the model's order."""
        mask = self._mask(layer, q, k) if self.sparse else None
        block_shape = self.block, self.block
        out: Tensor = block_sparse_attention(q, k, v, mask, block_shape=block_shape, layout="BSND", **options)
        return out.flatten(2).index_select(1, self.inverse.to(out.device)) if self.sparse else out.flatten(2)
