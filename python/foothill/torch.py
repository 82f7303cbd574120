"""torch_npu's calls, with its signatures, defaults and refusals. Each is also `torch.ops.foothill.<name>`.

A script written for Ascend can use `import foothill.torch as torch_npu`, on CPU or CUDA tensors.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from foothill import _torch_ops
from foothill._attention_call import NO_WINDOW

__all__ = ["npu_block_sparse_attention", "npu_indexing"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_library = torch.library.Library("foothill", "FRAGMENT")


def _operator(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Registers a function made of other operators, from which it inherits its gradient and its fake."""
    name = function.__name__
    _library.define(name + torch.library.infer_schema(function, mutates_args=()), tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(name, function, "CompositeImplicitAutograd")
    registered = getattr(torch.ops.foothill, name).default

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        result: _Result = registered(*arguments, **keywords)
        return result

    return call


@_operator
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
    if scale_value == 0:
        message = "scale_value is 0.0 and is used as given, so all keys weigh the same; 1 / sqrt(D) is usual"
        warnings.warn(message, stacklevel=4)
    lengths, layouts = (actual_seq_lengths, actual_seq_lengths_kv), (q_input_layout, kv_input_layout)
    settings = (num_key_value_heads, 0, scale_value, inner_precise, 0, NO_WINDOW, NO_WINDOW, True)
    out, lse = _torch_ops.attention(
        query, key, value, block_sparse_mask, None, None, block_shape, *lengths, *layouts, *settings
    )
    return out, lse


@_operator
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
    """aclnnStridedSlice. `foothill.strided_slice` describes the arguments."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    out: Tensor = _torch_ops.strided_slice(self, begin, end, strides, *masks)
    return out
