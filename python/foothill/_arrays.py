"""What differs between PyTorch and NumPy. PyTorch is never imported here: a caller with its tensors already has."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def shared(array: Any, name: str) -> Any:
    """The same memory, in a form that DLPack can export."""
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "biuf" or not array.dtype.isnative:
            raise TypeError(f"{name} has dtype {array.dtype}, which NumPy cannot share")
        if any(stride % array.itemsize for stride in array.strides):
            raise TypeError(f"{name} has strides {array.strides}, which are not whole elements")
        return array
    if not is_torch(array):
        raise TypeError(f"{name} is a {type(array).__name__}, expected a PyTorch tensor or a NumPy array")
    if array.device.type != "cpu":
        raise ValueError(f"{name} is on {array.device}, expected the CPU")
    if array.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise NotImplementedError(f"{name} requires a gradient, and there is no backward pass: use torch.no_grad()")
    return array.detach().resolve_neg()


def empty_like(array: Any, shape: Sequence[int], *, float32: bool = False) -> Any:
    if is_torch(array):
        return array.new_empty(shape, dtype=sys.modules["torch"].float32 if float32 else array.dtype)
    return np.empty(shape, np.float32 if float32 else array.dtype)


def broadcast_to(array: Any, shape: Sequence[int]) -> Any:
    return array.expand(shape) if is_torch(array) else np.broadcast_to(array, shape)


def threads_for(array: object) -> int:
    """PyTorch's setting for its own tensors; otherwise 0, which means all."""
    return sys.modules["torch"].get_num_threads() if is_torch(array) else 0


def namespace(array: object) -> Any:
    return sys.modules["torch"] if is_torch(array) else np


def to_numpy(array: Any) -> Any:
    return array.numpy(force=True) if is_torch(array) else np.asarray(array)


def beside(array: Any, other: Any) -> Any:
    """`other` as the same kind of array as `array`, on its device."""
    if not is_torch(array):
        return to_numpy(other)
    return sys.modules["torch"].as_tensor(other if is_torch(other) else np.array(other), device=array.device)
