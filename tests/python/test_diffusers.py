import pytest
import torch
from diffusers import WanTransformer3DModel
from reference import assert_near, relative_error, tokens_of

import foothill.diffusers
from foothill import masks

GRID, TILE = (5, 6, 9), (2, 2, 4)


@pytest.fixture
def model():
    sizes = {"num_attention_heads": 2, "attention_head_dim": 24, "text_dim": 8, "freq_dim": 8, "ffn_dim": 16}
    with torch.no_grad():
        yield WanTransformer3DModel(in_channels=4, out_channels=4, num_layers=2, rope_max_seq_len=32, **sizes).eval()


def denoise(model, timestep=500, seed=0):
    random = torch.Generator().manual_seed(seed)
    latents, text = torch.randn(2, 4, 5, 12, 18, generator=random), torch.randn(2, 3, 8, generator=random)
    timesteps = torch.tensor([timestep] * 2)
    return model(latents.to(model.dtype), timestep=timesteps, encoder_hidden_states=text.to(model.dtype)).sample


@pytest.fixture
def calls(monkeypatch):
    """The mask of each attention call."""
    seen, attention = [], foothill.diffusers.block_sparse_attention

    def recording(q, k, v, mask, **options):
        seen.append(mask)
        return attention(q, k, v, mask, **options)

    monkeypatch.setattr(foothill.diffusers, "block_sparse_attention", recording)
    return seen


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("fused", [False, True])
def test_every_block_kept_matches_the_stock_model(model, calls, dtype, tolerance, fused):
    model.to(dtype)
    if fused:
        model.fuse_qkv_projections()
    expected = denoise(model)
    foothill.diffusers.enable(model, density=1, dense_steps=0, tile=TILE)
    assert_near(denoise(model), expected, tolerance)
    assert [bool(mask.all()) for mask in calls] == [True, True]


def test_sparse_step_matches_the_stock_model_under_the_same_mask(model, calls):
    dense = denoise(model)
    foothill.diffusers.enable(model, density=0.2, dense_steps=0, tile=TILE)
    sparse = denoise(model)
    foothill.diffusers.disable(model)
    assert torch.equal(denoise(model), dense)
    assert not any(part._forward_pre_hooks or part._forward_hooks for part in model.modules())

    frame = GRID[1] * GRID[2]
    order = [*(masks.tile_order((4, *GRID[1:]), TILE) + frame), *masks.tile_order((1, *GRID[1:]), TILE)]
    back = torch.tensor(order).argsort()
    for block, mask in zip(model.blocks, calls, strict=True):
        visible = tokens_of(mask, (16, 16), len(back), len(back))[..., back, :][..., back]
        assert visible[..., :frame, :].all()
        assert visible[..., :frame].all()
        assert (mask[:, :, :13, :13].sum(-1) == 3).all()
        block.attn1.register_forward_pre_hook(lambda _, given, visible=visible: (given[0], None, visible, given[3]))
    assert_near(sparse, denoise(model), 1e-5)
    assert relative_error(sparse, dense) > 1e-3


def test_early_steps_are_dense_and_masks_are_reused(model, calls):
    foothill.diffusers.enable(model)
    foothill.diffusers.enable(model, dense_steps=1, reuse_steps=2, tile=TILE)
    for seed, timestep in enumerate([900, 900, 800, 800, 700, 700, 600, 600, 900, 900, 800, 800]):
        denoise(model, timestep, seed)
    # Two layers in each of two guidance calls.
    dense, first, reused, renewed, next_dense, next_first = (calls[at : at + 4] for at in range(0, 24, 4))
    assert dense == next_dense == [None] * 4
    assert list(map(id, reused)) == list(map(id, first))
    assert len({mask.numpy().tobytes() for mask in first + renewed + next_first}) == 12


@pytest.mark.parametrize("reuse_steps", [1, 2])
def test_checkpointing_recomputes_each_call_as_it_first_ran(model, reuse_steps):
    # A dense step, guidance, masks reused and renewed, and then another grid with as many tokens.
    steps = [(timestep, (12, 18)) for timestep in (900, 800, 800, 700, 600)] + [(500, (18, 12)), (400, (18, 12))]
    inputs = [(torch.randn(1, 4, 5, *size), torch.tensor([timestep]), torch.randn(1, 3, 8)) for timestep, size in steps]

    @torch.enable_grad()
    def gradient():
        foothill.diffusers.enable(model, density=0.2, dense_steps=1, reuse_steps=reuse_steps, tile=TILE)
        loss = sum(model(*each).sample.square().sum() for each in inputs)
        return torch.autograd.grad(loss, model.blocks[0].attn1.to_q.weight)[0]

    expected = gradient()
    model.enable_gradient_checkpointing()
    assert_near(gradient(), expected, 1e-6)


def test_checkpointing_the_whole_model_cannot_follow_the_steps(model):
    foothill.diffusers.enable(model, dense_steps=1, tile=TILE)
    with torch.enable_grad():
        out = torch.utils.checkpoint.checkpoint(denoise, model, use_reentrant=False)
        with pytest.raises(NotImplementedError, match="a recomputed model cannot follow"):
            out.sum().backward()


def test_one_layer_may_go_back_to_the_stock_processor(model, calls):
    expected, stock = denoise(model), model.blocks[0].attn1.processor
    foothill.diffusers.enable(model, density=1, dense_steps=0, tile=TILE)
    model.blocks[0].attn1.set_processor(stock)
    assert_near(denoise(model), expected, 1e-5)
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
def test_bad_input_is_named(model):
    with pytest.raises(TypeError, match="is a Linear"):
        foothill.diffusers.enable(torch.nn.Linear(1, 1))
    for name, value in ("density", 25), ("reuse_steps", 0), ("tile", (3, 3, 3)):
        with pytest.raises(ValueError, match=f"{name} is"):
            foothill.diffusers.enable(model, **{name: value})
    foothill.diffusers.enable(model)
    with pytest.raises(NotImplementedError, match="a trace cannot follow the steps"):
        torch.jit.trace(lambda x: model(x, x, x), torch.ones(1))
