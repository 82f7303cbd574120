"""Foothill's operators, on PyTorch and NumPy tensors."""

from foothill._attention import block_sparse_attention
from foothill._native import version as __version__

__all__ = ["__version__", "block_sparse_attention"]
