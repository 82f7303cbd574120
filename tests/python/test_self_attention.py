import pytest
import torch
from reference import assert_near, attention, band, normal

from foothill import self_attention

LENGTHS = [70, 0, 1, 129]
SLOPES = torch.tensor([0.5, 0.25, 0.125, 0.0625], dtype=torch.float64)


def inputs(size=64, value_size=64, dtype=torch.float16):
    return normal(200, 4, size, dtype=dtype), normal(200, 2, size, dtype=dtype), normal(200, 2, value_size, dtype=dtype)


def exact(q, k, v, before=999, after=999, bias=None):
    outs = []
    for index, parts in enumerate(zip(*(x.split(LENGTHS) for x in (q, k, v)), strict=True)):
        count = len(parts[0])
        added = 0 if bias is None else bias.expand(4, 4, 129, 129)[index, :, :count, :count].double()
        outs.append(attention(*(x.transpose(0, 1) for x in parts), band(count, count, before, after), bias=added)[0])
    return torch.cat(outs, 1).transpose(0, 1)


@pytest.mark.parametrize("sizes", [(64, 64), (192, 128), (576, 512)])
@pytest.mark.parametrize(
    ("options", "sides"), [({}, ()), ({"causal": True}, (999, 0)), ({"causal": True, "window": (9, None)}, (9, 0))]
)
def test_packed_sequences(sizes, options, sides):
    qkv = inputs(*sizes)
    assert_near(self_attention(*qkv, LENGTHS, **options), exact(*qkv, *sides))


@pytest.mark.parametrize("convert", [torch.as_tensor, torch.Tensor.numpy])
@pytest.mark.parametrize("planes", [(), (4,), (4, 1)])
@pytest.mark.parametrize("causal", [False, True])
def test_bias(convert, planes, causal):
    qkv, bias = inputs(), normal(*planes, 129, 129)
    out = self_attention(*map(convert, qkv), LENGTHS, bias=convert(bias), causal=causal)
    assert_near(out, exact(*qkv, after=0 if causal else 999, bias=bias))


@pytest.mark.parametrize("compiled", [False, True])
def test_alibi(compiled):
    def call(*qkv):
        return self_attention(*qkv, LENGTHS, causal=True, alibi_slopes=SLOPES)

    qkv, distance = inputs(dtype=torch.bfloat16), torch.arange(129)[:, None] - torch.arange(129)
    out = (torch.compile(call, fullgraph=True, backend="aot_eager") if compiled else call)(*qkv)
    assert_near(out, exact(*qkv, after=0, bias=-SLOPES[:, None, None] * distance))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("sizes", [(64, 64), (192, 128)])
@pytest.mark.parametrize(("window", "with_bias", "with_alibi"), [((9, 4), 1, 0), ((9, 0), 0, 1), ((40, 0), 1, 1)])
def test_a_window_a_bias_and_alibi_combine(dtype, sizes, window, with_bias, with_alibi):
    qkv, bias = inputs(*sizes, dtype), normal(4, 129, 129, dtype=dtype)
    alibi = -SLOPES[:, None, None] * (torch.arange(129)[:, None] - torch.arange(129))
    options = {"bias": bias if with_bias else None, "alibi_slopes": SLOPES if with_alibi else None}
    out = self_attention(*qkv, LENGTHS, window=window, **options)
    assert_near(out, exact(*qkv, *window, bias=with_bias * bias.double() + with_alibi * alibi))


@pytest.mark.parametrize("sizes", [(64, 64), (192, 128)])
def test_spare_rows_are_zero_and_may_hold_nan(sizes):
    qkv = inputs(*sizes, dtype=torch.float32)
    trained = sizes[0] == sizes[1]
    padded = [torch.cat([x, torch.full_like(x[:7], torch.nan)]).requires_grad_(trained) for x in qkv]
    results = [self_attention(*padded, LENGTHS, causal=True)]
    expected = [exact(*(x.requires_grad_() for x in qkv), after=0)]
    if trained:
        results += torch.autograd.grad(results[0].square().sum(), padded)
        expected += torch.autograd.grad(expected[0].square().sum(), qkv)
    for result, exact_result in zip(results, expected, strict=True):
        assert_near(result[:200], exact_result)
        assert (result[200:] == 0).all()


def test_gradient_works_or_is_refused():
    qkv = [x.requires_grad_() for x in inputs(dtype=torch.float32)]
    losses = self_attention(*qkv, LENGTHS, causal=True).square().sum(), exact(*qkv, after=0).square().sum()
    for grads in zip(*(torch.autograd.grad(loss, qkv) for loss in losses), strict=True):
        assert_near(*grads)
    with pytest.raises(NotImplementedError, match="alibi_slopes has no gradient"):
        self_attention(*inputs(), causal=True, alibi_slopes=list(torch.ones(4, requires_grad=True)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": [70, 200]}, "lengths sums to 270"),
        ({"alibi_slopes": SLOPES[:3], "causal": True}, r"slopes is \[3\]"),
        ({"bias": torch.zeros(3, 200, 200).half()}, r"bias is \[3,200,200\]"),
        ({"bias": torch.zeros(200, 200, dtype=torch.bool)}, "bias is bool"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        self_attention(*inputs(), **options)
