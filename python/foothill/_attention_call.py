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
    before: Annotated[int, "SymInt"] = NO_WINDOW  # around the diagonal
    after: Annotated[int, "SymInt"] = NO_WINDOW
    ascend: Annotated[bool, "bool"] = False  # go through the aclnn operator, which alone reads the next three
    kv_layout: Annotated[str, "str"] = ""
    kv_heads: Annotated[int, "SymInt"] = 0
    inner_precise: Annotated[int, "int"] = 0
    top_left: Annotated[bool, "bool"] = False  # the diagonal starts at the first key, and does not end at the last
    flags_show: Annotated[bool, "bool"] = False  # in the token mask, True shows a key
    softcap: Annotated[float, "float"] = 0.0
    dropout_p: Annotated[float, "float"] = 0.0
    most_lengths: Annotated[Sequence[int] | None, "SymInt[]?"] = None  # a bound on any sequence's queries and keys
    names: Annotated[str, "str"] = ""  # the caller's for the library's, in messages: "attenMask=attn_mask,..."


class Extras(NamedTuple):
    """The arrays that most calls lack."""

    bias: Any = None
    sinks: Any = None
    alibi_slopes: Any = None
    seed: Any = None
    kv_block_counts: Any = None
    pattern_ids: Any = None  # by block: which of the patterns masks it, or -1
    patterns: Any = None
    q_length_tensor: Any = None  # these two replace the lengths among the settings
    kv_length_tensor: Any = None


def empty_output(q: Any, v: Any) -> Any:
    return empty(q, (*q.shape[:-1], *v.shape[-1:]))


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


def _shared_extras(extras: Extras, settings: Settings) -> tuple[list[Any], Settings]:
    """Lengths that are on the host move into the settings."""
    queries, keys = extras.q_length_tensor, extras.kv_length_tensor
    if queries is not None and queries.is_cpu:
        settings = settings._replace(q_lengths=queries.tolist(), kv_lengths=keys.tolist())
        extras = extras._replace(q_length_tensor=None, kv_length_tensor=None)
    return list(map(share, extras, Extras._fields)), settings


def forward(
    q: Any,
    k: Any,
    v: Any,
    blocks: Any,
    hide: Any,
    table: Any,
    extras: Extras | None,
    settings: Settings,
    with_lse: bool,
) -> tuple[Any, Any]:
    out = empty_like(q) if v.ndim == 0 or v.shape[-1] == q.shape[-1] else empty_output(q, v)
    lse = empty_lse(q) if with_lse else None
    more = None
    if extras is not None:
        more, settings = _shared_extras(extras, settings)
    _native.block_sparse_attention(place_of(q), _shared(q, k, v, blocks, hide, table, out, lse), settings, more)
    return out, lse


def backward(
    result_grads: tuple[Any, Any], arrays: tuple[Any, ...], extras: Extras, settings: Settings, with_bias: bool
) -> tuple[Any, ...]:
    """From the gradients of the output and the LSE, to those of q, k, v, each row's sink and the bias.

    `arrays` are q, k, v, the block mask, the token mask, the output and the LSE. All are PyTorch's.
    """
    q, k, v, blocks, hide, out, lse = arrays
    dsinks = None if extras.sinks is None else empty_lse(q)
    dbias = lse.new_zeros(extras.bias.shape) if with_bias else None
    grads = empty_like(q), empty_like(k), empty_like(v), dsinks, dbias
    more, settings = _shared_extras(extras, settings)
    shared_grads = [share(x, "grad") for x in (*result_grads, *grads)]
    shared = _shared(q, k, v, blocks, hide, None, out, lse)
    _native.block_sparse_attention_grad(place_of(q), shared, settings, shared_grads, more)
    return grads


def atb(q: Any, k: Any, v: Any, mask: Any, lengths: Any, out: Any, heads: int, kv_heads: int, scale: float) -> None:
    named = {"q": q, "k": k, "v": v, "mask": mask, "lengths": lengths, "out": out}
    _native.self_attention(place_of(q), [share(x, name) for name, x in named.items()], heads, kv_heads, scale)
