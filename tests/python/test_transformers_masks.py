"""The mask and attention interfaces on their own, against the masks that transformers writes out for SDPA."""

import copy
import itertools
from unittest import mock

import pytest
import torch
from reference import assert_near, attention, band, normal
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

import foothill.transformers
from foothill import _model_attention

make_mask, run_attention = AttentionMaskInterface()["foothill"], AttentionInterface()["foothill"]

BANDS = {
    "causal": masking_utils.causal_mask_function,
    "full": masking_utils.bidirectional_mask_function,
    "sliding": masking_utils.sliding_window_causal_mask_function(6),
    "sliding both ways": masking_utils.sliding_window_bidirectional_mask_function(5),
    "one chunk": masking_utils.chunked_causal_mask_function(64, torch.zeros(5, dtype=torch.long)),
}
FUNCTIONS = BANDS | {
    "chunks": masking_utils.chunked_causal_mask_function(16, torch.zeros(5, dtype=torch.long)),
    "prefix": masking_utils.or_masks(masking_utils.causal_mask_function, lambda b, h, q, k: k < 9),
    "every other": masking_utils.and_masks(lambda b, h, q, k: (q - k) % 2 == 0, masking_utils.causal_mask_function),
}
# Queries, keys, and the positions of the first of each.
SHAPES = {
    "prompt": (40, 40, 0, 0),
    "second turn": (20, 40, 20, 0),
    "one token": (1, 40, 39, 0),
    "static prompt": (40, 56, torch.tensor(0), 0),
    "static second turn": (20, 56, torch.tensor(20), 0),
    "sliding cache": (20, 25, 20, 15),
    "fewer keys": (40, 25, 0, 0),
}


def padding():
    """On the left, on the right, on both sides, with holes, and everywhere."""
    real = torch.ones(5, 40, dtype=torch.bool)
    real[0, :23] = real[1, 27:] = real[2, :3] = real[2, 17:] = real[3, [0, 9, 10, 30, 39]] = real[4] = False
    return real


def masks_for(function, shape, real):
    sizes = dict(zip(("q_length", "kv_length", "q_offset", "kv_offset"), SHAPES[shape], strict=True))
    given = {"batch_size": 5, **sizes, "mask_function": FUNCTIONS[function], "attention_mask": real}
    return make_mask(**given), masking_utils.sdpa_mask(**given, allow_is_causal_skip=False)


def operands(visible, size=8, value_size=8):
    queries, keys = visible.shape[2:]
    shapes = (4, queries, size), (2, keys, size), (2, keys, value_size)
    return [normal(5, *shape, dtype=torch.float32) for shape in shapes]


def attend(q, k, v, mask, builder=None):
    module = torch.nn.Module()
    module.config = mock.Mock(_attn_implementation="foothill")
    foothill.transformers.set_mask_builder(module, builder, block_shape=(4, 16))
    out, _ = run_attention(module, q, k, v, mask)
    assert out.is_contiguous()
    return out.transpose(1, 2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_query_sees_what_the_mask_function_shows(function, shape):
    for real, builder in itertools.product([None, padding()], [None, lambda q, k: None]):
        mask, visible = masks_for(function, shape, real)
        inputs = [x.requires_grad_() for x in operands(visible)]
        out, expected = attend(*inputs, mask, builder), attention(*inputs, visible)[0]
        assert_near(out, expected)
        weights = torch.randn_like(out)
        for pair in zip(*(torch.autograd.grad((x * weights).sum(), inputs) for x in (out, expected)), strict=True):
            assert_near(*pair)
        assert torch.equal(copy.deepcopy(mask), torch.where(visible, 0, torch.finfo(torch.float32).min))


@pytest.mark.parametrize("sizes", [(8, 24), (24, 8), (512, 512), (320, 64)])
@pytest.mark.parametrize("function", ["causal", "full", "sliding", "sliding both ways", "prefix"])
def test_head_sizes(function, sizes):
    for shape, real in itertools.product(["prompt", "static second turn", "fewer keys"], [None, padding()]):
        mask, visible = masks_for(function, shape, real)
        inputs = operands(visible, *sizes)
        assert_near(attend(*inputs, mask), attention(*inputs, visible)[0])


def test_a_builder_on_a_padded_batch_costs_one_launch_and_one_for_padding_that_sees_keys():
    for rows, launches in ([0, 0, 4, 0, 0], 1), ([0, 1, 2, 3, 4], 2):
        mask, visible = masks_for("causal", "prompt", padding()[rows])
        inputs, operator = operands(visible, 512, 320), _model_attention.block_sparse_attention
        with mock.patch.object(_model_attention, "block_sparse_attention", wraps=operator) as launch:
            assert_near(attend(*inputs, mask, lambda q, k: None), attention(*inputs, visible)[0])
        assert launch.call_count == launches


@pytest.mark.parametrize("first", [0, 30, -3])
@pytest.mark.parametrize("function", BANDS)
def test_a_band_and_its_padding_are_one_launch_with_no_square_mask(function, first):
    for real in None, padding()[[0, 1, 2, 2, 4]]:
        mask, visible = (each[:, :, first:, :].contiguous() for each in masks_for(function, "prompt", real))
        inputs, operator = operands(visible), _model_attention.block_sparse_attention
        with mock.patch.object(_model_attention, "block_sparse_attention", wraps=operator) as launch:
            assert_near(attend(*inputs, mask), attention(*inputs, visible)[0])
        launch.assert_called_once()
        hide = launch.call_args.kwargs["hide"]
        assert hide is None if real is None else hide.shape == (5, 1, 1, 40)


@pytest.mark.parametrize("window", [None, 40, 39])
def test_a_compiled_causal_mask_needs_no_token_mask(window):
    def layer(q, k, v):
        function = masking_utils.sliding_window_causal_mask_function(window) if window else BANDS["causal"]
        mask = make_mask(batch_size=5, q_length=40, kv_length=40, mask_function=function, local_size=window)
        return run_attention(None, q, k, v, mask)[0].transpose(1, 2)

    def backend(graph, inputs):
        calls.extend(node for node in graph.graph.nodes if "foothill" in str(node.target) and len(node.args) > 5)
        return graph

    torch.compiler.reset()
    calls, visible = [], band(40, 40, (window or 40) - 1)[None, None]
    inputs = operands(visible)
    assert_near(torch.compile(layer, fullgraph=True, backend=backend)(*inputs), attention(*inputs, visible)[0])
    assert [call.args[5] is None for call in calls] == [window != 39]  # the argument `hide`


def test_a_mask_refuses_new_data():
    mask, visible = masks_for("causal", "prompt", None)
    assert torch.equal(mask.data == 0, visible.expand(mask.shape))
    with pytest.raises(NotImplementedError, match="cannot be replaced"):
        mask.data = torch.zeros(mask.shape)


@pytest.mark.parametrize("function", ["causal", "full", "prefix"])
def test_a_model_may_write_to_its_mask(function):
    mask, visible = masks_for(function, "prompt", None)
    visible = visible.clone()
    mask[:, :, -5:] = 0
    mask[..., 2] = -torch.inf
    visible[:, :, -5:], visible[..., 2] = True, False
    inputs = operands(visible)
    assert_near(attend(*inputs, mask), attention(*inputs, visible)[0])


def test_builder_of_an_encoder_sees_the_same_tokens_as_queries_and_keys():
    mask, visible = masks_for("full", "prompt", padding())
    builder = mock.Mock(return_value=None)
    attend(*operands(visible), mask, builder)
    assert [(q.shape[2], k.shape[2]) for (q, k), _ in builder.call_args_list] == [(n, n) for n in (17, 27, 14, 35)]


def test_mask_of_another_shape_is_refused():
    mask, visible = masks_for("causal", "prompt", None)
    q, k, v = operands(visible)
    for keys, wrong in (30, mask), (40, padding()):
        with pytest.raises(ValueError, match="attention_mask has shape"):
            attend(q, k[:, :, :keys], v[:, :, :keys], wrong)
    with pytest.raises(ValueError, match="attention_mask has shape"):
        masks_for("causal", "prompt", padding()[:, None])


def test_one_row_of_padding_serves_the_batch():
    mask = make_mask(batch_size=5, q_length=40, kv_length=40, attention_mask=padding()[:1])
    visible = masks_for("causal", "prompt", padding()[[0] * 5])[1]
    inputs = operands(visible)
    assert_near(attend(*inputs, mask), attention(*inputs, visible)[0])


def test_mask_is_not_taken_for_booleans():
    with pytest.raises(NotImplementedError, match="additive"):
        masks_for("full", "prompt", None)[0].logical_not()
