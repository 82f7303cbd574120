"""Attention as PyTorch's dispatcher sees it, for autograd, tracers and modes. The schemas are private."""

from typing import Any

import torch
from torch import Tensor

from foothill import _attention_call
from foothill._attention_call import Extras, Settings
from foothill._torch_library import Gradient, define, no_gradient

# A scale that is a tensor replaces the one among the settings.
_INPUTS = ", ".join(
    [
        "Tensor q, Tensor k, Tensor v, Tensor? scale_tensor, Tensor? blocks, Tensor? hide, Tensor? table",
        *(f"Tensor? {name}" for name in Extras._fields),
        *(f"{hint.__metadata__[0]} {name}" for name, hint in Settings.__annotations__.items()),
    ]
)
_SCALE, _TABLE, _BIAS, _SINKS = 3, 6, 7, 8
_TENSORS = _BIAS + len(Extras._fields)


def _times(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() * scale.reshape(())).to(x.dtype)


def _scales_on_gpu(q: Tensor, scale: Tensor | None) -> bool:
    """Reading such a scale would wait for the GPU, so it multiplies the queries there."""
    return scale is not None and scale.is_cuda and q.is_cuda


def _split(inputs: tuple[Any, ...]) -> tuple[Extras, Settings]:
    settings, scale = Settings(*inputs[_TENSORS:]), inputs[_SCALE]
    if scale is not None:
        settings = settings._replace(scale=1.0 if _scales_on_gpu(inputs[0], scale) else float(scale))
    return Extras(*inputs[_BIAS:_TENSORS]), settings


def _attend(*inputs: Any) -> Any:
    q, k, v, scale, blocks, hide, table = inputs[:_BIAS]
    q = _times(q, scale) if _scales_on_gpu(q, scale) else q
    return _attention_call.forward(q, k, v, blocks, hide, table, *_split(inputs), with_lse=True)


def _attend_backward(
    dout: Tensor, dlse: Tensor | None, out: Tensor, lse: Tensor, with_bias: bool, *inputs: Any
) -> tuple[Tensor, ...]:
    """The gradients of q, k and v, and in float32 those of the scale, the bias and the sinks."""
    q, k, v, scale, blocks, hide = inputs[:_TABLE]
    extras, settings = _split(inputs)
    dtype, on_gpu = q.dtype, _scales_on_gpu(q, scale)
    # The scale's gradient comes from dq, which a small scale could make underflow.
    if scale is not None and dtype == torch.float16 and not on_gpu:
        dout, out, q, k, v = (x.float() for x in (dout, out, q, k, v))
    if settings.ascend:  # what Ascend's backward pass wants, and its forward pass does not
        dout, blocks = dout.contiguous(), None if blocks is None else blocks.bool()
    # The scale's gradient is sum(dq * q) / scale. A scale of 0 moves into the queries, which leaves the scores alone.
    moved = scale is not None and settings.scale == 0
    queries, settings = (torch.zeros_like(q), settings._replace(scale=1.0)) if moved else (q, settings)
    arrays = _times(q, scale) if on_gpu else queries, k, v, blocks, hide, out, lse
    dq, dk, dv, row_dsinks, dbias = _attention_call.backward((dout, dlse), arrays, extras, settings, with_bias)

    dscale = lse.new_empty(())
    if scale is not None:
        dscale = (dq.float() * q).masked_fill_(dq == 0, 0).sum() / (settings.scale or 1)  # padding may hold NaN
        dq = _times(dq, scale) if on_gpu else dq
        dq, dk, dv = (x.to(dtype) for x in (dq.zero_() if moved else dq, dk, dv))
    dsinks = lse.new_empty(())
    if row_dsinks is not None:  # float64 keeps the sum's order, which follows the thread count, out of the result
        by_head = row_dsinks.movedim(settings.layout.index("N"), 0).flatten(1)
        dsinks = by_head.sum(1, dtype=torch.float64).float()
    return dq, dk, dv, dscale, lse.new_empty(()) if dbias is None else dbias, dsinks


def _empty_grads(_dout: Any, _dlse: Any, _out: Any, lse: Tensor, with_bias: bool, *inputs: Any) -> tuple[Tensor, ...]:
    shapes = (), inputs[_BIAS].shape if with_bias else (), () if inputs[_SINKS] is None else inputs[_SINKS].shape
    return *(x.new_empty(x.shape) for x in inputs[:3]), *(lse.new_empty(shape) for shape in shapes)


attention_backward = define(
    "_attention_backward",
    f"(Tensor dout, Tensor? dlse, Tensor out, Tensor lse, bool with_bias, {_INPUTS}) -> ({', '.join(['Tensor'] * 6)})",
    _attend_backward,
    _empty_grads,
    no_gradient("attention has no second derivative"),
)
_PAGED = no_gradient("attention has no backward pass with a block_table")


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.paged, ctx.settings = inputs[_TABLE] is not None, inputs[_TENSORS:]
    if ctx.paged:
        return _PAGED.remember(ctx, inputs, output)
    ctx.save_for_backward(*output, *inputs[:_TENSORS])
    ctx.set_materialize_grads(False)


def _grads(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    if ctx.paged:
        return _PAGED.backward(ctx, dout, dlse)
    out, lse, *inputs = ctx.saved_tensors
    dout, wanted = torch.zeros_like(out) if dout is None else dout, ctx.needs_input_grad
    dq, dk, dv, *others = attention_backward(dout, dlse, out, lse, wanted[_BIAS], *inputs, *ctx.settings)
    dscale, dbias, dsinks = (
        grad.to(inputs[place]).reshape(inputs[place].shape) if wanted[place] else None
        for grad, place in zip(others, (_SCALE, _BIAS, _SINKS), strict=True)
    )
    return dq, dk, dv, dscale, None, None, None, dbias, dsinks


attention = define(
    "_attention",
    f"({_INPUTS}) -> (Tensor, Tensor)",
    _attend,
    lambda q, _k, v, *_: (_attention_call.empty_output(q, v), _attention_call.empty_lse(q)),
    Gradient(_remember, _grads),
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
