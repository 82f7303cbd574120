"""Appending to flash-attn's key and value caches."""

import torch
from torch import Tensor


def require(holds: Tensor, message: str) -> None:
    """Raises at once on the CPU. A GPU is not waited for: it stops, as at one of PyTorch's bad indices."""
    torch._assert_async(holds.all(), message)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, interleaved: bool) -> Tensor:
    """Turns pairs of the first features of [batch, tokens, heads, features] by the angles at [batch, tokens or 1]."""
    if cos.ndim != 2 or cos.shape != sin.shape or 2 * cos.shape[1] > x.shape[3]:
        raise ValueError(
            f"rotary_cos and rotary_sin have shapes {tuple(cos.shape)} and {tuple(sin.shape)}, expected "
            f"[positions, at most {x.shape[3] // 2}] for both"
        )
    require((positions >= 0) & (positions < cos.shape[0]), "cache_seqlens reaches past the rows of rotary_cos")
    size = 2 * cos.shape[1]
    cos, sin = (table[positions][:, :, None].float() for table in (cos, sin))
    pair_axis = -1 if interleaved else -2
    first, second = x[..., :size].unflatten(3, (-1, 2) if interleaved else (2, -1)).unbind(pair_axis)
    turned = torch.stack([first * cos - second * sin, first * sin + second * cos], pair_axis)
    return torch.cat([turned.flatten(3).to(x.dtype), x[..., size:]], 3)


def append(caches: tuple[Tensor, Tensor], new: tuple[Tensor, Tensor], positions: Tensor, table: Tensor | None) -> None:
    """Writes [batch, tokens, heads, features] at the [batch, tokens] positions. Nothing is written if any is bad."""
    for name, cache, rows in zip("kv", caches, new, strict=True):
        expected = (*positions.shape, *cache.shape[2:])
        if rows.shape != expected or rows.dtype != cache.dtype:
            raise ValueError(f"{name} is {rows.dtype} {tuple(rows.shape)}, expected {cache.dtype} {expected}")
    count, size = caches[0].shape[:2]
    room = size if table is None else size * table.shape[1]
    require((positions >= 0) & (positions < room), "cache_seqlens leaves no room in the cache for k and v")
    if table is None:
        pages = torch.arange(positions.shape[0], device=positions.device)[:, None]
    else:
        pages = table.gather(1, positions // size)
        require((pages >= 0) & (pages < count), "block_table or cache_batch_idx has an index outside k_cache")
    for cache, rows in zip(caches, new, strict=True):
        cache[pages, positions % size] = rows
