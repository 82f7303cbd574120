"""Defines operators in PyTorch's dispatcher, each right or raising under every tracer and transform.

torch.library.custom_op will not do: it drops forward-mode tangents, and the gradient of what an operator writes to.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch._higher_order_ops import effects
from torch.autograd import forward_ad

library = torch.library.Library("foothill", "FRAGMENT")


@dataclass(frozen=True)
class Gradient:
    remember: Callable[[Any, tuple[Any, ...], Any], None]  # given the context, the arguments and the result
    backward: Callable[..., tuple[Tensor | None, ...]]  # for the leading arguments
    linear: bool = False  # in its only tensor, so that a tangent goes through the operator itself


def declare(name: str, schema: str, *, effectful: bool = False, on_host: bool = False) -> Any:
    """An effectful operator is never dropped, merged or reordered. No CUDA graph holds it, or one `on_host`."""
    tags = [torch.Tag.pt2_compliant_tag]
    if (effectful or on_host) and hasattr(torch.Tag, "cudagraph_unsafe"):  # since PyTorch 2.8
        tags.append(torch.Tag.cudagraph_unsafe)
    library.define(name + schema, alias_analysis="CONSERVATIVE" if effectful else "", tags=tags)
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.foothill, packet), overload or "default")
    if effectful:
        torch.fx.node.has_side_effect(operator)
    return operator


def call(operator: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Under torch.jit.trace, sizes are tensors too. Those that stand where the schema has numbers are `read`."""
    if not torch.jit.is_tracing():  # type: ignore[attr-defined]
        return operator(*arguments, **keywords)
    names = [each.name for each in operator._schema.arguments]
    numbers = {each.name for each in operator._schema.arguments if "Tensor" not in str(each.type)}

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(name, each) for each in value]
        return read(value) if name in numbers and isinstance(value, Tensor) else value

    return operator(*map(plain, names, arguments), **{name: plain(name, each) for name, each in keywords.items()})


def define(
    name: str,
    schema: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    gradient: Gradient | None,
    *,
    effectful: bool = False,
    on_host: bool = False,
) -> Callable[..., Any]:
    """`run` gets real tensors, and `fake` makes empty results. With no `gradient`, autograd passes it by."""
    operator = declare(name, schema, effectful=effectful, on_host=on_host)
    library.impl(name, _disable_dynamo(run), "CompositeExplicitAutograd")
    torch.library.register_fake(operator, fake, lib=library)
    autograd = torch.library.fallthrough_kernel if gradient is None else _autograd_kernel(operator, gradient)
    library.impl(name, autograd, "Autograd", with_keyset=gradient is not None)
    if effectful:
        effects._register_effectful_op(operator, effects._EffectType.ORDERED)
    return functools.partial(call, operator)


def _has_tangent(x: Tensor) -> bool:
    # A compiled torch.func.jvp opens its level behind forward_ad's back.
    possible = forward_ad._current_level >= 0 or torch._C._functorch.is_gradtrackingtensor(x)
    return possible and forward_ad.unpack_dual(x, level=0).tangent is not None


def _autograd_kernel(operator: Any, gradient: Gradient) -> Callable[..., Any]:
    title = operator.name().replace("::_", ".")
    written = [index for index, argument in enumerate(operator._schema.arguments) if argument.is_write]

    def below_autograd(keyset: Any, *arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)

    def forward(ctx: Any, *arguments_and_keyset: Any) -> Any:
        *arguments, keyset = arguments_and_keyset
        result = below_autograd(keyset, *arguments)
        if written:
            result = tuple(arguments[index] for index in written)
            ctx.mark_dirty(*result)
        gradient.remember(ctx, tuple(arguments), result)
        return result

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        leading = gradient.backward(ctx, *grads)
        return *leading, *[None] * (len(ctx.needs_input_grad) - len(leading))

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    node: Any = type(title.replace(".", "_"), (torch.autograd.Function,), methods)

    def kernel(keyset: Any, *arguments: Any) -> Any:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        if any(map(_has_tangent, tensors)):
            if not gradient.linear:
                raise NotImplementedError(f"{title} has no forward-mode derivative")
            primal, tangent = (operator(x, *arguments[1:]) for x in forward_ad.unpack_dual(arguments[0], level=0))
            return forward_ad.make_dual(primal, tangent, level=0)
        if not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            return below_autograd(keyset, *arguments)
        if any(map(torch._C._functorch.is_gradtrackingtensor, tensors)):
            raise NotImplementedError(f"{title} has no gradient under torch.func: use torch.autograd")
        result = node.apply(*arguments, keyset)
        return None if written else result

    return kernel


def no_gradient(reason: str) -> Gradient:
    """Raises when the backward pass runs, and not when it is compiled: the caller may never ask for it."""

    def remember(ctx: Any, arguments: tuple[Any, ...], _result: Any) -> None:
        ctx.shapes = [getattr(each, "shape", None) for each in arguments]

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        grad = next(each for each in grads if each is not None)
        wanted = zip(ctx.shapes, ctx.needs_input_grad, strict=False)
        return tuple(_missing_gradient(grad, shape, reason) if needed else None for shape, needed in wanted)

    return Gradient(remember, backward)


def _refuse_gradient(_grad: Tensor, _shape: Any, reason: str) -> Tensor:
    raise NotImplementedError(reason)


_missing_gradient = define(
    "_missing_gradient",
    "(Tensor grad, SymInt[] shape, str reason) -> Tensor",
    _refuse_gradient,
    lambda grad, shape, _reason: grad.new_empty(shape),
    None,
)


def _check_pinned(given: Tensor, traced: list[float]) -> None:
    if given.double().flatten().tolist() != traced:
        raise RuntimeError(
            f"a length, size or index that Foothill reads on the host was {traced} when this graph was traced, and is "
            f"now {given.tolist()}: trace it again, or use torch.compile"
        )


_pin = define("_pin", "(Tensor given, float[] traced) -> ()", _check_pinned, lambda *_: None, None, effectful=True)


def read(tensor: Tensor) -> Any:
    """`tensor.tolist()`. A tracer makes constants of such numbers, so its graph is made to refuse any others."""
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    values = tensor.tolist()
    # Fake tensors have no values to mistake for constants.
    if torch._C._is_tracing() or getattr(get_proxy_mode(), "tracing_mode", None) == "real":
        _pin(tensor, np.ravel(values).astype(float).tolist())
    return values
