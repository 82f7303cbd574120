"""A description of each model that foothill.diffusers takes."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from diffusers import (
    CogVideoXTransformer3DModel,
    FluxTransformer2DModel,
    HunyuanVideoTransformer3DModel,
    WanTransformer3DModel,
    WanVACETransformer3DModel,
)
from diffusers.models.attention_processor import CogVideoXAttnProcessor2_0, FusedCogVideoXAttnProcessor2_0
from diffusers.models.transformers.transformer_flux import FluxAttnProcessor
from diffusers.models.transformers.transformer_hunyuan_video import HunyuanVideoAttnProcessor2_0
from diffusers.models.transformers.transformer_wan import WanAttnProcessor
from torch import Tensor

from foothill import _arrays
from foothill import _diffusers_processors as processors
from foothill._diffusers_plan import Tokens


class Description(NamedTuple):
    tokens: Callable[[Any, dict[str, Any]], Tokens]  # from the model's config and the call's arguments
    stacks: tuple[str, ...]  # the model's lists of blocks
    attention: str  # a block's self-attention
    rope: str | None  # the module that makes the rotary tables. None if they are the argument image_rotary_emb
    stock_processors: tuple[type, ...]
    processor: type[processors.Processor]
    tile: tuple[int, int, int] = (2, 8, 8)


def _video(latents: Tensor, sizes: Any, patch: Any, **text: int) -> Tokens:
    frames, height, width = (size // side for size, side in zip(_arrays.integers(sizes), patch, strict=True))
    numbers = torch.arange(frames * height * width, device=latents.device)
    places = torch.stack([numbers // (height * width), numbers // width % height, numbers % width], 1)
    return Tokens(places, height * width, **text)


def _text_length(given: dict[str, Any]) -> int:
    return _arrays.integer(given["encoder_hidden_states"].shape[1])


def _wan(config: Any, given: dict[str, Any]) -> Tokens:
    latents = given["hidden_states"]
    return _video(latents, latents.shape[2:], config.patch_size)


def _hunyuan_video(config: Any, given: dict[str, Any]) -> Tokens:
    latents, patch = given["hidden_states"], (config.patch_size_t, config.patch_size, config.patch_size)
    return _video(latents, latents.shape[2:], patch, text_after=_text_length(given))


def _cogvideox(config: Any, given: dict[str, Any]) -> Tokens:
    latents, patch = given["hidden_states"], (config.patch_size_t or 1, config.patch_size, config.patch_size)
    return _video(latents, (latents.shape[1], *latents.shape[3:]), patch, text_before=_text_length(given))


def _flux(_config: Any, given: dict[str, Any]) -> Tokens:
    """The caller gives each token's place. Kontext's reference images come as further frames."""
    places = given["img_ids"]
    if places.shape[-1] != 3:
        raise NotImplementedError(f"img_ids has {places.shape[-1]} axes, expected 3: image, row and column")
    return Tokens(places[0] if places.ndim == 3 else places, text_before=_text_length(given))


_JOINT_STACKS = ("transformer_blocks", "single_transformer_blocks")
_WAN = Description(_wan, ("blocks",), "attn1", "rope", (WanAttnProcessor,), processors.WanProcessor)
DESCRIPTIONS = {
    CogVideoXTransformer3DModel: Description(
        _cogvideox,
        ("transformer_blocks",),
        "attn1",
        None,
        (CogVideoXAttnProcessor2_0, FusedCogVideoXAttnProcessor2_0),
        processors.CogVideoXProcessor,
    ),
    FluxTransformer2DModel: Description(
        _flux, _JOINT_STACKS, "attn", "pos_embed", (FluxAttnProcessor,), processors.FluxProcessor, tile=(1, 8, 16)
    ),
    HunyuanVideoTransformer3DModel: Description(
        _hunyuan_video, _JOINT_STACKS, "attn", "rope", (HunyuanVideoAttnProcessor2_0,), processors.HunyuanVideoProcessor
    ),
    WanTransformer3DModel: _WAN,
    WanVACETransformer3DModel: _WAN._replace(stacks=("blocks", "vace_blocks")),
}


def _stock_class(transformer: object) -> Any:
    for kind in DESCRIPTIONS:
        if isinstance(transformer, kind):
            return kind
    names = ", ".join(kind.__name__ for kind in DESCRIPTIONS)
    raise TypeError(f"transformer is a {type(transformer).__name__}, expected a pipeline's transformer: {names}")


def describe(transformer: object) -> Description:
    return DESCRIPTIONS[_stock_class(transformer)]


def argument_names(transformer: object) -> tuple[str, ...]:
    return tuple(inspect.signature(_stock_class(transformer).forward).parameters)[1:]


def self_attentions(transformer: Any, description: Description) -> list[Any]:
    blocks = [block for stack in description.stacks for block in getattr(transformer, stack)]
    return [getattr(block, description.attention) for block in blocks]
