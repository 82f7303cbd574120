"""A FlexAttention BlockMask as the engine takes it: the kept blocks, and a token mask for each partial one."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, noop_mask
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from foothill import _attention_ops
from foothill._attention_call import Extras, Settings

_DROPPED, _PARTIAL, _FULL = 0, 1, 2
_KEY_ALIGNMENT = 16
# mask_mod's temporaries are mostly int64, and should stay in the cache.
_SCORES_AT_A_TIME = 2**18
# The patterns of one launch take this much, or as much as q does.
_PATTERN_BYTES = 2**24


def _listed(counts: Tensor, indices: Tensor, columns: int) -> Tensor:
    """[..., columns]: whether each is among the first `counts` of `indices`."""
    used = torch.arange(indices.shape[-1], device=indices.device) < counts[..., None]
    places = torch.where(used & (indices < columns), indices, columns).long()
    return used.new_zeros(*counts.shape, columns + 1).scatter_(-1, places, True)[..., :columns]


class _Blocks:
    """The engine's key blocks are a multiple of 16 keys, so one may join several of the mask's."""

    def __init__(self, mask: BlockMask, batch: int, heads: int, device: torch.device) -> None:
        self.mask_mod, self.lengths, (queries, self.own_keys) = mask.mask_mod, mask.seq_lengths, mask.BLOCK_SIZE
        self.shape = queries, math.lcm(self.own_keys, _KEY_ALIGNMENT)
        rows, columns = -(-self.lengths[0] // queries), -(-self.lengths[1] // self.own_keys)
        states = _listed(mask.kv_num_blocks, mask.kv_indices, columns).to(torch.int8)
        if mask.full_kv_num_blocks is not None and mask.full_kv_indices is not None:
            states = states.masked_fill(_listed(mask.full_kv_num_blocks, mask.full_kv_indices, columns), _FULL)
        if self.mask_mod is noop_mask:
            states = states.masked_fill(states == _PARTIAL, _FULL)
        states = states[(None,) * (4 - states.ndim)][:, :, :rows].to(device)
        if states.shape[0] not in (1, batch) or states.shape[1] not in (1, heads):
            raise ValueError(f"block_mask has shape {mask.shape}, expected a batch of {batch} and {heads} heads, or 1")
        joined = self.shape[1] // self.own_keys
        self.states = pad(states, (0, -columns % joined, 0, rows - states.shape[2])).unflatten(3, (-1, joined))
        self.kept = (self.states != _DROPPED).any(4)
        self.partial = self.kept & (self.states != _FULL).any(4)

        # As in FlexAttention, mask_mod gets each sequence and head, even where the lists are shared. vmap gives a
        # stride of 0 where it does not use them.
        self.spread = [batch if states.shape[0] == 1 else 1, heads if states.shape[1] == 1 else 1]
        if self.spread != [1, 1]:
            first = torch.zeros(1, dtype=torch.int64, device=device)
            probe = self._mask_at(first, first, first[None], first[None])
            self.spread = [1 if probe.stride(axis) == 0 else self.spread[axis] for axis in (0, 1)]

    def _mask_at(self, sequences: Tensor, heads: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        """[spread sequences, spread heads, blocks, queries, keys]."""
        over_keys = torch.vmap(self.mask_mod, (None, None, None, 0))
        over_blocks = torch.vmap(torch.vmap(over_keys, (None, None, 0, None)))

        def shifted(sequence: Tensor, head: Tensor) -> Tensor:
            return over_blocks(sequences + sequence, heads + head, queries, keys)

        shifts = (torch.arange(count, device=keys.device) for count in self.spread)
        return torch.vmap(torch.vmap(shifted, (None, 0)), (0, None))(*shifts)

    def _patterns_at(self, places: Tensor) -> Tensor:
        sequences, heads, rows, columns = places.unbind(1)
        queries, keys = (
            (blocks[:, None] * size + torch.arange(size, device=places.device)).clamp(max=length - 1)
            for blocks, size, length in zip((rows, columns), self.shape, self.lengths, strict=True)
        )
        visible = self._mask_at(sequences, heads, queries, keys)
        if visible.dtype != torch.bool or visible.ndim != 5:
            raise TypeError(f"mask_mod gives {visible.dtype} of shape {tuple(visible.shape[5:])}, expected one bool")
        if self.shape[1] == self.own_keys:
            return visible
        states = self.states[sequences, heads, rows, columns].repeat_interleave(self.own_keys, 1)[:, None]
        return torch.where(states == _PARTIAL, visible, states == _FULL)

    def patterns(self, partial: Tensor) -> tuple[Tensor, Tensor]:
        """The ids and the patterns of some of the partial blocks."""
        places = partial.nonzero()
        if torch.compiler.is_compiling():  # two spare ones, since it must know that the count is neither 0 nor 1
            places = pad(places, (0, 0, 0, 2))
        count, copies = places.shape[0], self.spread[0] * self.spread[1]
        ids = partial.flatten().cumsum(0).view(partial.shape) - 1
        starts = torch.arange(copies, device=partial.device).view(*self.spread, 1, 1) * count
        ids = torch.where(partial, ids + starts, -1).int()
        if torch.compiler.is_compiling():  # which fuses the temporaries away
            return ids, self._patterns_at(places).flatten(0, 2).contiguous()
        patterns = partial.new_empty(*self.spread, count, *self.shape)
        step = max(_SCORES_AT_A_TIME // (copies * self.shape[0] * self.shape[1]), 1) if partial.is_cpu else count or 1
        for first in range(0, count, step):
            patterns[:, :, first : first + step] = self._patterns_at(places[first : first + step])
        return ids, patterns.flatten(0, 2)

    def row_runs(self, budget: int) -> list[slice]:
        """Runs of query blocks whose patterns fit the budget, or single ones."""
        block_bytes = self.spread[0] * self.spread[1] * self.shape[0] * self.shape[1]
        runs, start, used = [], 0, 0
        for row, count in enumerate(self.partial.sum((0, 1, 3)).tolist()):
            if used and used + count * block_bytes > budget:
                runs.append(slice(start, row))
                start, used = row, 0
            used += count * block_bytes
        return [*runs, slice(start, None)]


def _checked_blocks(mask: Any, q: Tensor, k: Tensor, table: Any, settings: Settings) -> _Blocks:
    if not isinstance(mask, BlockMask) or not isinstance(q, Tensor):
        raise TypeError(f"block_mask is a {type(mask).__name__} and q a {type(q).__name__}, expected PyTorch's types")
    if settings.layout == "TND":
        raise ValueError("a BlockMask needs a batch axis: give packed sequences as one, and part them in mask_mod")
    if tuple(settings.block_shape) not in ((128, 128), tuple(mask.BLOCK_SIZE)):
        raise ValueError(f"block_shape is {settings.block_shape}, but block_mask has blocks of {mask.BLOCK_SIZE}")
    tokens = settings.layout.index("S")
    lengths = q.shape[tokens], k.shape[tokens] * (1 if table is None else table.shape[-1])
    if tuple(mask.seq_lengths) != lengths:
        raise ValueError(f"block_mask was made for lengths of {mask.seq_lengths}, but they are {lengths}")
    return _Blocks(mask, q.shape[0], q.shape[settings.layout.index("N")], q.device)


def attend(
    q: Tensor, k: Tensor, v: Tensor, scale: Any, mask: Any, hide: Any, table: Any, extras: Extras, settings: Settings
) -> tuple[Tensor, Tensor]:
    blocks = _checked_blocks(mask, q, k, table, settings)
    if table is None and k.shape[0] == v.shape[0] == 1:  # FlexAttention lets a batch share its keys
        k, v = (x.expand(q.shape[0], *x.shape[1:]) for x in (k, v))
    if extras.kv_block_counts is not None and blocks.shape[1] != blocks.own_keys:
        raise ValueError(f"kv_block_counts needs blocks of a multiple of 16 keys, but they have {blocks.own_keys}")
    settings = settings._replace(block_shape=blocks.shape, most_lengths=blocks.lengths)

    checksums: dict[int, int] = {}

    def attend_rows(rows: slice | None, *_watched: Any) -> tuple[Tensor, Tensor]:
        kept, partial = blocks.kept, blocks.partial
        if rows is not None:
            chosen = kept.new_zeros(kept.shape[2], 1)
            chosen[rows] = True
            kept, partial = kept & chosen, partial & chosen
        ids, patterns = (
            (None, None)
            if blocks.mask_mod is noop_mask and blocks.shape[1] == blocks.own_keys
            else blocks.patterns(partial)
        )
        if rows is not None and patterns is not None:
            checksum = zlib.crc32(patterns.numpy(force=True).data)
            if checksums.setdefault(rows.start, checksum) != checksum:
                raise RuntimeError(
                    "mask_mod gives other answers than in the forward pass: what it captures has changed"
                )
        more = extras._replace(pattern_ids=ids, patterns=patterns)
        out, lse = _attention_ops.attention(q, k, v, scale, kept, hide, table, *more, *settings)
        return out, lse

    runs = [] if torch.compiler.is_compiling() else blocks.row_runs(max(_PATTERN_BYTES, q.numel() * q.element_size()))
    if len(runs) <= 1:
        return attend_rows(None)
    return _attend_in_runs(
        attend_rows, runs, (q, k, v, scale, hide, *extras), blocks.shape[0], settings.layout.index("S")
    )


def _attend_in_runs(
    attend_rows: Callable[..., Any], runs: list[slice], inputs: tuple[Any, ...], block_queries: int, token_axis: int
) -> tuple[Tensor, Tensor]:
    """Where most blocks are partial, all their patterns would be an S x S buffer. Each run's are made again later.

    The inputs are listed so that autograd notices a change to one.
    """
    outs, lses = [], []
    for rows in runs:
        tokens = slice(rows.start * block_queries, rows.stop and rows.stop * block_queries)
        own = (*[slice(None)] * token_axis, tokens)
        out, lse = checkpoint(attend_rows, rows, *inputs, use_reentrant=False, preserve_rng_state=False)
        outs.append(out[own].clone())
        lses.append(lse[own].clone())
    return torch.cat(outs, token_axis), torch.cat(lses, token_axis)
