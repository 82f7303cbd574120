"""Follows a denoising loop: which steps are dense, and which reuse earlier masks.

This state changes at every step, so a compiled graph must not see it. Two operators reach it through handles: small
CPU tensors, on whose values the compiler puts no guards.
"""

import itertools
import math
import weakref
from typing import Any

import torch
from torch import Tensor

from foothill._ranking import Ranking
from foothill._torch_library import define

# Guidance calls the model a few times at one timestep. Each call has its own masks, and later ones keep none.
_CALLS_THAT_KEEP_MASKS = 4

_KeptMasks = dict[tuple[int, ...], Tensor]  # by the layer's number and the shape of its queries
_by_handle: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def _handle_of(target: object) -> Tensor:
    _by_handle[number := next(_numbers)] = target
    return torch.tensor([number], device="cpu")


def _target_of(handle: Tensor) -> Any:
    if (target := _by_handle.get(int(handle))) is None:
        raise RuntimeError(
            "the step that this graph belongs to is gone: a graph that is traced, or whose saved tensors are copied, "
            "needs foothill.diffusers.enable with dense_steps=0 and reuse_steps=1"
        )
    return target


class _Call:
    """One call of the model. Checkpointing may run its layers again after later calls."""

    def __init__(self, dense: bool, kept_masks: _KeptMasks | None) -> None:
        self.dense = dense
        self.kept_masks = kept_masks  # shared with the steps that reuse them, and never changed once set


class Steps:
    """Counts steps from the timesteps that the model is given."""

    def __init__(self, dense_steps: int, reuse_steps: int) -> None:
        self.dense_steps, self.reuse_steps = dense_steps, reuse_steps
        self.video: tuple[Any, ...] = ()
        self.timestep = -math.inf
        self.step = self.call_in_step = 0
        self.kept_masks: dict[int, _KeptMasks] = {}  # by the call's place in its step
        self.handle = _handle_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of the model counts its own steps."""
        vars(self).update(state, handle=_handle_of(self))

    def begin_call(self, timestep: Tensor, latents: Tensor) -> Tensor:
        """A handle of the call, for `is_dense` and `mask_of_call`."""
        if torch.jit.is_tracing() or torch.compiler.is_exporting():  # type: ignore[attr-defined]
            raise NotImplementedError("a trace cannot follow the steps: enable with dense_steps=0 and reuse_steps=1")
        call: Tensor = _begin_call(self.handle, timestep.detach(), latents.detach())
        return call

    def advance(self, timestep: float, video: tuple[Any, ...]) -> _Call:
        if video != self.video or timestep > self.timestep:  # a new video starts
            self.step = self.call_in_step = 0
            self.kept_masks.clear()
        elif timestep < self.timestep:
            self.step, self.call_in_step = self.step + 1, 0
            if (self.step - self.dense_steps) % self.reuse_steps == 0:
                self.kept_masks.clear()
        else:
            self.call_in_step += 1
        self.video, self.timestep = video, timestep
        keeps = self.reuse_steps > 1 and self.call_in_step < _CALLS_THAT_KEEP_MASKS
        return _Call(self.step < self.dense_steps, self.kept_masks.setdefault(self.call_in_step, {}) if keeps else None)


def _advance(steps: Tensor, timestep: Tensor, latents: Tensor) -> Tensor:
    if torch._C._current_graph_task_id() != -1:
        raise NotImplementedError(
            "a recomputed model cannot follow the steps: use its enable_gradient_checkpointing(), or enable with "
            "dense_steps=0 and reuse_steps=1"
        )
    call = _target_of(steps).advance(float(timestep.max()), (latents.shape, latents.device))
    handle = _handle_of(call)
    vars(handle.untyped_storage())["call"] = call  # alive for as long as any graph holds the handle
    return handle


def is_dense(call: Tensor) -> bool:
    return bool(_target_of(call).dense)


def strongest_blocks(q: Tensor, k: Tensor, keep: Tensor, blocks: Tensor, block: int) -> Tensor:
    """`masks.top_k`, for a number of blocks that lies on the device."""
    mask: Tensor = Ranking(q, k, None, False, keep, block, block).strongest(blocks)
    return mask


def _empty_mask(_call: Tensor, _layer: Tensor, q: Tensor, _k: Tensor, keep: Tensor, *_: Any) -> Tensor:
    return keep.new_empty((*q.shape[:2], *keep.shape))


def _mask_of_call(handle: Tensor, layer: Tensor, q: Tensor, k: Tensor, keep: Tensor, *sizes: Any) -> Tensor:
    call, key = _target_of(handle), (int(layer), *q.shape)
    mask = _empty_mask(handle, layer, q, k, keep)
    if call.dense:
        return mask.fill_(True)
    kept = {} if call.kept_masks is None else call.kept_masks
    if key not in kept:
        kept[key] = strongest_blocks(q, k, keep, *sizes)
    return mask.copy_(kept[key])  # a compiled graph writes over the results that it is done with


_begin_call = define(
    "_begin_denoising_call",
    "(Tensor steps, Tensor timestep, Tensor latents) -> Tensor",
    _advance,
    lambda steps, *_: torch.empty_like(steps),
    None,
    effectful=True,
)
mask_of_call = define(
    "_mask_of_denoising_call",
    "(Tensor call, Tensor layer, Tensor q, Tensor k, Tensor keep, Tensor blocks, SymInt block) -> Tensor",
    _mask_of_call,
    _empty_mask,
    None,
    on_host=True,
)
