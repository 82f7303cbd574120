"""One rank of an expert layer through the C interface, for the suite and for its process ranks."""

import ctypes
from dataclasses import dataclass
from typing import Any

from bench import cann

EP, TP = 2, 2
GELU = 1
FIRST, SECOND = "aclnnAlltoAllAllGatherBatchMatMul", "aclnnBatchMatMulReduceScatterAlltoAll"


@dataclass(frozen=True)
class Shape:
    """E, C, H and M of the whole layer."""

    experts: int = 8
    tokens: int = 256
    hidden: int = 2048
    inner: int = 2048
    shard_type: int = 1

    def routed(self) -> tuple[int, int, int]:
        if self.shard_type == 1:
            return self.experts, self.tokens // TP, self.hidden
        return self.experts, self.tokens, self.hidden // TP

    def gathered(self) -> tuple[int, int, int]:
        return self.experts // EP, EP * self.tokens, self.hidden

    def weight(self) -> tuple[int, int, int]:
        return self.experts // EP, self.hidden, self.inner // TP

    def product(self) -> tuple[int, int, int]:
        return self.experts // EP, EP * self.tokens, self.inner // TP

    def flops(self) -> int:
        return 2 * self.experts * EP * self.tokens * self.hidden * self.inner


def comm_name(comm: ctypes.c_void_p) -> bytes:
    name = ctypes.create_string_buffer(128)
    cann.check(cann.library.HcclGetCommName(comm, name))
    return name.value


def local_comms(*devices: int) -> list[ctypes.c_void_p]:
    comms = (ctypes.c_void_p * len(devices))()
    cann.check(cann.library.HcclCommInitAll(len(devices), (ctypes.c_int32 * len(devices))(*devices), comms))
    return [ctypes.c_void_p(comm) for comm in comms]


def synchronize(device: int) -> None:
    cann.check(cann.library.aclrtSetDevice(device))
    cann.check(cann.library.aclrtSynchronizeStream(None))


class Launch:
    """Both phases of an operator on a device's default stream, with no wait."""

    def __init__(self, device: int, name: str, *arguments: Any) -> None:
        self._device = device
        self._operator = cann.Operator(name, *arguments)

    def __call__(self) -> None:
        cann.check(cann.library.aclrtSetDevice(self._device))
        self._operator.launch(None)
