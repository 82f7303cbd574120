from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from foothill import _arrays, _experts_call
from foothill._arrays import Array
from foothill._experts_call import ACTIVATIONS
from foothill._groups import Group, name_and_size

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Shard = Literal["features", "tokens"]
Activation = Literal["none", "gelu", "silu", "relu", "fastgelu"]


def _choice(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, expected one of {', '.join(choices)}")
    return choices.index(value)


def _prepare(x: Any, weight: Any, bias: Any, ep: Any, tp: Any, shard: str) -> tuple[Any, list[Any], tuple[Any, ...]]:
    """The module that runs the call, its inputs, and the fields of `_experts_call.Sharding`."""
    xp = _arrays.namespace(x, "x")
    inputs = [x, weight, bias]
    for name, array in ("weight", weight), ("bias", x if bias is None else bias):
        if _arrays.namespace(array, name) is not xp:
            raise TypeError("x, weight and bias must all be PyTorch tensors or all be NumPy arrays")
    sharding = (*name_and_size(ep), *name_and_size(tp), _choice("shard", shard, ("features", "tokens")), False)
    if _arrays.needs_dispatcher(xp, *inputs):
        from foothill import _torch_ops

        return _torch_ops, inputs, sharding
    return _experts_call, inputs, sharding


@overload
def all_to_all_all_gather_bmm(
    x: Array,
    weight: Array,
    bias: Array | None = ...,
    *,
    ep: Group | ProcessGroup,
    tp: Group | ProcessGroup,
    shard: Shard = ...,
    activation: Activation = ...,
    return_intermediates: Literal[False] = ...,
) -> Array: ...


@overload
def all_to_all_all_gather_bmm(
    x: Array,
    weight: Array,
    bias: Array | None = ...,
    *,
    ep: Group | ProcessGroup,
    tp: Group | ProcessGroup,
    shard: Shard = ...,
    activation: Activation = ...,
    return_intermediates: Literal[True],
) -> tuple[Array, Array, Array]: ...


def all_to_all_all_gather_bmm(
    x: Any,
    weight: Any,
    bias: Any | None = None,
    *,
    ep: Group | ProcessGroup,
    tp: Group | ProcessGroup,
    shard: Shard = "features",
    activation: Activation = "none",
    return_intermediates: bool = False,
) -> Any:
    """The first half of an expert layer: tokens travel to their experts, which multiply them. All ranks call it.

    There are E experts with C tokens each, of H features, and M outputs.

    Args:
        x: fp16 or bf16. [E, C, H / tp], or [E, C / tp, H] with `shard="tokens"`.
        weight: [E / ep, H, M / tp].
        bias: [E / ep, M / tp]; fp16 for fp16, and float32 for bf16.
        ep, tp: This rank's expert-parallel and tensor-parallel groups.
        activation: Applied after the bias. "gelu" is the tanh form.
        return_intermediates: Also return what a backward pass needs: the gathered tokens, [E / ep, ep * C, H], and the
            result before the activation.

    Returns:
        [E / ep, ep * C, M / tp].
    """
    runner, inputs, sharding = _prepare(x, weight, bias, ep, tp, shard)
    kind = _choice("activation", activation, ACTIVATIONS)
    out, gathered, before = runner.gather(
        *inputs, kind, return_intermediates, return_intermediates and kind > 0, *sharding
    )
    return (out, gathered, before if kind > 0 else out) if return_intermediates else out


def bmm_reduce_scatter_all_to_all(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    ep: Group | ProcessGroup,
    tp: Group | ProcessGroup,
    shard: Shard = "features",
) -> Array:
    """The second half of an expert layer: the experts multiply, and the sums travel back. All ranks call it.

    `x` is [E / ep, ep * C, M / tp] and `weight` is [E / ep, M / tp, H]. The result is sharded as the first half's input
    is, and `bias` is [E / ep, the result's last dim].
    """
    runner, inputs, sharding = _prepare(x, weight, bias, ep, tp, shard)
    out: Array = runner.scatter(*inputs, *sharding)
    return out
