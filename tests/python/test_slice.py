import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from foothill import strided_slice


def arguments_for(index):
    """A NumPy index as begin, end, strides and the masks."""
    entries = index if isinstance(index, tuple) else (index,)
    ranges = [each if isinstance(each, slice) else slice(each if isinstance(each, int) else 0, 0) for each in entries]
    lists = [
        [each.start or 0 for each in ranges],
        [each.stop or 0 for each in ranges],
        [each.step or 1 for each in ranges],
    ]
    flags = {
        "begin_mask": [each.start is None for each in ranges],
        "end_mask": [each.stop is None for each in ranges],
        "ellipsis_mask": [each is ... for each in entries],
        "new_axis_mask": [each is None for each in entries],
        "shrink_axis_mask": [isinstance(each, int) for each in entries],
    }
    return lists, {name: sum(flag << bit for bit, flag in enumerate(each)) for name, each in flags.items()}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0), st.sampled_from("bHflF"))
def test_equals_numpy_indexing(data, shape, dtype):
    x = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape[::-1]).T
    index = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    lists, masks = arguments_for(index)
    for source in x, torch.from_numpy(x):
        out = strided_slice(source, *lists, **masks)
        assert type(out) is type(source)
        np.testing.assert_array_equal(out, x[index], strict=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.bool, torch.float8_e4m3fn, torch.float8_e5m2])
def test_pytorchs_own_types(dtype):
    x = torch.randn(6, 5).relu().to(dtype)
    assert torch.equal(strided_slice(x, [1, 0], [4, -1]).float(), x[1:4, :-1].float())


def test_lazy_conjugate_is_read_by_value():
    x = torch.randn(5, dtype=torch.complex64).conj()
    assert torch.equal(strided_slice(x, [1], [4]), x[1:4])


def test_gradient():
    x, weights = torch.randn(6, 5, requires_grad=True), torch.randn(3)
    out = strided_slice(x, [5, 2], [0, 0], [-2, 1], shrink_axis_mask=2)
    assert torch.equal(*(torch.autograd.grad(each @ weights, x)[0] for each in (out, x[[5, 3, 1], 2])))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_gradient_is_the_assignment_to_zeros(data, shape):
    index = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    lists, masks = arguments_for(index)
    x = torch.zeros(shape, requires_grad=True)
    out = strided_slice(x, *lists, **masks)
    weights, expected = torch.randn(out.shape, requires_grad=True), np.zeros(shape, np.float32)
    expected[index] = weights.detach().numpy()
    (grad,) = torch.autograd.grad(out, x, weights, create_graph=True)
    np.testing.assert_array_equal(grad.detach(), expected, strict=True)
    assert torch.equal(torch.autograd.grad(grad, weights, grad)[0], weights)


@pytest.mark.parametrize("end", [3, 0])
def test_gradient_allocates_one_tensor_like_the_input(end):
    x = torch.ones(100, 100, dtype=torch.bfloat16, requires_grad=True)
    out = strided_slice(x, [-1], [-end], [-1], end_mask=int(end == 0))
    weights = torch.ones_like(out)
    with torch.profiler.profile(profile_memory=True) as profile:
        torch.autograd.grad(out, x, weights)
    assert sum(max(event.self_cpu_memory_usage, 0) for event in profile.events()) == x.nbytes


def test_bad_input_is_named():
    x = np.zeros((3, 3), np.float32)
    with pytest.raises(ValueError, match="strides"):
        strided_slice(x, [0], [2], [0])
    with pytest.raises(ValueError, match=r"begin\[0\]"):
        strided_slice(x, [3], [4], shrink_axis_mask=1)
    with pytest.raises(ValueError, match="x is float64"):
        strided_slice(x.astype(np.float64), [0], [2])
