"""Foothill's operators, on PyTorch and NumPy tensors."""

from foothill import masks
from foothill._attention import block_sparse_attention
from foothill._native import version as __version__
from foothill._slice import strided_slice

__all__ = ["__version__", "block_sparse_attention", "masks", "strided_slice"]
