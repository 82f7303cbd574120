"""torch_npu's calls, with its signatures, defaults and refusals. Each is also `torch.ops.foothill.<name>`.

A script written for Ascend can use `import foothill.torch as torch_npu`, on CPU or CUDA tensors.
"""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.distributed import ProcessGroup

from foothill import _attention_ops, _torch_ops
from foothill._attention_call import Extras, Settings
from foothill._experts_call import ACTIVATIONS
from foothill._groups import Group
from foothill._torch_npu_operator import npu_operator, with_out

__all__ = [
    "_npu_flash_attention",
    "_npu_flash_attention_unpad",
    "npu_alltoall_allgather_bmm",
    "npu_block_sparse_attention",
    "npu_block_sparse_attention_backward",
    "npu_bmm_reducescatter_alltoall",
    "npu_indexing",
]

# A group's name, or the group itself: the schemas hold only the name.
_AnyGroup: TypeAlias = str | Group | ProcessGroup


def _warn_of_zero(scale_value: float) -> None:
    if scale_value == 0:
        message = "scale_value is 0.0 and is used as given, so all keys weigh the same; 1 / sqrt(D) is usual"
        warnings.warn(message, stacklevel=6)


@npu_operator
def npu_block_sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    block_sparse_mask: Tensor,
    block_shape: Sequence[int],
    *,
    q_input_layout: str = "TND",
    kv_input_layout: str = "TND",
    num_key_value_heads: int = 1,
    scale_value: float = 0.0,
    inner_precise: int = 1,
    actual_seq_lengths: Sequence[int] | None = None,
    actual_seq_lengths_kv: Sequence[int] | None = None,
    softmax_lse_flag: int = 0,
) -> tuple[Tensor, Tensor]:
    """aclnnBlockSparseAttention: the output, and the LSE with a last axis of 1. bf16 needs `inner_precise=0`."""
    if softmax_lse_flag not in (0, 1):
        raise RuntimeError(f"softmax_lse_flag is {softmax_lse_flag}, expected 0 or 1")
    _warn_of_zero(scale_value)
    settings = Settings(
        block_shape,
        actual_seq_lengths,
        actual_seq_lengths_kv,
        q_input_layout,
        scale_value,
        ascend=True,
        kv_layout=kv_input_layout,
        kv_heads=num_key_value_heads,
        inner_precise=inner_precise,
    )
    out, lse = _attention_ops.attention(query, key, value, None, block_sparse_mask, None, None, *Extras(), *settings)
    return out, lse


@npu_operator
def npu_block_sparse_attention_backward(
    d_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_out: Tensor,
    softmax_lse: Tensor,
    block_sparse_mask: Tensor,
    block_shape: Sequence[int] | None = None,
    actual_seq_lengths: Sequence[int] | None = None,
    actual_seq_lengths_kv: Sequence[int] | None = None,
    q_input_layout: str = "TND",
    kv_input_layout: str = "TND",
    num_key_value_heads: int = 1,
    scale_value: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """aclnnBlockSparseAttentionGrad: the gradients of query, key and value. No `block_shape` means [128, 128]."""
    if block_sparse_mask.dtype not in (torch.bool, torch.int8, torch.uint8):
        raise RuntimeError(f"block_sparse_mask is {block_sparse_mask.dtype}, expected bool, int8 or uint8")
    _warn_of_zero(scale_value)
    settings = Settings(
        (128, 128) if block_shape is None else block_shape,
        actual_seq_lengths,
        actual_seq_lengths_kv,
        q_input_layout,
        scale_value,
        ascend=True,
        kv_layout=kv_input_layout,
        kv_heads=num_key_value_heads,
    )
    inputs = query, key, value, None, block_sparse_mask, None, None, *Extras(), *settings
    dq, dk, dv, *_ = _attention_ops.attention_backward(d_out, None, attention_out, softmax_lse, False, *inputs)
    return dq, dk, dv


@npu_operator
def _npu_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    seq_len: Tensor,
    scale_value: float,
    num_heads: int,
    num_kv_heads: int,
    out: Tensor,
) -> None:
    """ATB's PA_ENCODER with MASK_TYPE_NORM, into `out`. `seq_len` is an int32 tensor on the CPU.

    An fp16 mask is added to the scores. In a bf16 mask, anything but 0 hides a key.
    """
    _attention_ops.atb_attention(query, key, value, mask, seq_len, out, num_heads, num_kv_heads, scale_value)


@npu_operator
def _npu_flash_attention_unpad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_len: Tensor,
    scale_value: float,
    num_heads: int,
    num_kv_heads: int,
    out: Tensor,
) -> None:
    """The same with no mask."""
    _attention_ops.atb_attention(query, key, value, None, seq_len, out, num_heads, num_kv_heads, scale_value)


@with_out
@npu_operator
def npu_indexing(
    self: Tensor,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """aclnnStridedSlice. `foothill.strided_slice` describes the arguments. An `out` is resized to fit."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    out: Tensor = _torch_ops.strided_slice(self, begin, end, strides, *masks)
    return out


@npu_operator
def npu_alltoall_allgather_bmm(
    x: Tensor,
    weight: Tensor,
    group_ep: _AnyGroup,
    group_ep_worldsize: int,
    group_tp: _AnyGroup,
    group_tp_worldsize: int,
    *,
    bias: Tensor | None = None,
    shard_type: int = 0,
    act_type: str = "None",
    need_allgather_out: bool = False,
    need_activation_feature: bool = False,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """aclnnAlltoAllAllGatherBatchMatMul: the result and, if asked for, the gathered tokens and the activation's input.

    A group is a torch.distributed group or its `group_name`. `foothill.all_to_all_all_gather_bmm` gives the shapes.
    """
    if act_type.lower() not in ACTIVATIONS:
        raise RuntimeError(f"act_type is {act_type!r}, expected one of {', '.join(ACTIVATIONS)}")
    sharding = group_ep, group_ep_worldsize, group_tp, group_tp_worldsize, shard_type, True
    wanted = need_allgather_out, need_activation_feature
    y1, y2, y3 = _torch_ops.gather(x, weight, bias, ACTIVATIONS.index(act_type.lower()), *wanted, *sharding)
    return y1, y2 if need_allgather_out else None, y3 if need_activation_feature else None


@npu_operator
def npu_bmm_reducescatter_alltoall(
    x: Tensor,
    weight: Tensor,
    group_ep: _AnyGroup,
    group_ep_worldsize: int,
    group_tp: _AnyGroup,
    group_tp_worldsize: int,
    *,
    bias: Tensor | None = None,
    shard_type: int = 0,
) -> Tensor:
    """aclnnBatchMatMulReduceScatterAlltoAll, the layer's second half."""
    sharding = group_ep, group_ep_worldsize, group_tp, group_tp_worldsize, shard_type, True
    out: Tensor = _torch_ops.scatter(x, weight, bias, *sharding)
    return out
