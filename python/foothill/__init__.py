"""Foothill's operators, on PyTorch and NumPy tensors."""

from foothill import masks
from foothill._attention import block_sparse_attention
from foothill._experts import all_to_all_all_gather_bmm, bmm_reduce_scatter_all_to_all
from foothill._groups import Group
from foothill._native import version as __version__
from foothill._sdpa import scaled_dot_product_attention
from foothill._self_attention import self_attention
from foothill._slice import strided_slice

__all__ = [
    "Group",
    "__version__",
    "all_to_all_all_gather_bmm",
    "block_sparse_attention",
    "bmm_reduce_scatter_all_to_all",
    "masks",
    "scaled_dot_product_attention",
    "self_attention",
    "strided_slice",
]
