"""Attention and its backward pass on real arrays."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from foothill import _native
from foothill._arrays import empty, empty_like, place_of, share

NO_WINDOW = 2**31 - 1


class Settings(NamedTuple):
    """All that is not a tensor. Each field carries its type in the schemas of PyTorch's operators."""

    block_shape: Annotated[Sequence[int], "int[]"]
    q_lengths: Annotated[Sequence[int] | None, "SymInt[]?"]
    kv_lengths: Annotated[Sequence[int] | None, "SymInt[]?"]
    layout: Annotated[str, "str"]
    scale: Annotated[float | None, "float?"]  # None is 1 / sqrt(D), of the tensors that the call finally gets
    before: Annotated[int, "SymInt"] = NO_WINDOW  # around the diagonal that ends at the last key
    after: Annotated[int, "SymInt"] = NO_WINDOW
    ascend: Annotated[bool, "bool"] = False  # go through the aclnn operator, which alone reads the rest
    kv_layout: Annotated[str, "str"] = ""
    kv_heads: Annotated[int, "SymInt"] = 0
    inner_precise: Annotated[int, "int"] = 0


def empty_lse(q: Any) -> Any:
    return empty(q, (*q.shape[:-1], 1), float32=True)


def _shared(q: Any, k: Any, v: Any, blocks: Any, hide: Any, table: Any, out: Any, lse: Any) -> tuple[Any, ...]:
    return (
        share(q, "q"),
        share(k, "k"),
        share(v, "v"),
        share(blocks, "block_mask"),
        share(hide, "hide"),
        share(table, "block_table"),
        share(out, "out"),
        share(lse, "lse"),
    )


def forward(
    q: Any, k: Any, v: Any, blocks: Any, hide: Any, table: Any, settings: Settings, with_lse: bool
) -> tuple[Any, Any]:
    out, lse = empty_like(q), empty_lse(q) if with_lse else None
    _native.block_sparse_attention(place_of(q), _shared(q, k, v, blocks, hide, table, out, lse), settings)
    return out, lse


def backward(
    dout: Any, out: Any, lse: Any, q: Any, k: Any, v: Any, blocks: Any, hide: Any, settings: Settings
) -> tuple[Any, Any, Any]:
    grads = empty_like(q), empty_like(k), empty_like(v)
    arrays = _shared(q, k, v, blocks, hide, None, out, lse)
    _native.block_sparse_attention_grad(place_of(q), arrays, settings, *(share(x, "grad") for x in (dout, *grads)))
    return grads


def empty_general(q: Any, v: Any) -> Any:
    return empty(q, (*q.shape[:-1], v.shape[-1]))


def general(q: Any, k: Any, v: Any, bias: Any, slopes: Any, settings: Settings) -> Any:
    """The forward pass with any head sizes, a bias and ALiBi."""
    out = empty_general(q, v)
    arrays = _shared(q, k, v, None, None, None, out, None)
    _native.general_attention(place_of(q), arrays, settings, share(bias, "bias"), share(slopes, "alibi_slopes"))
    return out


def atb(q: Any, k: Any, v: Any, mask: Any, lengths: Any, out: Any, heads: int, kv_heads: int, scale: float) -> None:
    named = {"q": q, "k": k, "v": v, "mask": mask, "lengths": lengths, "out": out}
    _native.self_attention(place_of(q), [share(x, name) for name, x in named.items()], heads, kv_heads, scale)
