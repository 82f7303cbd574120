import random

import pytest
import torch
from reference import assert_near, assert_same_gradients, tokens_of
from torch.nn.attention.bias import causal_lower_right, causal_upper_left
from torch.nn.functional import scaled_dot_product_attention as stock

from foothill import scaled_dot_product_attention as ours


def in_float64(q, k, v, mask=None, **options):
    mask = mask.double() if type(mask) is torch.Tensor and mask.is_floating_point() else mask
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return stock(q.double(), k.double(), v.double(), mask, **options)


@pytest.mark.parametrize("seed", range(80))
def test_equals_pytorch_on_random_calls(seed):
    choose = random.Random(seed)
    batch = [choose.randint(2, 3) for _ in range(choose.randint(0, 4))]
    queries, keys, size = choose.choice([1, 7, 40]), choose.choice([5, 40, 150]), choose.choice([8, 20])
    options = {"scale": choose.choice([None, 0.3]), "enable_gqa": bool(batch) and choose.random() < 0.4}

    def leaf(*last, may_share=0.2, least=0):
        leading = [1 if choose.random() < may_share else each for each in batch]
        leading = leading[choose.randint(0, len(batch) - least) if choose.random() < may_share else 0 :]
        return torch.randn(*leading, *last, requires_grad=True)

    k, v = (leaf(keys, features, least=options["enable_gqa"]) for features in (size, choose.choice([size, 12])))
    if options["enable_gqa"]:
        batch[-1] *= 2
    q, mask, kind = leaf(queries, size, may_share=0), None, choose.choice(["none", "causal", "bool", "float"])
    if kind in ("bool", "float"):
        mask = leaf(choose.choice([1, queries]), keys, may_share=0.5)
        mask = mask > -0.5 if kind == "bool" else mask
    options["is_causal"] = kind == "causal"
    out, expected = ours(q, k, v, mask, **options), in_float64(q, k, v, mask, **options)
    assert_near(out, expected)
    if not (kind == "causal" and queries == 1):  # one key has no gradient to compare
        assert_same_gradients(out, expected, [q, k, v, *[mask] * (kind == "float")], 1e-4)


def test_the_query_broadcasts_and_key_and_value_may_differ_in_heads():
    q, k, v = torch.randn(1, 9, 8), torch.randn(2, 3, 11, 8), torch.randn(3, 11, 8)
    assert_near(ours(q, k, v), in_float64(q, k, v))
    q, k, v = torch.randn(2, 12, 9, 8), torch.randn(2, 3, 11, 8), torch.randn(2, 2, 11, 8)
    assert_near(ours(q, k, v, enable_gqa=True), in_float64(q, k, v, enable_gqa=True))


def test_rows_that_a_mask_hides_whole():
    q, k, v = torch.randn(3, 1, 2, 6, 8)
    mask = torch.zeros(6, 6)
    mask[1], mask[2], mask[3, :3] = -torch.inf, torch.finfo(torch.float32).min, torch.finfo(torch.float32).min
    assert_near(ours(q, k, v, mask), stock(q, k, v, mask))


@pytest.mark.parametrize(
    "shapes",
    [
        [(0, 2, 3, 8)] * 3,
        [(0, 5, 8)] * 3,
        [(2, 0, 8), (2, 3, 8), (2, 3, 4)],
        [(3, 8), (0, 8), (0, 4)],
        [(2, 0, 2, 3, 8)] * 3,
    ],
)
def test_empty_tensors(shapes):
    q, k, v = (torch.randn(shape) for shape in shapes)
    assert torch.equal(ours(q, k, v), stock(q, k, v))


@pytest.mark.parametrize(("make", "diagonal"), [(causal_upper_left, 0), (causal_lower_right, 4)])
def test_causal_bias(make, diagonal):
    q, k = torch.randn(1, 2, 5, 8), torch.randn(1, 2, 9, 8)
    assert_near(ours(q, k, k, make(5, 9)), in_float64(q, k, k, torch.ones(5, 9, dtype=torch.bool).tril(diagonal)))


@pytest.mark.parametrize("batch", [(), (2,), (3, 2), (2, 3, 2)])
def test_block_mask(batch):
    q, k, v = torch.randn(3, *batch, 50, 8)
    blocks = torch.rand(*[1 if each == 3 else each for each in batch], 7, 4) < 0.6
    visible = tokens_of(blocks, (8, 16), 50, 50).tril()
    assert_near(ours(q, k, v, is_causal=True, block_mask=blocks, block_shape=(8, 16)), in_float64(q, k, v, visible))


def test_autocast_and_the_order_in_memory():
    q, k, v = torch.randn(3, 2, 30, 4, 8).transpose(2, 3)
    with torch.autocast("cpu"):
        out, theirs = ours(q, k, v, torch.zeros(30, 30)), stock(q, k, v, torch.zeros(30, 30))
    assert (out.dtype, out.stride()) == (theirs.dtype, theirs.stride())
    assert_near(out, in_float64(q.bfloat16(), k.bfloat16(), v.bfloat16()))


@pytest.mark.parametrize("batch", [(), (2,), (3, 2)])
@pytest.mark.parametrize(("value_size", "dropout_p"), [(8, 0.0), (3, 0.0), (8, 0.1)])
def test_the_result_has_pytorchs_strides(batch, value_size, dropout_p):
    q, v = (torch.randn(*batch, 5, 4, size).transpose(-2, -3) for size in (8, value_size))
    assert ours(q, q, v, dropout_p=dropout_p).stride() == stock(q, q, v, dropout_p=dropout_p).stride()


@pytest.mark.parametrize("batch", [(2, 4), (4,), (2, 3, 4)])
def test_compiles_once_for_any_length(batch):
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens, stance in (30, "default"), (45, "fail_on_recompile"):
        inputs = [torch.randn(*batch, tokens, size, requires_grad=True) for size in (8, 8, 8, tokens)]
        with torch.compiler.set_stance(stance):
            out, expected = compiled(*inputs), in_float64(*inputs)
        assert_near(out, expected)
        assert_same_gradients(out, expected, inputs)


def test_errors_use_its_names():
    q, k = torch.randn(2, 4, 6, 8), torch.randn(2, 2, 6, 8)
    for message, arguments in {
        "enable_gqa=True": (q, k, k),
        "key is float16, expected float32": (q, q.half(), q),
        "query is float64": (q.double(), q.double(), q.double()),
        r"attn_mask has shape \(7, 6\)": (q, q, q, torch.zeros(7, 6)),
        "attn_mask has dtype torch.uint8": (q, q, q, torch.zeros(6, 6, dtype=torch.uint8)),
        "attn_mask is float64": (q, q, q, torch.zeros(6, 6).double()),
        "dropout_p is -0.5": (q, q, q, None, -0.5),
        "value is a ndarray": (q, q, q.numpy()),
        "query is a nested tensor": (torch.nested.nested_tensor(list(q), layout=torch.jagged), q, q),
    }.items():
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            ours(*arguments)
