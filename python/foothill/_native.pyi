from collections.abc import Sequence
from typing import Any

version: str

def block_sparse_attention(
    query: Any,
    key: Any,
    value: Any,
    block_mask: Any | None,
    block_shape: Sequence[int],
    query_lengths: Sequence[int] | None,
    key_lengths: Sequence[int] | None,
    layout: str,
    kv_heads: int,
    scale: float,
    output: Any,
    lse: Any | None,
    threads: int,
) -> None: ...
