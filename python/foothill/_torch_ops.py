"""The operators as PyTorch's dispatcher sees them, for autograd and torch.compile. Their schemas are private."""

from typing import Any

import torch
from torch import Tensor

from foothill import _attention_call, _experts_call, _self_attention, _slice
from foothill._attention_call import Settings

_SETTINGS = (
    "int[] block_shape, SymInt[]? q_lengths, SymInt[]? kv_lengths, str q_layout, str kv_layout, SymInt kv_heads, "
    "int mask_type, float scale, int inner_precise, SymInt page_size, SymInt before, SymInt after, bool ascend"
)
_INPUTS = "Tensor q, Tensor k, Tensor v, Tensor? blocks, Tensor? hide"
_EXPERT_INPUTS = "Tensor x, Tensor weight, Tensor? bias"
_SHARDING = "str ep_name, int ep, str tp_name, int tp, int shard_type, bool ascend"
_INDEX = (
    "int[] begin, int[] end, int[] strides, int begin_mask, int end_mask, int ellipsis_mask, int new_axis_mask, "
    "int shrink_axis_mask"
)


@torch.library.custom_op(
    "foothill::_attention", mutates_args=(), schema=f"({_INPUTS}, Tensor? table, {_SETTINGS}) -> (Tensor, Tensor)"
)
def attention(
    q: Tensor, k: Tensor, v: Tensor, blocks: Tensor | None, hide: Tensor | None, table: Tensor | None, *settings: Any
) -> tuple[Tensor, Tensor]:
    return _attention_call.forward(q, k, v, blocks, hide, table, settings, with_lse=True)


@attention.register_fake
def _(q: Tensor, *_others: Any) -> tuple[Tensor, Tensor]:
    return q.new_empty(q.shape), _attention_call.empty_lse(q)


@torch.library.custom_op(
    "foothill::_attention_backward",
    mutates_args=(),
    schema=f"(Tensor dout, Tensor? dlse, Tensor out, Tensor lse, {_INPUTS}, {_SETTINGS}) -> (Tensor, Tensor, Tensor)",
)
def _attention_backward(
    dout: Tensor,
    dlse: Tensor | None,
    out: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    blocks: Tensor | None,
    hide: Tensor | None,
    *fields: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    settings = Settings(*fields)
    if settings.ascend:  # what Ascend's backward pass wants, and its forward pass does not
        dout, blocks = dout.contiguous(), None if blocks is None else blocks.bool()
    dq, dk, dv = _attention_call.backward(dout, out, lse, q, k, v, blocks, hide, settings)
    if dlse is not None and dlse.any():
        # The kernel computes dS = P * (dout V^T - rowsum(dout * out)). These operands make that P * dlse.
        seed, minus_one = torch.zeros_like(out), torch.zeros_like(out)
        seed[..., :1], minus_one[..., 0] = dlse, -1
        more = _attention_call.backward(seed, minus_one, lse, q, k, torch.zeros_like(v), blocks, hide, settings)
        dq, dk = dq.add_(more[0]), dk.add_(more[1])
    return dq, dk, dv


@_attention_backward.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in arguments[4:7])


def _remember_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.paged, ctx.settings = inputs[5] is not None, inputs[6:]
    ctx.set_materialize_grads(False)


def _attention_grads(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    if ctx.paged:
        raise NotImplementedError("block_sparse_attention has no backward pass with a block_table")
    out, *saved = ctx.saved_tensors
    grads = _attention_backward(torch.zeros_like(out) if dout is None else dout, dlse, out, *saved, *ctx.settings)
    return *grads, *[None] * (len(ctx.needs_input_grad) - 3)


attention.register_autograd(_attention_grads, setup_context=_remember_attention)


self_attention = torch.library.custom_op(
    "foothill::_self_attention",
    _self_attention.run,
    mutates_args=("out",),
    schema="(Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor? slopes, Tensor lengths, Tensor(a!) out, SymInt heads, "
    "SymInt kv_heads, float scale, int mask_type, bool causal, int window, bool ascend) -> ()",
)


@torch.library.custom_op("foothill::_strided_slice", mutates_args=(), schema=f"(Tensor x, {_INDEX}) -> Tensor")
def strided_slice(x: Tensor, *index: Any) -> Any:
    return _slice.copy_slice(x, index)


@strided_slice.register_fake
def _(x: Tensor, *index: Any) -> Any:
    return _slice.empty_slice(x, index)


def _remember_slice(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shape, ctx.index = inputs[0].shape, inputs[1:]


def _slice_grads(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    sources = strided_slice(torch.arange(ctx.shape.numel(), device=grad.device).view(ctx.shape), *ctx.index)
    scattered = grad.new_zeros(ctx.shape.numel()).index_copy(0, sources.flatten(), grad.flatten())
    # PyTorch counts an empty list among the inputs as a list of tensors.
    return scattered.view(ctx.shape), *([] if entry == [] else None for entry in ctx.index)


strided_slice.register_autograd(_slice_grads, setup_context=_remember_slice)


gather = torch.library.custom_op(
    "foothill::_all_to_all_all_gather_bmm",
    _experts_call.gather,
    mutates_args=(),
    schema=f"({_EXPERT_INPUTS}, int activation, bool gathered, bool preactivation, {_SHARDING}) "
    "-> (Tensor, Tensor, Tensor)",
)


@gather.register_fake
def _(
    x: Tensor, weight: Tensor, _bias: Any, _activation: int, gathered: bool, preactivation: bool, *fields: Any
) -> Any:
    return tuple(_experts_call.empty_gathered(x, weight, gathered, preactivation, _experts_call.Sharding(*fields)))


scatter = torch.library.custom_op(
    "foothill::_bmm_reduce_scatter_all_to_all",
    _experts_call.scatter,
    mutates_args=(),
    schema=f"({_EXPERT_INPUTS}, {_SHARDING}) -> Tensor",
)


@scatter.register_fake
def _(x: Tensor, weight: Tensor, _bias: Any, *fields: Any) -> Any:
    return _experts_call.empty_scattered(x, weight, _experts_call.Sharding(*fields))
