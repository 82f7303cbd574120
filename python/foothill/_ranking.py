"""Ranks key blocks by the scores of pooled tokens. Sizes may be symbolic, and every array is made where `q` lies."""

import math
from typing import Any

import numpy as np

from foothill import _arrays


def block_ends(tokens: int, block: int, xp: Any = np, device: Any = "cpu") -> tuple[Any, Any]:
    """The first and the last token of each block."""
    first = xp.arange((tokens + block - 1) // block, device=device) * block
    return first, (first + block).clip(max=tokens) - 1


def _pooled(x: Any, tokens: int, block: int) -> Any:
    """The mean of each block's tokens, in float32."""
    xp = _arrays.namespace(x)
    if xp is not np and xp.compiler.is_compiling():
        # One graph serves lengths with and without a short last block, and the compiler fuses the copy into the sum.
        first, last = block_ends(tokens, block, xp, x.device)
        members = first[:, None] + xp.arange(block, device=x.device)
        sums = x[:, :, members.clip(max=tokens - 1)].masked_fill((members >= tokens)[..., None], 0).float().sum(3)
        return (sums / (last - first + 1)[:, None]).to(x.dtype).float()
    batch, heads, _, size = x.shape
    whole = tokens // block
    means = [x[:, :, : whole * block].reshape(batch, heads, whole, block, size).mean(3)]
    if tokens % block:
        means.append(x[:, :, None, whole * block :].mean(3))
    return xp.asarray(xp.concatenate(means, 2), dtype=xp.float32, device=x.device)


class Ranking:
    """Each query block's key blocks, from the strongest to the weakest."""

    def __init__(
        self, q: Any, k: Any, scale: float | None, causal: bool, keep: Any | None, height: int, width: int
    ) -> None:
        xp = _arrays.common_namespace(q, k, k)
        if q.ndim != 4 or k.ndim != 4 or q.shape[::3] != k.shape[::3] or not k.shape[1] or q.shape[1] % k.shape[1]:
            raise ValueError(
                f"q is {tuple(q.shape)} and k is {tuple(k.shape)}, expected [batch, heads, tokens, features] with "
                "the heads of q a multiple of those of k"
            )
        if xp is not np:
            q, k = q.detach(), k.detach()
        (batch, heads, queries, size), (_, kv_heads, keys, _) = q.shape, k.shape
        queries, keys = _arrays.on_host(queries), _arrays.on_host(keys)  # torch.jit.trace cannot follow their branches
        pooled_q, pooled_k = _pooled(q, queries, height), _pooled(k, keys, width)
        shape = (batch, heads, pooled_q.shape[2], pooled_k.shape[2])
        grouped = pooled_q.reshape(batch, kv_heads, heads // kv_heads * shape[2], size)
        first_key, last_key = block_ends(keys, width, xp, q.device)
        # A short last block holds fewer keys, and so less attention.
        log_keys = xp.log(xp.asarray(last_key - first_key + 1, dtype=xp.float32, device=q.device))
        self.scores = (grouped @ pooled_k.mT).reshape(shape) * (size**-0.5 if scale is None else scale) + log_keys

        self.allowed = xp.ones(shape[2:], dtype=xp.bool, device=q.device)
        self.forced = ~self.allowed if keep is None else _arrays.beside(q, keep) != 0
        sizes = zip(self.forced.shape[::-1], shape[::-1], strict=False)
        if self.forced.ndim > 4 or any(given != wanted and given != 1 for given, wanted in sizes):
            raise ValueError(f"keep is {tuple(self.forced.shape)}, which does not broadcast to {shape}")
        if causal:
            first_query, last_query = block_ends(queries, height, xp, q.device)
            self.allowed = first_key <= last_query[:, None] + (keys - queries)
            # With the diagonal kept, no query is left without a key.
            self.forced = self.forced | (last_key >= first_query[:, None] + (keys - queries))
            self.scores = xp.where(self.allowed, self.scores, -1e30)
        self.order = xp.where(self.forced & self.allowed, -math.inf, -self.scores).argsort(stable=True)

    def strongest(self, count: Any) -> Any:
        return ((self.order.argsort() < count) | self.forced) & self.allowed
