"""Makes a function of foothill.torch an operator in `torch.ops.foothill` as well."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from foothill import _torch_library
from foothill._groups import Group, name_and_size

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_GROUPS = "Tensor x, Tensor weight, str group_ep, int group_ep_worldsize, str group_tp, int group_tp_worldsize"
_COLLECTIVE_SCHEMAS = {
    "npu_alltoall_allgather_bmm": f"({_GROUPS}, *, Tensor? bias=None, int shard_type=0, str act_type='None', "
    "bool need_allgather_out=False, bool need_activation_feature=False) -> (Tensor, Tensor?, Tensor?)",
    "npu_bmm_reducescatter_alltoall": f"({_GROUPS}, *, Tensor? bias=None, int shard_type=0) -> Tensor",
}


def _named(argument: Any) -> Any:
    return name_and_size(argument)[0] if isinstance(argument, Group) or hasattr(argument, "group_name") else argument


def _check_scale(scale: Any) -> None:
    """PyTorch would make a number of it, and drop its derivative."""
    if isinstance(scale, Tensor) and (
        (scale.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(scale).tangent is not None
    ):
        raise NotImplementedError("scale_value has no derivative here: use foothill.block_sparse_attention")


def npu_operator(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Registers a function made of other operators, from which it inherits its gradient and its fake."""
    name = function.__name__
    parameters = inspect.signature(function).parameters
    written = {"out"} & parameters.keys()
    schema = _COLLECTIVE_SCHEMAS.get(name) or torch.library.infer_schema(function, mutates_args=written)
    registered = _torch_library.declare(name, schema, effectful=name in _COLLECTIVE_SCHEMAS)
    _torch_library.library.impl(name, function, "CompositeImplicitAutograd")
    scale_place = [*parameters, "scale_value"].index("scale_value")

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        _check_scale(arguments[scale_place] if scale_place < len(arguments) else keywords.get("scale_value"))
        named = {key: _named(each) for key, each in keywords.items()}
        result: _Result = _torch_library.call(registered, *map(_named, arguments), **named)
        return result

    return call


def with_out(call: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Adds the overload `.out` to an operator of one result. The keyword `out` chooses it too."""
    plain = getattr(torch.ops.foothill, call.__name__).default
    arguments = str(plain._schema).partition("(")[2].rpartition(") ->")[0]
    name = f"{call.__name__}.out"
    overload = _torch_library.declare(name, f"({arguments}, *, Tensor(a!) out) -> Tensor(a!)")

    def into(*arguments: Any, out: Tensor) -> Tensor:
        result: Tensor = plain(*arguments)
        if (out.dtype, out.device) != (result.dtype, result.device):
            raise RuntimeError(f"out is {out.dtype} on {out.device}, expected {result.dtype} on {result.device}")
        return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)

    _torch_library.library.impl(name, into, "CompositeImplicitAutograd")

    @functools.wraps(call)
    def either(*arguments: Any, out: Tensor | None = None, **keywords: Any) -> Any:
        if out is None:
            return call(*arguments, **keywords)
        return _torch_library.call(overload, *arguments, **keywords, out=out)

    vars(either)["out"] = functools.partial(_torch_library.call, overload)
    return either
