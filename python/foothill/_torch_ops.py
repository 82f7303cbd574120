"""The slice and the expert layer as PyTorch's dispatcher sees them. Their schemas are private."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from foothill import _experts_call, _slice_call
from foothill._torch_library import Gradient, define, no_gradient

_EXPERT_INPUTS = "Tensor x, Tensor weight, Tensor? bias"
_SHARDING = "str ep_name, int ep, str tp_name, int tp, int shard_type, bool ascend"
_INDEX = (
    "SymInt[] begin, SymInt[] end, SymInt[] strides, int begin_mask, int end_mask, int ellipsis_mask, "
    "int new_axis_mask, int shrink_axis_mask"
)


def _remember_slice(ctx: Any, inputs: tuple[Any, ...], _output: Tensor) -> None:
    ctx.shape, ctx.index = inputs[0].shape, inputs[-len(_INDEX.split(",")) :]


strided_slice: Callable[..., Tensor] = define(
    "_strided_slice",
    f"(Tensor x, {_INDEX}) -> Tensor",
    lambda x, *index: _slice_call.copy_slice(x, index),
    _slice_call.fake_slice,
    Gradient(_remember_slice, lambda ctx, grad: (_slice_backward(grad, ctx.shape, *ctx.index),), linear=True),
)
_slice_backward: Callable[..., Tensor] = define(
    "_strided_slice_backward",
    f"(Tensor grad, SymInt[] shape, {_INDEX}) -> Tensor",
    lambda grad, shape, *index: _slice_call.among_zeros(grad, shape, index),
    lambda grad, shape, *_: grad.new_empty(shape),
    Gradient(_remember_slice, lambda ctx, grad: (strided_slice(grad, *ctx.index),), linear=True),
)


def _empty_gathered(x: Tensor, weight: Tensor, _bias: Any, _activation: int, y2: bool, y3: bool, *fields: Any) -> Any:
    return tuple(_experts_call.empty_gathered(x, weight, y2, y3, _experts_call.Sharding(*fields)))


# The peers wait for a collective, whether or not this rank uses its result.
gather = define(
    "_all_to_all_all_gather_bmm",
    f"({_EXPERT_INPUTS}, int activation, bool gathered, bool preactivation, {_SHARDING}) -> (Tensor, Tensor, Tensor)",
    _experts_call.gather,
    _empty_gathered,
    no_gradient("all_to_all_all_gather_bmm has no backward pass"),
    effectful=True,
)
scatter = define(
    "_bmm_reduce_scatter_all_to_all",
    f"({_EXPERT_INPUTS}, {_SHARDING}) -> Tensor",
    _experts_call.scatter,
    lambda x, weight, _bias, *fields: _experts_call.empty_scattered(x, weight, _experts_call.Sharding(*fields)),
    no_gradient("bmm_reduce_scatter_all_to_all has no backward pass"),
    effectful=True,
)
