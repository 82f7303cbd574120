from typing import Any


def slice_arguments(index: Any) -> list[Any]:
    """What aclnnStridedSlice takes for a NumPy index: begin, end, strides and the five masks."""
    entries = index if isinstance(index, tuple) else (index,)
    ranges = [
        entry if isinstance(entry, slice) else slice(entry if isinstance(entry, int) else 0, 0) for entry in entries
    ]
    flags = (
        [each.start is None for each in ranges],
        [each.stop is None for each in ranges],
        [entry is ... for entry in entries],
        [entry is None for entry in entries],
        [isinstance(entry, int) for entry in entries],
    )
    return [
        [each.start or 0 for each in ranges],
        [each.stop or 0 for each in ranges],
        [each.step or 1 for each in ranges],
        *(sum(flag << place for place, flag in enumerate(mask)) for mask in flags),
    ]
