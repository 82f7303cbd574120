"""What differs between PyTorch and NumPy. PyTorch is never imported here: a caller with its tensors already has."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from foothill._native import Place

Array = TypeVar("Array")


def namespace(array: object, name: str = "the array") -> Any:
    """The module that the array belongs to."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        return torch
    if isinstance(array, np.ndarray):
        return np
    raise TypeError(f"{name} is a {type(array).__name__}, expected a PyTorch tensor or a NumPy array")


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def common_namespace(q: object, k: object, v: object) -> Any:
    xp = namespace(q, "q")
    if (type(k) is not type(q) and namespace(k, "k") is not xp) or (
        type(v) is not type(q) and namespace(v, "v") is not xp
    ):
        raise TypeError("q, k and v must all be PyTorch tensors or all be NumPy arrays")
    return xp


def _is_watched(torch: Any) -> bool:
    """Whether a compiler, a tracer, a mode or a transform follows this thread's calls."""
    state = torch._C
    return bool(
        torch.compiler.is_compiling()
        or state._is_tracing()
        or state._len_torch_dispatch_stack()
        or state._is_torch_function_mode_enabled()
        or state._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def needs_dispatcher(xp: Any, *arrays: Any) -> bool:
    """Whether any part of PyTorch must see a call with these arrays. The direct path is several times cheaper."""
    if xp is np:
        return False
    if _is_watched(xp):
        return True
    for array in arrays:  # a generator would double this function's cost
        if array is not None and (type(array) is not xp.Tensor or (array.requires_grad and xp.is_grad_enabled())):
            return True
    return False


def share(array: Any, name: str) -> Any:
    """The same memory, in a form that the native module takes."""
    if array is None:
        return None
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "biufc" or array.dtype.char in "gG" or not array.dtype.isnative:
            raise TypeError(f"{name} has dtype {array.dtype}, which NumPy cannot share")
        if any(stride % array.itemsize for stride in array.strides):
            raise TypeError(f"{name} has strides {array.strides}, which are not whole elements")
        return array
    if not (array.is_cpu or array.is_cuda):
        raise ValueError(f"{name} is on {array.device}, expected the CPU or a CUDA device")
    # Unlike __dlpack__, to_dlpack costs almost nothing and waits for no stream.
    return sys.modules["torch"].to_dlpack(array.resolve_neg() if array.is_neg() else array)


def place_of(array: Any) -> Place:
    if isinstance(array, np.ndarray):
        return 0, None
    torch = sys.modules["torch"]
    if not array.is_cuda:
        return torch.get_num_threads(), None
    gpu = array.get_device()
    stream = torch._C._cuda_getCurrentRawStream(gpu)  # torch.cuda.current_stream builds an object at each call
    return 0, (gpu, stream, lambda size: torch.to_dlpack(array.new_empty(size, dtype=torch.uint8)))


def empty(like: Any, shape: Sequence[int], *, float32: bool = False) -> Any:
    """A contiguous array of the same kind and, unless `float32`, of the same dtype."""
    if isinstance(like, np.ndarray):
        return np.empty(shape, np.float32 if float32 else like.dtype)
    return like.new_empty(shape, dtype=sys.modules["torch"].float32) if float32 else like.new_empty(shape)


def empty_like(like: Any) -> Any:
    if not isinstance(like, np.ndarray) and like.is_contiguous():
        return sys.modules["torch"].empty_like(like)  # the cheapest way
    return empty(like, like.shape)


def to_numpy(array: Any) -> Any:
    if not is_torch(array):
        return np.asarray(array)
    if _is_watched(sys.modules["torch"]):
        on_host(array)  # so that a trace refuses other values
    return array.numpy(force=True)


def _uploaded(torch: Any, given: Any, device: Any) -> Any:
    """On a GPU, without waiting for it. CUDA has read pageable memory by the time that the copy is queued."""
    tensor = torch.as_tensor(given)
    if not tensor.is_cpu:
        return tensor.to(device)
    if torch.cuda.is_current_stream_capturing():
        raise ValueError(
            f"an operand of shape {tuple(tensor.shape)} is on the host, and a CUDA graph cannot capture its copy: "
            f"move masks, tables and the like to {device} before the capture"
        )
    return tensor.to(device, non_blocking=not tensor.is_pinned())


def beside(array: Any, other: Any) -> Any:
    """`other`, a mask or a table, as the same kind of array as `array` and on its device."""
    if other is None or (type(other) is type(array) and other.device == array.device):
        return other
    if isinstance(array, np.ndarray):
        return to_numpy(other)
    torch = sys.modules["torch"]
    # as_tensor would drop the gradients of tensors in a list.
    if isinstance(other, list | tuple) and any(is_torch(each) for each in other):
        return torch.stack([torch.as_tensor(each, device=array.device) for each in other])
    # PyTorch takes neither negative strides nor read-only memory.
    if isinstance(other, np.ndarray) and not torch.compiler.is_compiling():
        other = other if other.flags.writeable and min(other.strides, default=0) >= 0 else other.copy()
    if array.is_cuda and not _is_watched(torch):
        return _uploaded(torch, other, array.device)
    return torch.as_tensor(other, device=array.device)


def on_host(value: Any) -> Any:
    """A tensor's numbers, in one transfer from a GPU. Anything else as it is."""
    if not is_torch(value):
        return value
    torch = sys.modules["torch"]
    if torch.compiler.is_compiling() or not _is_watched(torch):
        return value.tolist()
    from foothill import _torch_library

    return _torch_library.read(value)


def integer(value: Any) -> int:
    """A symbolic size stays symbolic."""
    if type(value) is int or type(value).__name__ == "SymInt":
        return cast(int, value)
    return operator.index(on_host(value.reshape(()) if is_torch(value) else value))


def integers(values: Any) -> list[int]:
    return [value if type(value) is int else integer(value) for value in on_host(values)]


def scale_of(xp: Any, scale: Any) -> tuple[float | None, Any]:
    """The scale, if given, as a number. If PyTorch must see it, or it is on a GPU, a placeholder and the tensor."""
    if scale is None:
        return None, None
    if type(scale) is float or xp is np or not is_torch(scale):
        return float(scale), None
    if scale.numel() != 1:
        raise ValueError(f"scale has shape {tuple(scale.shape)}, expected one number")
    return (1.0, scale) if scale.is_cuda or needs_dispatcher(xp, scale) else (float(scale), None)
