"""Block-sparse self-attention for the Wan video transformers of Hugging Face diffusers."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from diffusers.models.transformers.transformer_wan import WanTransformer3DModel
from torch import Tensor

from foothill import masks
from foothill._attention import block_sparse_attention

__all__ = ["disable", "enable"]

# Guidance calls the model a few times at one timestep. Each call has its own masks, and later ones keep none.
_CALLS_THAT_KEEP_MASKS = 4


class _Tiling:
    """The order of one grid's tokens. The first frame comes last and apart, so that it spreads over few blocks."""

    def __init__(self, grid: tuple[int, int, int], tile: tuple[int, int, int], device: torch.device) -> None:
        frames, height, width = self.grid = grid
        later = masks.tile_order((frames - 1, height, width), tile) + height * width
        order = np.concatenate([later, masks.tile_order((1, height, width), tile)])
        self.order = torch.as_tensor(order, device=device)
        self.inverse = self.order.argsort()
        block = math.prod(tile)
        first_frame = torch.arange(math.ceil(len(order) / block), device=device) >= len(later) // block
        self.first_frame = first_frame[:, None] | first_frame


class _Forward:
    """What the layers need of one call of the model.

    It travels with the rotary tables, since checkpointing may run the layers again after other calls. It is no
    dataclass, or wrappers that move a layer's arguments would copy it.
    """

    def __init__(self, tiling: _Tiling, sparse: bool, kept_masks: dict[int, Tensor] | None) -> None:
        self.tiling, self.sparse = tiling, sparse
        self.kept_masks = kept_masks  # by layer, shared with the steps that reuse them, and never changed once set

    def mask(self, layer: int, q: Tensor, k: Tensor, density: float, block_shape: tuple[int, int]) -> Tensor:
        if self.kept_masks is not None and layer in self.kept_masks:
            return self.kept_masks[layer]
        always = self.tiling.first_frame.to(q.device)
        # Each row's first-frame blocks come on top of its share of the others.
        fixed = int(always[0].sum())
        blocks = fixed + math.ceil(density * (len(always) - fixed))
        mask = masks.top_k(q.transpose(1, 2), k.transpose(1, 2), blocks, keep=always, block_shape=block_shape)
        if self.kept_masks is not None:
            self.kept_masks[layer] = mask
        return mask


@dataclass
class _Schedule:
    """Follows the denoising loop from the timesteps that the model is given."""

    dense_steps: int
    reuse_steps: int
    tile: tuple[int, int, int]
    tiling: _Tiling = field(init=False)
    video: tuple[Any, ...] = ()
    timestep: float = -math.inf
    step: int = 0
    call: int = 0  # within the step
    kept_masks: dict[int, dict[int, Tensor]] = field(default_factory=dict)  # by call and layer

    def before_call(self, model: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        follows_steps = self.dense_steps > 0 or self.reuse_steps > 1
        if follows_steps and torch.jit.is_tracing():  # type: ignore[attr-defined]
            raise NotImplementedError("a trace cannot follow the steps: enable with dense_steps=0 and reuse_steps=1")
        if follows_steps and torch._C._current_graph_task_id() != -1:
            raise NotImplementedError(
                "a recomputed model cannot follow the steps: use its enable_gradient_checkpointing(), or enable with "
                "dense_steps=0 and reuse_steps=1"
            )
        given = dict(zip(("hidden_states", "timestep"), arguments, strict=False)) | keywords
        latents, timestep = given["hidden_states"], float(given["timestep"].max())
        video = (latents.shape, latents.device)
        if video != self.video:
            sizes = zip(latents.shape[2:], model.config.patch_size, strict=True)
            frames, height, width = (size // patch for size, patch in sizes)
            self.tiling = _Tiling((frames, height, width), self.tile, latents.device)
        if video != self.video or timestep > self.timestep:  # a new video starts
            self.step = self.call = 0
            self.kept_masks.clear()
        elif timestep < self.timestep:
            self.step, self.call = self.step + 1, 0
            if (self.step - self.dense_steps) % self.reuse_steps == 0:
                self.kept_masks.clear()
        else:
            self.call += 1
        self.video, self.timestep = video, timestep

    def after_rope(self, _rope: Any, _arguments: Any, tables: tuple[Tensor, Tensor]) -> tuple[Any, ...]:
        if not self.video:
            raise RuntimeError("foothill.diffusers follows the steps by a hook: call the model, and not its forward()")
        keeps = self.reuse_steps > 1 and self.call < _CALLS_THAT_KEEP_MASKS
        kept_masks = self.kept_masks.setdefault(self.call, {}) if keeps else None
        return *tables, _Forward(self.tiling, self.step >= self.dense_steps, kept_masks)


def _before_attention(attention: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """A layer that has since been given another processor gets the rotary tables alone."""
    if isinstance(attention.processor, _SparseProcessor) or len(arguments) != 4 or arguments[3] is None:
        return None
    return *arguments[:3], arguments[3][:2]


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Wan's rotary embedding. Features turn in adjacent pairs, and the tables repeat each entry for its pair."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * torch.complex(cos[..., ::2].float(), sin[..., ::2].float())).flatten(-2)


@dataclass(eq=False)
class _SparseProcessor:
    density: float
    block_shape: tuple[int, int]
    layer: int
    replaced: Any
    hooks: list[torch.utils.hooks.RemovableHandle]

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: Tensor | None = None,
        rotary_emb: tuple[Tensor, Tensor, _Forward] | None = None,
    ) -> Any:
        if encoder_hidden_states is not None or attention_mask is not None or rotary_emb is None:
            raise NotImplementedError("foothill.diffusers takes Wan's self-attention only: rotary, and with no mask")
        if len(rotary_emb) != 3:
            raise RuntimeError("foothill.diffusers needs the rotary tables as the model's own rope returned them")
        x, cos, sin, forward = hidden_states, *rotary_emb
        tiling, sparse = forward.tiling, forward.sparse
        if hidden_states.shape[1] != len(tiling.order):
            raise ValueError(f"attention got {hidden_states.shape[1]} tokens, expected the whole grid {tiling.grid}")

        # Before the projections, there is one tensor to reorder and not three.
        if sparse:
            x, cos, sin = (each.index_select(1, tiling.order.to(x.device)) for each in (x, cos, sin))
        q, k, v = attn.to_qkv(x).chunk(3, -1) if attn.fused_projections else (attn.to_q(x), attn.to_k(x), attn.to_v(x))
        q, k, v = (each.unflatten(2, (attn.heads, -1)) for each in (attn.norm_q(q), attn.norm_k(k), v))
        q, k = _rotated(q, cos, sin).type_as(v), _rotated(k, cos, sin).type_as(v)

        mask = forward.mask(self.layer, q, k, self.density, self.block_shape) if sparse else None
        x = block_sparse_attention(q, k, v, mask, block_shape=self.block_shape, layout="BSND").flatten(2)
        if sparse:
            x = x.index_select(1, tiling.inverse.to(x.device))
        return attn.to_out[1](attn.to_out[0](x))


def enable(
    transformer: torch.nn.Module,
    *,
    density: float = 0.25,
    dense_steps: int = 10,
    reuse_steps: int = 4,
    tile: tuple[int, int, int] = (2, 8, 8),
) -> None:
    """Swaps the self-attention of a WanTransformer3DModel, in place. A second call replaces the first's settings.

    Steps are counted from the timesteps, and a timestep that rises starts a new video.

    Args:
        density: The share of the later frames' key blocks that each query block keeps, chosen by `masks.top_k`. The
            first frame sees all blocks and is seen by all.
        dense_steps: The first steps, which settle the layout of the video, keep every block.
        reuse_steps: The steps that one mask serves.
        tile: The frames, rows and columns of tokens in a block. Their product is a multiple of 16.
    """
    if not 0 < density <= 1:
        raise ValueError(f"density is {density}, expected more than 0 and at most 1")
    if dense_steps < 0 or reuse_steps < 1:
        raise ValueError(f"dense_steps is {dense_steps} and reuse_steps is {reuse_steps}, expected at least 0 and 1")
    if len(tile) != 3 or min(tile) < 1 or math.prod(tile) % 16:
        raise ValueError(f"tile is {tile}, expected 3 positive sizes whose product is a multiple of 16")
    disable(transformer)
    schedule, block = _Schedule(dense_steps, reuse_steps, tile), math.prod(tile)
    attentions = _self_attentions(transformer)
    hooks = [
        transformer.register_forward_pre_hook(schedule.before_call, with_kwargs=True),
        transformer.get_submodule("rope").register_forward_hook(schedule.after_rope),
        *(attention.register_forward_pre_hook(_before_attention) for attention in attentions),
    ]
    for layer, attention in enumerate(attentions):
        attention.set_processor(_SparseProcessor(density, (block, block), layer, attention.processor, hooks))


def disable(transformer: torch.nn.Module) -> None:
    """Puts back the attention that `enable` replaced."""
    for attention in _self_attentions(transformer):
        if isinstance(processor := attention.processor, _SparseProcessor):
            for hook in processor.hooks:
                hook.remove()
            attention.set_processor(processor.replaced)


def _self_attentions(transformer: Any) -> list[Any]:
    if not isinstance(transformer, WanTransformer3DModel):
        kind = type(transformer).__name__
        raise TypeError(f"transformer is a {kind}, expected a WanTransformer3DModel, such as pipeline.transformer")
    return [block.attn1 for block in transformer.blocks]
