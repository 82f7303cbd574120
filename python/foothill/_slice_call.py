"""The strided slice and its gradient on real arrays."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from foothill import _arrays, _native


def _share(x: Any, name: str) -> Any:
    if not isinstance(x, np.ndarray):
        x = x.resolve_conj()
        if x.itemsize == 1 and x.is_floating_point():  # PyTorch 2.8 and earlier cannot share float8
            x = x.view(sys.modules["torch"].uint8)
    return _arrays.share(x, name)


def empty_slice(x: Any, index: Sequence[Any]) -> Any:
    return _arrays.empty(x, _native.sliced_shape([int(size) for size in x.shape], index))


def fake_slice(x: Any, *index: Any) -> Any:
    """For bounds that may be symbolic."""
    return empty_slice(x, [*([int(each) for each in bounds] for bounds in index[:3]), *index[3:]])


def copy_slice(x: Any, index: Sequence[Any]) -> Any:
    out = empty_slice(x, index)
    _native.strided_slice(_arrays.place_of(x), _share(x, "x"), _share(out, "out"), index)
    return out


def among_zeros(part: Any, shape: Sequence[int], index: Sequence[Any]) -> Any:
    """The tensor of that shape whose slice is `part`, and whose other elements are 0."""
    whole = part.new_zeros(shape)
    _native.fill_slice(_arrays.place_of(part), _share(part, "grad"), _share(whole, "dx"), index)
    return whole
