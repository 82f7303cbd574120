"""A FlexAttention BlockMask as the block mask."""

from unittest import mock

import pytest
import torch
from reference import assert_lse_near, assert_near, assert_same_gradients, attention, run_python, tokens_of
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, create_mask

import foothill
from foothill import _flex, block_sparse_attention

DOCUMENTS = torch.arange(2 * 150).view(2, 150) // 37
MODS = {
    "causal": lambda b, h, q, k: q >= k,
    "documents": lambda b, h, q, k: DOCUMENTS[b, q] == DOCUMENTS[b, k],
    "window by head": lambda b, h, q, k: (q - k).abs() <= 20 * h,
    "dilated": lambda b, h, q, k: (q + k) % 3 == 0,
    "nothing": lambda b, h, q, k: (q < 0) | (k == 3),
}


def operands():
    return [torch.randn(shape, requires_grad=True) for shape in ((2, 4, 100, 8), (2, 2, 150, 8), (2, 2, 150, 8))]


def check(mask, visible, function=block_sparse_attention):
    q, k, v = operands()
    (out, lse), (expected, expected_lse) = function(q, k, v, mask, return_lse=True), attention(q, k, v, visible)
    assert_near(out, expected)
    assert_lse_near(lse, expected_lse)
    assert_same_gradients(out, expected, (q, k, v) if visible.sum(-1).max() > 1 else (v,))


@pytest.mark.parametrize("size", [128, (16, 32), (7, 24), 4])
@pytest.mark.parametrize("name", MODS)
def test_honours_its_mask_mod(name, size):
    mask = create_block_mask(MODS[name], 2, 4, 100, 150, "cpu", size)
    check(mask, create_mask(MODS[name], 2, 4, 100, 150, "cpu"))


def test_mask_mod_gets_each_sequence_and_head_where_the_lists_are_shared():
    def varying(b, h, q, k):
        return (q + k + b + 2 * h) % 5 < 2

    check(create_block_mask(varying, None, None, 100, 150, "cpu", 32), create_mask(varying, 2, 4, 100, 150, "cpu"))


@pytest.mark.parametrize("mod", [None, MODS["dilated"]])
def test_mask_mod_applies_to_partial_blocks_alone(mod):
    lists = [
        torch.tensor(x, dtype=torch.int32)[None, None]
        for x in ([1, 1], [[0, 1, 2], [2, 0, 1]], [1, 0], [[2, 0, 0], [0, 0, 0]])
    ]
    mask = BlockMask.from_kv_blocks(*lists, BLOCK_SIZE=64, mask_mod=mod, seq_lengths=(100, 150))
    partial, full = (tokens_of(x, (64, 64), 100, 150) for x in ([[1, 0, 0], [0, 0, 1]], [[0, 0, 1], [0, 0, 0]]))
    check(mask, full | (partial & (True if mod is None else create_mask(mod, 1, 1, 100, 150, "cpu"))))


def test_many_partial_blocks_run_in_parts():
    with (
        mock.patch.object(_flex, "_PATTERN_BYTES", 0),
        mock.patch.object(_flex, "checkpoint", wraps=_flex.checkpoint) as parts,
    ):
        check(
            create_block_mask(MODS["dilated"], 2, 4, 100, 150, "cpu", 16),
            create_mask(MODS["dilated"], 1, 1, 100, 150, "cpu"),
        )
    assert parts.call_count == 7


@pytest.mark.parametrize("changed", ["mask_mod", "inplace"])
def test_a_change_between_the_passes_of_a_call_in_parts_is_refused(changed):
    shift, (q, k, v) = torch.zeros((), dtype=torch.long), operands()
    mask = create_block_mask(lambda b, h, q, k: (q + k + shift) % 2 == 0, 2, 4, 100, 150, "cpu", 16)
    with mock.patch.object(_flex, "_PATTERN_BYTES", 0):
        out = block_sparse_attention(q, k, v, mask)
    (shift if changed == "mask_mod" else k.detach()).add_(1)
    with pytest.raises(RuntimeError, match=changed):
        out.sum().backward()


def test_a_batch_may_share_its_keys():
    (q, k, v), mask = operands(), create_block_mask(MODS["causal"], None, None, 100, 150, "cpu")
    visible = create_mask(MODS["causal"], 1, 1, 100, 150, "cpu")
    assert_near(block_sparse_attention(q, k[:1], v[:1], mask), attention(q, k[:1], v[:1], visible)[0])


@pytest.mark.slow
def test_no_square_buffer_where_every_block_is_partial():
    script = """
import resource, torch, foothill
from torch.nn.attention.flex_attention import BlockMask
def run(blocks):
    lists = torch.full((1, 1, blocks), blocks).int(), torch.arange(blocks).int().repeat(1, 1, blocks, 1)
    mask = BlockMask.from_kv_blocks(*lists, mask_mod=lambda b, h, q, k: (q ^ k) & 1 == 0)
    x = torch.randn(1, 1, 128 * blocks, 16, requires_grad=True)
    foothill.block_sparse_attention(x, x, x, mask).sum().backward()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
before = run(48)
print((run(192) - before) / (128 * 192) ** 2)
"""
    assert float(run_python("-c", script).stdout) < 0.1  # bytes for each score


def test_compiles_whole():
    torch.compiler.reset()
    mask, visible = (make(MODS["documents"], 2, None, 100, 150, "cpu") for make in (create_block_mask, create_mask))
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(mask, visible, torch.compile(block_sparse_attention, fullgraph=True, backend="aot_eager"))


def test_the_drop_ins_take_it():
    from foothill.flash_attn import flash_attn_func

    (q, k, v), mask = operands(), create_block_mask(MODS["causal"], None, None, 100, 150, "cpu")
    expected = block_sparse_attention(q, k, v, mask)
    assert_near(foothill.scaled_dot_product_attention(q, k, v, enable_gqa=True, block_mask=mask), expected)
    assert_near(flash_attn_func(*(x.transpose(1, 2) for x in (q, k, v)), block_mask=mask).transpose(1, 2), expected)


def test_refusals():
    q, k, v = operands()
    for message, (sizes, options) in {
        "made for lengths": ((2, 4, 100, 149), {}),
        "expected a batch of 2": ((3, 4, 100, 150), {}),
        "block_shape is": ((2, 4, 100, 150), {"block_shape": (64, 64)}),
    }.items():
        with pytest.raises(ValueError, match=message):
            block_sparse_attention(q, k, v, create_block_mask(MODS["causal"], *sizes, "cpu"), **options)
