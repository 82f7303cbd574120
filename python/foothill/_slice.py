import sys
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from foothill import _arrays, _native
from foothill._arrays import Array


def _share(x: Any, name: str) -> Any:
    if not isinstance(x, np.ndarray):
        x = x.resolve_conj()
        if x.itemsize == 1 and x.is_floating_point():  # PyTorch 2.8 and earlier cannot share float8
            x = x.view(sys.modules["torch"].uint8)
    return _arrays.share(x, name)


def empty_slice(x: Any, index: Sequence[Any]) -> Any:
    return _arrays.empty(x, _native.sliced_shape([int(size) for size in x.shape], index))


def copy_slice(x: Any, index: Sequence[Any]) -> Any:
    out = empty_slice(x, index)
    _native.strided_slice(_arrays.place_of(x), _share(x, "x"), _share(out, "out"), index)
    return out


def among_zeros(part: Any, shape: Sequence[int], index: Sequence[Any]) -> Any:
    """The tensor of that shape whose slice is `part`, and whose other elements are 0."""
    whole = part.new_zeros(shape)
    _native.fill_slice(_arrays.place_of(part), _share(part, "grad"), _share(whole, "dx"), index)
    return whole


def strided_slice(
    x: Array,
    begin: Iterable[int],
    end: Iterable[int],
    strides: Iterable[int] | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """A contiguous copy of `x[begin[0]:end[0]:strides[0], ...]`. Strides may be negative, and default to 1.

    Bit i of a mask changes entry i, as in TensorFlow: it leaves out the begin, leaves out the end, or makes the entry
    `...`, `None` or the single index `begin[i]`.
    """
    xp = _arrays.namespace(x, "x")
    first = _arrays.integers(begin)
    steps = [1] * len(first) if strides is None else _arrays.integers(strides)
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    index = (first, _arrays.integers(end), steps, *masks)
    if _arrays.needs_dispatcher(xp, x):
        from foothill import _torch_ops

        return cast(Array, _torch_ops.strided_slice(x, *index))
    out: Array = copy_slice(x, index)
    return out
