import copy
import inspect
import pickle

import diffusers
import pytest
import torch
from diffusers.hooks.smoothed_energy_guidance_utils import SmoothedEnergyGuidanceHook
from diffusers.models.transformers.transformer_flux import FluxIPAdapterAttnProcessor
from reference import assert_near, relative_error
from tiny_diffusers import BLOCK, GRID, MODELS, TEXT, TILE, VARIANTS, MaskedSdpa, recorded_masks

from foothill import _diffusers_plan
from foothill.diffusers import disable, enable

every_model = pytest.mark.parametrize("tiny", MODELS.values(), ids=MODELS)
every_variant = pytest.mark.parametrize("tiny", VARIANTS.values(), ids=VARIANTS)
SPARSE = {"density": 0.2, "dense_steps": 0, "tile": TILE}
WAN, FLUX, COGVIDEOX = MODELS["wan"], MODELS["flux"], MODELS["cogvideox"]


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def calls(monkeypatch):
    return recorded_masks(monkeypatch)


def denoise(tiny, model, timestep=500, **options):
    return model(**tiny.inputs(model, timestep, **options)).sample


@every_variant
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
def test_every_block_kept_matches_the_stock_model(tiny, calls, dtype, tolerance):
    model = tiny.build().to(dtype)
    expected = denoise(tiny, model)
    enable(model, density=1, dense_steps=1, tile=TILE)
    assert_near(denoise(tiny, model), expected, tolerance)
    denoise(tiny, model, 600)
    assert_near(denoise(tiny, model), expected, tolerance)
    assert [mask is None or bool(mask.all()) for mask in calls] == [True] * 3 * tiny.layers
    assert calls[0] is None
    assert calls[-1] is not None


@every_variant
def test_sparse_step_and_its_gradients_match_sdpa_under_the_same_masks(tiny, calls):
    model = tiny.build().train()

    @torch.enable_grad()
    def step():
        out = denoise(tiny, model)
        grads = torch.autograd.grad(out.square().sum(), list(model.parameters()), allow_unused=True)
        return out, torch.cat([grad.flatten() for grad in grads if grad is not None])

    dense = step()
    enable(model, **SPARSE)
    sparse = step()
    disable(model)
    assert torch.equal(step()[0], dense[0])
    assert not any(part._forward_pre_hooks or part._forward_hooks for part in model.modules())

    order, sparse_tokens = tiny.order()
    rows = sparse_tokens // BLOCK
    assert len(calls) == tiny.layers
    for mask in calls:
        assert mask[:, :, rows:].all()
        assert mask[..., rows:].all()
        assert (mask[:, :, :rows, :rows].sum(-1) == -(-rows // 5)).all()
    with MaskedSdpa(calls, order):
        expected = step()
    for each in zip(sparse, expected, strict=True):
        assert_near(*each, 1e-5)
    assert relative_error(sparse[0], dense[0]) > 1e-4


@every_model
def test_fused_projections_are_used_and_autocast_works(tiny, calls):
    model = tiny.build()
    model.fuse_qkv_projections()
    for name, weight in model.named_parameters():
        if "qkv" in name:
            weight.normal_(std=0.2)
    with torch.autocast("cpu"):
        rounded = denoise(tiny, model)
    expected = denoise(tiny, model)
    enable(model, density=1, dense_steps=0, tile=TILE)
    assert_near(denoise(tiny, model), expected, 1e-5)
    with torch.autocast("cpu"):
        assert_near(denoise(tiny, model), rounded, 1e-2)
    assert len(calls) == 2 * tiny.layers


@every_model
@pytest.mark.parametrize("grid", [(1, 1, 1), (1, 8, 16), (3, 8, 8)])
def test_default_tiles_and_positional_arguments(tiny, grid):
    model = tiny.build()
    given = tiny.inputs(model, grid=grid, batch=1)
    expected = model(**given).sample
    enable(model, density=1, dense_steps=0)
    arguments = inspect.signature(model.forward).bind(**given)
    arguments.apply_defaults()
    assert_near(model(*arguments.args).sample, expected, 1e-5)


def test_hunyuans_text_padding_reaches_no_video_token():
    tiny = MODELS["hunyuan"]
    model = tiny.build()
    enable(model, **SPARSE, reuse_steps=1)
    given = tiny.inputs(model)
    before = model(**given).sample
    given["encoder_hidden_states"][:, 2:] += 1  # padding in the first prompt, and text in the second
    after = model(**given).sample
    assert torch.equal(after[0], before[0])
    assert not torch.equal(after[1], before[1])


TOKENS = TEXT + GRID[0] * GRID[1] * GRID[2]


@pytest.mark.parametrize("shape", [(2, TOKENS), (2, 1, 1, TOKENS), (TOKENS, TOKENS), (1, 2, TOKENS, TOKENS)])
@pytest.mark.parametrize("additive", [False, True])
def test_flux_with_a_mask_and_controlnet_residuals(calls, shape, additive):
    model = FLUX.build()
    given = FLUX.inputs(model)
    mask = torch.randn(shape) if additive else torch.rand(shape) < 0.7
    residuals = [torch.randn(2, TOKENS - TEXT, 32)]
    given |= {"controlnet_block_samples": residuals, "controlnet_single_block_samples": residuals}
    given["joint_attention_kwargs"] = {"attention_mask": mask}
    enable(model, **SPARSE)
    sparse = model(**given).sample
    disable(model)
    with MaskedSdpa(calls, FLUX.order()[0]):
        assert_near(sparse, model(**given).sample, 1e-5)


def test_kontexts_reference_image_of_another_size_fills_tiles_of_its_own():
    grids = (1, 16, 16), (1, 9, 32)
    places = torch.cat([torch.cartesian_prod(*map(torch.arange, grid)) for grid in grids])
    places[256:, 0] = 1
    plan = _diffusers_plan.Plan(_diffusers_plan.Tokens(places), (1, 8, 16), 0.5, None)
    whole = places[plan.order[:512]].reshape(4, 128, 3)
    assert (whole.amax(1) - whole.amin(1) == torch.tensor([0, 7, 15])).all()


@every_model
def test_early_steps_are_dense_and_masks_are_reused(tiny, calls):
    model = tiny.build()
    enable(model)
    enable(model, dense_steps=1, reuse_steps=2, tile=TILE)
    for seed, timestep in enumerate([900, 900, 800, 800, 700, 700, 600, 600, 900, 900, 800, 800]):
        denoise(tiny, model, timestep, seed=seed, text=TEXT + seed % 2 * BLOCK)  # a longer negative prompt
    masks = [mask if mask is None else mask.numpy().tobytes() for mask in calls]
    step = 2 * tiny.layers
    dense, first, reused, renewed, next_dense, next_first = (masks[at : at + step] for at in range(0, 6 * step, step))
    assert dense == next_dense == [None] * step
    assert reused == first
    assert len(set(first + renewed + next_first)) == 3 * step


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_counts_its_own_steps(calls, duplicate):
    model = WAN.build()
    enable(model, dense_steps=2, tile=TILE)
    denoise(WAN, model, 900)
    other = duplicate(model)
    for each, timestep in (other, 800), (other, 700), (model, 600):
        denoise(WAN, each, timestep)
    assert [mask is None for mask in calls[::2]] == [True, True, False, True]
    disable(other)
    assert not any(part._forward_pre_hooks or part._forward_hooks for part in other.modules())


@every_model
@pytest.mark.parametrize("reuse_steps", [1, 2])
def test_checkpointing_recomputes_each_call_as_it_first_ran(tiny, reuse_steps):
    # A dense step, guidance, masks reused and renewed, and then another grid with as many tokens.
    steps = [(timestep, GRID) for timestep in (900, 800, 800, 700, 600)] + [(500, (5, 9, 6)), (400, (5, 9, 6))]
    model = tiny.build()
    inputs = [tiny.inputs(model, timestep, grid, batch=1, seed=seed) for seed, (timestep, grid) in enumerate(steps)]
    weights = [weight for name, weight in model.named_parameters() if "to_q.weight" in name]

    @torch.enable_grad()
    def gradient():
        enable(model, density=0.2, dense_steps=1, reuse_steps=reuse_steps, tile=TILE)
        loss = sum(model(**each).sample.square().sum() for each in inputs)
        return torch.stack(torch.autograd.grad(loss, weights))

    expected = gradient()
    model.enable_gradient_checkpointing()
    assert_near(gradient(), expected, 1e-6)


def test_checkpointing_the_whole_model_cannot_follow_the_steps():
    model = WAN.build()
    enable(model, dense_steps=1, tile=TILE)
    with torch.enable_grad():
        out = torch.utils.checkpoint.checkpoint(denoise, WAN, model, use_reentrant=False)
        with pytest.raises(NotImplementedError, match="a recomputed model cannot follow"):
            out.sum().backward()


@every_variant
def test_layers_may_go_back_to_the_stock_processor(tiny, calls):
    model = tiny.build()
    expected, stock = denoise(tiny, model), model.attn_processors
    enable(model, density=1, dense_steps=0, tile=TILE)
    name = next(name for name, each in model.attn_processors.items() if each is not stock[name])
    model.set_attn_processor(model.attn_processors | {name: stock[name]})
    assert_near(denoise(tiny, model), expected, 1e-5)
    assert len(calls) == tiny.layers - 1
    model.set_attn_processor(stock)
    with pytest.warns(UserWarning, match="every layer is dense"):
        assert torch.equal(denoise(tiny, model), expected)


def test_every_other_model_of_diffusers_is_refused_by_name():
    exported = (getattr(diffusers.models, name) for name in dir(diffusers.models))
    others = {each for each in exported if isinstance(each, type) and issubclass(each, torch.nn.Module)}
    others -= {getattr(diffusers, tiny.kind) for tiny in MODELS.values()}
    assert sum("Transformer" in each.__name__ for each in others) > 40
    for kind in others:
        with pytest.raises(TypeError, match=f"transformer is a {kind.__name__},"):
            enable(object.__new__(kind))


def test_other_processors_are_named():
    model = FLUX.build()
    model.transformer_blocks[0].attn.set_processor(FluxIPAdapterAttnProcessor(32, 8))
    before = model.attn_processors
    with pytest.raises(NotImplementedError, match="processor is FluxIPAdapterAttnProcessor"):
        enable(model)
    assert model.attn_processors == before

    model = FLUX.build()
    enable(model)
    weights = {f"0.to_{name}_ip.{part}": torch.ones(32, 8) for name in "kv" for part in ("weight", "bias")}
    weights = {name: x[:, 0] if "bias" in name else x for name, x in weights.items()}
    with pytest.raises(NotImplementedError, match="takes no IP-Adapter"):
        model._convert_ip_adapter_attn_to_diffusers(
            [{"image_proj": {"proj.weight": torch.ones(1)}, "ip_adapter": weights}], False
        )

    model = WAN.build()
    model.blocks[0].attn1.set_processor(type("Custom", (), {})())
    with pytest.warns(UserWarning, match="in place of Custom"):
        enable(model)


def test_what_would_be_ignored_is_refused():
    def refused(tiny, message, change=lambda model: None, **more):
        model = tiny.build()
        change(model)
        enable(model)
        with pytest.raises(NotImplementedError, match=message):
            model(**tiny.inputs(model) | more)

    def blur(model):
        registry = diffusers.hooks.HookRegistry.check_if_exists_or_initialize(model.blocks[0].attn1.to_q)
        registry.register_hook(SmoothedEnergyGuidanceHook(), "blur")

    refused(WAN, "SmoothedEnergyGuidance", blur)
    refused(FLUX, "context parallelism", lambda model: setattr(model, "_parallel_config", object()))
    refused(FLUX, "img_ids has 4 axes", img_ids=torch.zeros(270, 4))
    refused(COGVIDEOX, "no attention_mask for CogVideoX", attention_kwargs={"attention_mask": torch.ones(2, TOKENS)})


@every_model
def test_bad_input_is_named(tiny):
    model = tiny.build()
    for name, value in ("density", 25), ("reuse_steps", 0), ("tile", (3, 3, 3)):
        with pytest.raises(ValueError, match=f"{name} is"):
            enable(model, **{name: value})
    enable(model)
    with pytest.raises(RuntimeError, match=r"not its forward\(\)"):
        model.forward(**tiny.inputs(model))


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_only_a_model_that_follows_no_steps_is_traced():
    model = WAN.build().requires_grad_(False)
    given, other = WAN.inputs(model), WAN.inputs(model, seed=1)["hidden_states"]

    def run(latents):
        return model(**given | {"hidden_states": latents}).sample

    enable(model)
    with pytest.raises(NotImplementedError, match="a trace cannot follow the steps"):
        torch.jit.trace(run, given["hidden_states"])
    enable(model, **SPARSE, reuse_steps=1)
    assert torch.equal(torch.jit.trace(run, given["hidden_states"], check_trace=False)(other), run(other))
