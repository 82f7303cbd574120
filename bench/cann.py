"""The C interface through ctypes, so that what is timed is what a CANN program runs: both phases and the wait."""

import ctypes
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

BUILD = Path(os.environ.get("FOOTHILL_BUILD", Path(__file__).parent.parent / "build" / "full"))
ACL_TYPES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.int8: 2,
    torch.int32: 3,
    torch.uint8: 4,
    torch.int16: 6,
    torch.int64: 9,
    torch.bool: 12,
    torch.bfloat16: 27,
}
_FORMAT_ND = 2

library = ctypes.CDLL(str(BUILD / "lib64" / "libfoothill.so"))
library.aclCreateTensor.restype = library.aclCreateIntArray.restype = ctypes.c_void_p
library.aclGetRecentErrMsg.restype = library.foothillGetKernelName.restype = ctypes.c_char_p


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"status {status}: {(library.aclGetRecentErrMsg() or b'').decode()}")


def kernel_name(dtype: torch.dtype) -> str:
    return str(library.foothillGetKernelName(ACL_TYPES[dtype]).decode())


def int64s(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def adopt(tensor: torch.Tensor) -> torch.Tensor:
    """Under FOOTHILL_CHECK=1, makes the tensor's storage pass for device memory."""
    if os.environ.get("FOOTHILL_CHECK") == "1":
        storage, native = tensor.untyped_storage(), ctypes.CDLL(str(BUILD / "lib64" / "libfoothill_bench.so"))
        native.AdoptMemory(ctypes.c_void_p(storage.data_ptr()), ctypes.c_size_t(storage.nbytes()))
    return tensor


class Tensor:
    """An aclTensor over a PyTorch tensor's memory, which the CPU backend can use as device memory."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = adopt(tensor)
        shape, rank = int64s(tensor.shape), ctypes.c_uint64(tensor.ndim)
        described = (shape, rank, ACL_TYPES[tensor.dtype], int64s(tensor.stride()), ctypes.c_int64(0), _FORMAT_ND)
        self._as_parameter_ = ctypes.c_void_p(
            library.aclCreateTensor(*described, shape, rank, ctypes.c_void_p(tensor.data_ptr()))
        )

    def __del__(self) -> None:
        library.aclDestroyTensor(self._as_parameter_)


class IntArray:
    def __init__(self, values: Sequence[int]) -> None:
        self._as_parameter_ = ctypes.c_void_p(library.aclCreateIntArray(int64s(values), ctypes.c_uint64(len(values))))

    def __del__(self) -> None:
        library.aclDestroyIntArray(self._as_parameter_)


@functools.cache
def stream() -> ctypes.c_void_p:
    """A stream on device 0, for the thread that first asks."""
    handle = ctypes.c_void_p()
    check(library.aclrtSetDevice(0))
    check(library.aclrtCreateStream(ctypes.byref(handle)))
    return handle


def _to_c(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return Tensor(argument)
    if isinstance(argument, list):
        return IntArray(argument)
    if isinstance(argument, str):
        return argument.encode()
    if isinstance(argument, float):
        return ctypes.c_double(argument)
    return ctypes.c_int64(argument) if isinstance(argument, int) else argument


class Operator:
    """An aclnn operator with its arguments. Calling it runs both phases and waits."""

    def __init__(self, name: str, *arguments: Any) -> None:
        self._plan = getattr(library, name + "GetWorkspaceSize")
        self._launch = getattr(library, name)
        self._arguments = [_to_c(argument) for argument in arguments]
        self._workspace = torch.empty(0, dtype=torch.uint8)

    def launch(self, on: ctypes.c_void_p | None) -> None:
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        check(self._plan(*self._arguments, ctypes.byref(size), ctypes.byref(executor)))
        if size.value > self._workspace.numel():
            self._workspace = adopt(torch.empty(size.value, dtype=torch.uint8))
        check(self._launch(ctypes.c_void_p(self._workspace.data_ptr()), size, executor, on))

    def __call__(self) -> None:
        self.launch(stream())
        check(library.aclrtSynchronizeStream(stream()))
