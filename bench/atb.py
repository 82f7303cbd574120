"""ATB's self-attention on PyTorch tensors, through native/atb_calls.cc."""

import ctypes
import enum
from collections.abc import Sequence

import torch

from bench import cann, harness

harness.native.CreateSelfAttention.restype = ctypes.c_void_p


class MaskType(enum.IntEnum):
    NONE = 0
    NORM = 1
    NORM_COMPRESS = 3
    ALIBI_COMPRESS = 4
    SLIDING_WINDOW_COMPRESS = 8


_TABLE_SIDES = {MaskType.NORM_COMPRESS: 128, MaskType.ALIBI_COMPRESS: 256, MaskType.SLIDING_WINDOW_COMPRESS: 512}
_ONLINE_INT8 = 3


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_int32),
    )


def _describe(tensor: torch.Tensor) -> _Tensor:
    return _Tensor(cann.adopt(tensor).data_ptr(), cann.int64s(tensor.shape), tensor.ndim, cann.ACL_TYPES[tensor.dtype])


class SelfAttention:
    """Calling it runs Setup and Execute and waits. `factors` are the inputs that follow seqlen."""

    def __init__(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        lengths: Sequence[int] | Sequence[Sequence[int]],
        mask_type: MaskType = MaskType.NONE,
        *,
        mask: torch.Tensor | None = None,
        window: int = 0,
        factors: Sequence[torch.Tensor] = (),
    ) -> None:
        int8 = q.dtype == torch.int8
        self.output = torch.empty(*q.shape[:2], v.shape[2], dtype=torch.bfloat16 if int8 else q.dtype)
        if side := _TABLE_SIDES.get(mask_type):
            mask = self.output.new_zeros(side, side)
        seqlen = torch.tensor(lengths, dtype=torch.int32)
        self._tensors = [q, k, v, *([] if mask is None else [mask]), seqlen, *factors, self.output]
        described = (_Tensor * len(self._tensors))(*map(_describe, self._tensors))
        settings = (q.shape[1], k.shape[1], ctypes.c_float(q.shape[2] ** -0.5), mask_type, window, int8 * _ONLINE_INT8)
        handle = harness.native.CreateSelfAttention(*settings, described, len(described), cann.stream())
        self._handle = ctypes.c_void_p(handle)
        cann.check(handle is None)

    def __call__(self) -> torch.Tensor:
        cann.check(harness.native.RunSelfAttention(self._handle))
        return self.output

    def __del__(self) -> None:
        if self._handle:
            harness.native.DestroySelfAttention(self._handle)
