"""The operators as PyTorch's dispatcher sees them, for autograd, tracers and modes. Their schemas are private."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from foothill import _attention_call, _experts_call, _slice_call
from foothill._attention_call import Settings
from foothill._torch_library import Gradient, define, no_gradient

_SETTINGS = ", ".join(f"{hint.__metadata__[0]} {name}" for name, hint in Settings.__annotations__.items())
# A scale that is a tensor replaces the one among the settings.
_INPUTS = "Tensor q, Tensor k, Tensor v, Tensor? scale_tensor, Tensor? blocks, Tensor? hide"
_EXPERT_INPUTS = "Tensor x, Tensor weight, Tensor? bias"
_SHARDING = "str ep_name, int ep, str tp_name, int tp, int shard_type, bool ascend"
_INDEX = (
    "SymInt[] begin, SymInt[] end, SymInt[] strides, int begin_mask, int end_mask, int ellipsis_mask, "
    "int new_axis_mask, int shrink_axis_mask"
)


def _settings(fields: tuple[Any, ...], scale: Tensor | None) -> Settings:
    return Settings(*fields) if scale is None else Settings(*fields)._replace(scale=float(scale))


def _attend(q: Tensor, k: Tensor, v: Tensor, scale: Any, blocks: Any, hide: Any, table: Any, *fields: Any) -> Any:
    return _attention_call.forward(q, k, v, blocks, hide, table, _settings(fields, scale), with_lse=True)


def _attend_backward(
    dout: Tensor,
    dlse: Tensor | None,
    out: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: Tensor | None,
    blocks: Tensor | None,
    hide: Tensor | None,
    *fields: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if scale is not None and q.dtype == torch.float16:  # the scale's gradient comes from dq, which could underflow
        dout, out, q, k, v = (x.float() for x in (dout, out, q, k, v))
        *grads, dscale = _attend_backward(dout, dlse, out, lse, q, k, v, scale, blocks, hide, *fields)
        return grads[0].half(), grads[1].half(), grads[2].half(), dscale
    settings = _settings(fields, scale)
    if settings.ascend:  # what Ascend's backward pass wants, and its forward pass does not
        dout, blocks = dout.contiguous(), None if blocks is None else blocks.bool()
    # The scale's gradient is sum(dq * q) / scale. A scale of 0 moves into the queries, which leaves the scores alone.
    moved = scale is not None and settings.scale == 0
    queries, settings = (torch.zeros_like(q), settings._replace(scale=1.0)) if moved else (q, settings)
    dq, dk, dv = _attention_call.backward(dout, out, lse, queries, k, v, blocks, hide, settings)
    if dlse is not None and dlse.any():
        # The kernel computes dS = P * (dout V^T - rowsum(dout * out)). These operands make that P * dlse.
        seed, minus_one = torch.zeros_like(out), torch.zeros_like(out)
        seed[..., :1], minus_one[..., 0] = dlse, -1
        more = _attention_call.backward(seed, minus_one, lse, queries, k, torch.zeros_like(v), blocks, hide, settings)
        dq, dk = dq.add_(more[0]), dk.add_(more[1])
    if scale is None:
        return dq, dk, dv, lse.new_empty(())
    dscale = (dq.float() * q).masked_fill_(dq == 0, 0).sum() / (float(scale) or 1)  # padding may hold NaN
    return dq.zero_() if moved else dq, dk, dv, dscale


_attention_backward = define(
    "_attention_backward",
    f"(Tensor dout, Tensor? dlse, Tensor out, Tensor lse, {_INPUTS}, {_SETTINGS}) -> (Tensor, Tensor, Tensor, Tensor)",
    _attend_backward,
    lambda *given: (*(x.new_empty(x.shape) for x in given[4:7]), given[3].new_empty(())),
    no_gradient("block_sparse_attention has no second derivative"),
)
_PAGED = no_gradient("block_sparse_attention has no backward pass with a block_table")


def _remember_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.paged, ctx.settings = inputs[6] is not None, inputs[7:]
    if ctx.paged:
        return _PAGED.remember(ctx, inputs, output)
    ctx.save_for_backward(*output, *inputs[:6])
    ctx.set_materialize_grads(False)


def _attention_grads(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    if ctx.paged:
        return _PAGED.backward(ctx, dout, dlse)
    out, *saved = ctx.saved_tensors
    dout, scale = torch.zeros_like(out) if dout is None else dout, saved[4]
    *grads, dscale = _attention_backward(dout, dlse, out, *saved, *ctx.settings)
    return *grads, dscale.to(scale).reshape(scale.shape) if ctx.needs_input_grad[3] else None


attention = define(
    "_attention",
    f"({_INPUTS}, Tensor? table, {_SETTINGS}) -> (Tensor, Tensor)",
    _attend,
    lambda q, *_: (q.new_empty(q.shape), _attention_call.empty_lse(q)),
    Gradient(_remember_attention, _attention_grads),
)


general_attention = define(
    "_general_attention",
    f"(Tensor q, Tensor k, Tensor v, Tensor? scale_tensor, Tensor? bias, Tensor? slopes, {_SETTINGS}) -> Tensor",
    lambda q, k, v, scale, bias, slopes, *fields: _attention_call.general(
        q, k, v, bias, slopes, _settings(fields, scale)
    ),
    lambda q, _k, v, *_: _attention_call.empty_general(q, v),
    no_gradient("self_attention has no backward pass with bias, alibi_slopes, or head sizes that differ or pass 256"),
)


def _attend_into(*arguments: Any) -> None:
    _attention_call.atb(*arguments)
    torch.autograd.graph.increment_version(arguments[5])


atb_attention = define(
    "_self_attention",
    "(Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor lengths, Tensor(a!) out, SymInt heads, SymInt kv_heads, "
    "float scale) -> ()",
    _attend_into,
    lambda *_: None,
    no_gradient("ATB's self-attention has no backward pass"),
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
