"""aclnnStridedSlice through the C interface, against NumPy's own indexing."""

import contextlib
import math
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import cann
from bench.cann import check, library
from bench.slicing import slice_arguments

# aclDataType: bytes
TYPES = {2: 1, 4: 1, 12: 1, 34: 1, 35: 1, 36: 1, 6: 2, 7: 2, 1: 2, 27: 2, 3: 4, 8: 4, 0: 4, 33: 4, 9: 8, 10: 8, 16: 8}
UNSIGNED = {1: 4, 2: 7, 4: 8, 8: 10}
LOWEST, HIGHEST = -(2**63), 2**63 - 1
GUARD = 80  # elements on each side
TO_DEVICE, TO_HOST = 1, 2

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@dataclass(frozen=True)
class Layout:
    shape: tuple
    strides: tuple
    offset: int = GUARD

    @classmethod
    def of(cls, shape, order=None, gaps=None, offset=GUARD):
        strides, stride = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = stride * (2 if gaps and stride == 1 and gaps[axis] == 3 else 1)
            stride = strides[axis] * max(shape[axis], 1) + (gaps[axis] if gaps else 0)
        return cls(tuple(shape), tuple(strides), offset)

    @property
    def elements(self):
        return self.offset + sum(max(n - 1, 0) * s for n, s in zip(self.shape, self.strides, strict=True)) + 1 + GUARD

    def view(self, storage):
        size = storage.itemsize
        return np.ndarray(self.shape, storage.dtype, storage, self.offset * size, [s * size for s in self.strides])


@contextlib.contextmanager
def device_memory(size):
    cann.stream()
    memory = c_void_p()
    check(library.aclrtMalloc(byref(memory), c_size_t(size), 0))
    yield memory.value
    check(library.aclrtFree(memory))


def move(array, address, kind):
    host, device, size = c_void_p(array.ctypes.data), c_void_p(address), c_size_t(array.nbytes)
    check(library.aclrtMemcpy(*((device, size, host) if kind == TO_DEVICE else (host, size, device)), size, kind))
    return array


def run_slice(acl_type, source, source_address, arguments, target, target_address):
    def describe(layout, address):
        dims = cann.int64s(layout.shape), c_uint64(len(layout.shape))
        place = cann.int64s(layout.strides), c_int64(layout.offset), 2, cann.int64s([layout.elements]), c_uint64(1)
        return c_void_p(library.aclCreateTensor(*dims, acl_type, *place, c_void_p(address)))

    tensors = describe(source, source_address), describe(target, target_address)
    cann.Operator("aclnnStridedSlice", tensors[0], *arguments, tensors[1])()
    for tensor in tensors:
        library.aclDestroyTensor(tensor)


def noise(elements, size, seed):
    words = np.random.PCG64(seed).random_raw(-(-elements * size // 8))
    return words.view(f"u{size}")[:elements]


def check_slice(acl_type, source, index, target, arguments=None, shared=False):
    """Compares the whole of the output's storage, with its gaps and guards."""
    size = TYPES[acl_type]
    before = noise(max(source.elements, target.elements) if shared else source.elements, size, 1)
    expected = before.copy() if shared else noise(target.elements, size, 2)
    with device_memory(before.nbytes) as first, device_memory(expected.nbytes) as second:
        move(before, first, TO_DEVICE)
        out = first if shared else second
        move(expected, out, TO_DEVICE)
        run_slice(acl_type, source, first, arguments or slice_arguments(index), target, out)
        actual = move(np.empty_like(expected), out, TO_HOST)
    target.view(expected)[...] = np.reshape(source.view(before)[index], target.shape)
    assert np.array_equal(actual, expected)


def sliced_shape(shape, index):
    return np.broadcast_to(0, shape)[index].shape


@st.composite
def layouts(draw, shape):
    order = draw(st.none() | st.permutations(range(len(shape))))
    gaps = draw(st.none() | st.tuples(*[st.integers(0, 3)] * len(shape)))
    return Layout.of(shape, order, gaps, GUARD + draw(st.integers(0, 17)))


@st.composite
def indexed_shapes(draw):
    rank = draw(st.integers(0, 8))
    longest = max(3, int(20000 ** (1 / max(rank, 2))))
    shape = draw(st.tuples(*[st.integers(1, longest)] * rank))
    extremes = st.sampled_from([LOWEST, LOWEST + 1, HIGHEST, HIGHEST - 1, 2**32, -(2**32)])
    steps = st.sampled_from([1, 1, -1, 2, 3, -2, -3, 5]) | st.sampled_from([1, -1]) | extremes
    index = []
    for size in shape:
        bounds = st.none() | st.integers(-size - 2, size + 2) | extremes
        whole = st.builds(slice, st.none(), st.none(), steps)
        kinds = [whole, whole, whole, st.builds(slice, bounds, bounds, steps), st.integers(-size, size - 1)]
        index.append(draw(draw(st.sampled_from(kinds))))
    start = draw(st.integers(0, rank))
    if draw(st.booleans()):
        index[start : draw(st.integers(start, rank))] = [...]
    elif draw(st.booleans()):
        del index[start:]
    for _ in range(draw(st.integers(0, 2))):
        index.insert(draw(st.integers(0, len(index))), None)
    return shape, tuple(index)


def with_ignored_noise(draw, index):
    """The index's arguments, with anything at all wherever the rules say that a value has no effect."""
    begin, end, steps, *masks = slice_arguments(index)
    anything = st.integers(LOWEST, HIGHEST)
    for place, entry in enumerate(index):
        is_range, is_index = isinstance(entry, slice), isinstance(entry, int)
        if not is_index and not (is_range and entry.start is not None):
            begin[place] = draw(anything)
        if not (is_range and entry.stop is not None):
            end[place] = draw(anything)
        if not is_range:
            steps[place] = draw(st.integers(1, HIGHEST))
            overridden = [0, 1] if is_index else [0, 1, 4] if entry is None else [0, 1, 3, 4]
            for mask in overridden:
                masks[mask] |= draw(st.booleans()) << place
    for mask in 0, 1, 3, 4:
        masks[mask] |= draw(anything) >> len(index) << len(index)
    return [begin, end, steps, *masks]


@seeded
@given(st.data(), st.sampled_from(list(TYPES)), indexed_shapes())
def test_any_index_on_any_views(data, acl_type, indexed):
    shape, index = indexed
    source, target = data.draw(layouts(shape)), data.draw(layouts(sliced_shape(shape, index)))
    check_slice(acl_type, source, index, target, with_ignored_noise(data.draw, index))


@settings(seeded, max_examples=100)
@given(st.data(), st.sampled_from(list(TYPES)), indexed_shapes())
def test_overlap_slices_first_and_writes_afterwards(data, acl_type, indexed):
    shape, index = indexed
    check_slice(acl_type, data.draw(layouts(shape)), index, data.draw(layouts(sliced_shape(shape, index))), shared=True)


@pytest.mark.parametrize("acl_type", TYPES)
def test_every_type(acl_type):
    check_slice(acl_type, Layout.of((9, 100)), np.s_[1:, ::-3], Layout.of((8, 34)))


def test_a_shrunk_axis_may_stay():
    check_slice(0, Layout.of((3, 4, 5)), np.s_[:, -1, None, 1:], Layout.of((3, 1, 1, 4), order=(3, 2, 1, 0)))


def test_an_empty_input_writes_nothing():
    check_slice(0, Layout.of((3, 0, 5)), np.s_[::-1, :, 2], Layout.of((3, 0)))


# Outputs of 16 MiB and more, which bypass the caches, with rows that start and end anywhere in a cache line.
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(
    ("shape", "order", "index", "gaps"),
    [
        ((3, 5701, 1031), None, np.s_[:, 1:, 5:-9], None),
        ((3, 5701, 1031), None, np.s_[:, 1:, 5:-9], (0, 0, 2)),
        ((17001, 1031), None, np.s_[::-1, ::-1], (0, 1)),
        ((17001, 2001), None, np.s_[:, ::2], None),
        ((17001, 1031), (1, 0), np.s_[::-1], None),
        ((5700001, 3), None, np.s_[:, ::-1], None),
        ((4300001, 4), (1, 0), np.s_[:], None),
    ],
)
def test_large_outputs(size, shape, order, index, gaps):
    longest = shape.index(max(shape))
    shape = (*shape[:longest], shape[longest] // size, *shape[longest + 1 :])
    target = Layout.of(sliced_shape(shape, index), gaps=gaps, offset=GUARD + 1)
    assert math.prod(target.shape) * size >= 2**24
    check_slice(UNSIGNED[size], Layout.of(shape, order), index, target)


def test_offsets_past_4_gib():
    """Touches only a few pages of the two allocations."""
    rows, pitch = noise(300, 1, 3).reshape(3, 100), 2**31 + 7
    layout = Layout((3, 100), (pitch, 1), 0)
    with device_memory(layout.elements) as source, device_memory(layout.elements) as target:
        for row in range(3):
            move(rows[row], source + row * pitch, TO_DEVICE)
        run_slice(4, layout, source, slice_arguments(np.s_[::-1, ::-1]), layout, target)
        actual = [move(np.empty(100, np.uint8), target + row * pitch, TO_HOST) for row in range(3)]
    assert np.array_equal(actual, rows[::-1, ::-1])


@pytest.mark.slow
def test_an_axis_of_more_than_2_to_the_32_elements():
    count, piece = 2**32 + 2**24, 2**24
    layout, values = Layout.of((count,), offset=0), noise(piece, 1, 4)
    with device_memory(count) as source, device_memory(count) as target:
        for start in range(0, count, piece):
            move(np.roll(values, start // piece), source + start, TO_DEVICE)
        run_slice(4, layout, source, slice_arguments(np.s_[::-1]), layout, target)
        for start in range(0, count, piece):
            actual = move(np.empty_like(values), target + count - piece - start, TO_HOST)
            assert np.array_equal(actual[::-1], np.roll(values, start // piece))
