"""Block-sparse self-attention for Wan, Wan VACE, HunyuanVideo, CogVideoX and Flux in Hugging Face diffusers."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from foothill import _arrays
from foothill._diffusers_models import Description, argument_names, describe, self_attentions
from foothill._diffusers_plan import Plan
from foothill._diffusers_processors import Processor, WanProcessor
from foothill._diffusers_steps import Steps

__all__ = ["disable", "enable"]

_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _Planner:
    """A model's hooks. They plan each call, and attach the plan to its rotary tables."""

    def __init__(self, transformer: Any, density: float, tile: tuple[int, int, int], steps: Steps | None) -> None:
        self.description, self.density, self.tile, self.steps = describe(transformer), density, tile, steps
        self.names = argument_names(transformer)
        self.plan: Plan | None = None
        self.hooks: list[RemovableHandle] = []

    def before_call(self, model: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _Arguments | None:
        if model._parallel_config is not None:
            raise NotImplementedError("foothill.diffusers takes neither context parallelism nor tensor parallelism")
        if not torch.compiler.is_compiling():
            _warn_if_all_replaced(self_attentions(model, self.description))
        given = dict(zip(self.names, arguments, strict=False)) | keywords
        call = None if self.steps is None else self.steps.begin_call(given["timestep"], given["hidden_states"])
        self.plan = Plan(self.description.tokens(model.config, given), self.tile, self.density, call)
        if self.description.rope is not None:
            return None
        tables = given.get("image_rotary_emb") or (None, None)
        return (), given | {"image_rotary_emb": (*tables, self.plan)}

    def after_rope(self, _rope: Any, _arguments: Any, tables: tuple[Tensor, Tensor]) -> tuple[Any, ...]:
        if self.plan is None:
            raise RuntimeError("foothill.diffusers follows the steps by a hook: call the model, and not its forward()")
        return *tables, self.plan


def _warn_if_all_replaced(attentions: list[Any]) -> None:
    if attentions and not any(isinstance(attention.processor, Processor) for attention in attentions):
        name = type(attentions[0].processor).__name__
        warnings.warn(f"every layer is dense, since {name} has replaced Foothill's: call enable again", stacklevel=1)


def _without_plan(argument: Any) -> Any:
    if not (isinstance(argument, tuple) and len(argument) == 3 and isinstance(argument[2], Plan)):
        return argument
    return None if argument[0] is None else argument[:2]


def _before_attention(attention: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _Arguments | None:
    """A layer that has since been given another processor gets the rotary tables alone."""
    if isinstance(attention.processor, Processor):
        return None
    return tuple(map(_without_plan, arguments)), {name: _without_plan(each) for name, each in keywords.items()}


def _check_processor(processor: Any, description: Description) -> None:
    if isinstance(processor, Processor) or type(processor) in description.stock_processors:
        return
    name, expected = type(processor).__name__, " or ".join(kind.__name__ for kind in description.stock_processors)
    if description.processor is not WanProcessor:
        raise NotImplementedError(f"a layer's attention processor is {name}, and foothill.diffusers takes {expected}")
    warnings.warn(f"foothill.diffusers computes what {expected} does, in place of {name}", stacklevel=3)


def enable(
    transformer: torch.nn.Module,
    *,
    density: float = 0.25,
    dense_steps: int = 10,
    reuse_steps: int = 4,
    tile: tuple[int, int, int] | None = None,
) -> None:
    """Swaps the self-attention of a pipeline's transformer, in place. A second call replaces the first's settings.

    Steps are counted from the timesteps, and a timestep that rises starts a new video or image.

    Args:
        density: The share of the key blocks that each query block keeps, chosen by `masks.top_k`. Text and a video's
            first frame come on top of that: they see all blocks and are seen by all.
        dense_steps: The first steps, which settle the layout of the picture, keep every block.
        reuse_steps: The steps that one mask serves.
        tile: The frames, rows and columns of tokens in a block. Their product is a multiple of 16. None means
            (2, 8, 8), or (1, 8, 16) for Flux.
    """
    description = describe(transformer)
    sides = description.tile if tile is None else tuple(_arrays.integers(tile))
    if not 0 < density <= 1:
        raise ValueError(f"density is {density}, expected more than 0 and at most 1")
    if dense_steps < 0 or reuse_steps < 1:
        raise ValueError(f"dense_steps is {dense_steps} and reuse_steps is {reuse_steps}, expected at least 0 and 1")
    if len(sides) != 3 or min(sides) < 1 or math.prod(sides) % 16:
        raise ValueError(f"tile is {tile}, expected 3 positive sizes whose product is a multiple of 16")
    attentions = self_attentions(transformer, description)
    for attention in attentions:
        _check_processor(attention.processor, description)

    disable(transformer)
    steps = Steps(dense_steps, reuse_steps) if dense_steps > 0 or reuse_steps > 1 else None
    planner = vars(transformer)["_foothill_planner"] = _Planner(transformer, float(density), sides, steps)
    planner.hooks.append(transformer.register_forward_pre_hook(planner.before_call, with_kwargs=True))
    if description.rope is not None:
        planner.hooks.append(transformer.get_submodule(description.rope).register_forward_hook(planner.after_rope))
    for layer, attention in enumerate(attentions):
        planner.hooks.append(attention.register_forward_pre_hook(_before_attention, with_kwargs=True))
        attention.set_processor(description.processor(layer, attention.processor))
    if not transformer._repeated_blocks:  # CogVideoX names none for compile_repeated_blocks
        vars(transformer)["_repeated_blocks"] = ["CogVideoXBlock"]


def disable(transformer: torch.nn.Module) -> None:
    """Puts back the attention that `enable` replaced."""
    for attention in self_attentions(transformer, describe(transformer)):
        if isinstance(attention.processor, Processor):
            attention.set_processor(attention.processor.replaced)
    if planner := vars(transformer).pop("_foothill_planner", None):
        for hook in planner.hooks:
            hook.remove()
