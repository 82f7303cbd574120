"""What every attention function shares: its arguments made into operands, and the way to the engine."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from foothill import _arrays, _attention_call
from foothill._attention_call import NO_WINDOW, Extras, Settings

Window = tuple[int | None, int | None]

NO_EXTRAS = Extras()


def band_of(causal: bool, window: Window | None) -> tuple[int, int]:
    causal = causal if type(causal) is bool else _arrays.on_host(causal)
    if window is None:
        return NO_WINDOW, 0 if causal else NO_WINDOW
    if not hasattr(window, "__len__") or len(window) != 2 or any(side is not None and side < 0 for side in window):
        raise ValueError(f"window is {window}, expected (before, after), each at least 0 or None for no limit")
    before, after = (NO_WINDOW if side is None else min(_arrays.integer(side), NO_WINDOW) for side in window)
    return before, 0 if causal else after


def autocast(q: Any, *others: Any) -> tuple[Any, ...]:
    """The float tensors in autocast's dtype, if it is on. As in PyTorch, float64 stays."""
    torch = sys.modules.get("torch")
    if torch is None or not _arrays.is_torch(q) or q.is_meta or not torch.is_autocast_enabled(q.device.type):
        return q, *others
    dtype = torch.get_autocast_dtype(q.device.type)
    return tuple(x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x for x in (q, *others))


def autocast_if_mixed(q: Any, k: Any, v: Any) -> tuple[Any, ...]:
    return (q, k, v) if q.dtype == k.dtype == v.dtype else autocast(q, k, v)


def is_float(array: Any) -> bool:
    return bool(array.is_floating_point() if _arrays.is_torch(array) else array.dtype.kind == "f")


def _safe_to_save(moved: Any, given: Any) -> Any:
    """Autograd would not notice if a NumPy array changed before the backward pass."""
    return moved.clone() if isinstance(given, np.ndarray) and _arrays.is_torch(moved) else moved


def _operand(q: Any, given: Any) -> Any:
    return _safe_to_save(_arrays.beside(q, given), given)


def _float32(q: Any, given: Any) -> Any:
    array = _operand(q, given)
    if array is None:
        return None
    return array.float().contiguous() if _arrays.is_torch(array) else np.ascontiguousarray(array, np.float32)


def int32(q: Any, given: Any, name: str) -> Any:
    """A copy, in which a number too large for int32 stays too large to be a length."""
    array = _arrays.beside(q, given)
    if is_float(array) and 0 not in array.shape:
        raise TypeError(f"{name} has dtype {array.dtype}, expected integers")
    if not _arrays.is_torch(array):
        return array.astype(np.int64).clip(-1, NO_WINDOW).astype(np.int32)
    torch = sys.modules["torch"]
    if array.dtype == torch.int64:
        array = array.clamp(-1, NO_WINDOW)
    return array.to(torch.int32, memory_format=torch.contiguous_format, copy=True)


def _seed(q: Any) -> Any:
    """From the CPU's generator, so that every device drops the same weights. A graph must draw its own."""
    if not _arrays.is_torch(q):
        return np.array(np.random.randint(2**62, dtype=np.int64))
    torch = sys.modules["torch"]
    in_graph = torch.compiler.is_compiling() or (q.is_cuda and torch.cuda.is_current_stream_capturing())
    return torch.randint(2**62, (), device=q.device if in_graph else "cpu").to(q.device, non_blocking=True)


def extras_of(
    q: Any,
    dropout_p: float,
    bias: Any = None,
    sinks: Any = None,
    alibi_slopes: Any = None,
    kv_block_counts: Any = None,
) -> Extras | None:
    if not dropout_p and bias is None and sinks is None and alibi_slopes is None and kv_block_counts is None:
        return None
    slopes = _float32(q, alibi_slopes)
    if getattr(slopes, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        raise NotImplementedError("alibi_slopes has no gradient: detach it, or give a learned bias as bias")
    if isinstance(bias, np.ndarray) and bias.dtype == np.float64:  # NumPy's default
        bias = bias.astype(np.float32)
    counts = None if kv_block_counts is None else int32(q, kv_block_counts, "kv_block_counts")
    return Extras(_operand(q, bias), _float32(q, sinks), slopes, _seed(q) if dropout_p else None, counts)


def _stays_a_tensor(q: Any, lengths: Any) -> bool:
    """Reading it would wait for a GPU, or end a compiled graph."""
    return _arrays.is_torch(lengths) and (
        (lengths.is_cuda and getattr(q, "is_cuda", False)) or sys.modules["torch"].compiler.is_compiling()
    )


def with_lengths(
    q: Any, queries: Any, keys: Any, extras: Extras | None, settings: Settings
) -> tuple[Extras | None, Settings]:
    """Adds each sequence's lengths. With `queries` None, each sequence fills its rows of `q`."""
    tokens = q.shape[2 if settings.layout == "BNSD" else 1]
    if not (_stays_a_tensor(q, queries) or _stays_a_tensor(q, keys)):
        q_lengths = [tokens] * q.shape[0] if queries is None else _arrays.integers(queries)
        kv_lengths = q_lengths if keys is queries else _arrays.integers(keys)
        return extras, settings._replace(q_lengths=q_lengths, kv_lengths=kv_lengths)
    kv_tensor = int32(q, keys, "kv_lengths")
    if queries is None:
        q_tensor = kv_tensor.new_full((q.shape[0],), tokens)
    else:
        q_tensor = kv_tensor if keys is queries else int32(q, queries, "q_lengths")
    return (extras or NO_EXTRAS)._replace(q_length_tensor=q_tensor, kv_length_tensor=kv_tensor), settings


def launch(
    q: Any,
    k: Any,
    v: Any,
    scale_tensor: Any,
    block_mask: Any,
    hide: Any,
    table: Any,
    extras: Extras | None,
    settings: Settings,
    with_lse: bool = False,
) -> tuple[Any, Any]:
    """The output, and the LSE with a last axis of 1. Without `with_lse` that may be None."""
    xp = _arrays.common_namespace(q, k, v)
    if not hasattr(settings.block_shape, "__len__") or len(settings.block_shape) != 2:
        raise ValueError(f"block_shape is {settings.block_shape}, expected (queries, keys)")
    if table is not None:
        table = _arrays.beside(q, table)
    if block_mask is not None and hasattr(block_mask, "mask_mod"):
        from foothill import _flex

        return _flex.attend(q, k, v, scale_tensor, block_mask, _operand(q, hide), table, extras or NO_EXTRAS, settings)
    if block_mask is None and extras is not None and extras.kv_block_counts is not None:
        block_mask = xp.ones((), dtype=xp.bool, device=q.device)

    blocks = None if block_mask is None else _arrays.beside(q, block_mask)
    flags = None if hide is None else _arrays.beside(q, hide)
    if scale_tensor is not None or _arrays.needs_dispatcher(xp, q, k, v, blocks, flags, table, *(extras or ())):
        from foothill import _attention_ops

        inputs = q, k, v, scale_tensor, _safe_to_save(blocks, block_mask), _safe_to_save(flags, hide), table
        out, lse = _attention_ops.attention(*inputs, *(extras or NO_EXTRAS), *settings)
        return out, lse
    return _attention_call.forward(q, k, v, blocks, flags, table, extras, settings, with_lse)
