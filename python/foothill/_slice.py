from collections.abc import Iterable
from typing import cast

from foothill import _arrays
from foothill._arrays import Array
from foothill._slice_call import copy_slice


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
