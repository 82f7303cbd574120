"""foothill.diffusers inside diffusers' own loops and hooks."""

import diffusers
import pytest
import torch
from reference import assert_near
from tiny_diffusers import MODELS, TILE, recorded_masks

from foothill.diffusers import enable


def wan_pipeline():
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()
    pipeline = diffusers.WanPipeline(None, None, None, scheduler, transformer=MODELS["wan"].build())
    return pipeline, {"num_frames": 17, "guidance_scale": 3}


def flux_pipeline():
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()
    pipeline = diffusers.FluxPipeline(scheduler, *[None] * 5, MODELS["flux"].build())
    pooled = {name + "pooled_prompt_embeds": torch.randn(1, 8) for name in ("", "negative_")}
    return pipeline, pooled | {"true_cfg_scale": 3}


@pytest.mark.parametrize("build", [wan_pipeline, flux_pipeline])
def test_a_pipeline_that_calls_twice_a_step(build, monkeypatch):
    pipeline, options = build()
    options |= {"prompt_embeds": torch.randn(1, 9, 8), "negative_prompt_embeds": torch.randn(1, 9, 8)}
    options |= {"height": 128, "width": 192, "num_inference_steps": 4, "output_type": "latent", "return_dict": False}

    def generate():
        return pipeline(**options, generator=torch.Generator().manual_seed(0))[0]

    expected = generate()
    enable(pipeline.transformer, density=1, dense_steps=1, tile=TILE)
    assert_near(generate(), expected, 1e-5)

    enable(pipeline.transformer, density=0.3, dense_steps=1, reuse_steps=2, tile=TILE)
    calls = recorded_masks(monkeypatch)
    assert torch.equal(generate(), generate())
    assert [mask is None for mask in calls] == ([True] * 4 + [False] * 12) * 2
    first, reused, renewed = (torch.stack(calls[at : at + 4]) for at in (4, 8, 12))
    assert torch.equal(first, reused)
    assert not torch.equal(first, renewed)


def offload(kind):
    def hook(model, _now):
        accelerate, cpu = pytest.importorskip("accelerate"), torch.device("cpu")
        if kind == "sequential":
            accelerate.cpu_offload(model, cpu)
        elif kind == "model":
            accelerate.cpu_offload_with_hook(model, cpu)
        else:
            model.enable_group_offload(cpu, cpu, kind, num_blocks_per_group=1)

    return hook


def cache(kind, **settings):
    def hook(model, now):
        timing = {} if kind == "FirstBlockCacheConfig" else {"current_timestep_callback": lambda: now[0]}
        model.enable_cache(getattr(diffusers, kind)(**settings, **timing))

    return hook


SKIP = {"spatial_attention_block_skip_range": 2, "spatial_attention_timestep_skip_range": (0, 450)}
HOOKS = {
    **{f"{kind} offload": offload(kind) for kind in ("model", "sequential", "block_level", "leaf_level")},
    "first block cache": cache("FirstBlockCacheConfig", threshold=10),
    "attention broadcast": cache("PyramidAttentionBroadcastConfig", **SKIP),
    "faster cache": cache(
        "FasterCacheConfig", **SKIP, is_guidance_distilled=True, attention_weight_callback=lambda _: 0.5
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("hook", HOOKS)
@torch.no_grad()
def test_diffusers_hooks(name, hook, monkeypatch):
    tiny, now, results, calls = MODELS[name], [0], [], recorded_masks(monkeypatch)
    for enabled in False, True:
        torch.manual_seed(0)
        model = tiny.build()
        if enabled:
            enable(model, density=1, dense_steps=1, tile=TILE)
        HOOKS[hook](model, now)
        for now[0] in 700, 600, 500, 400, 300:
            with model.cache_context("cond"):
                out = model(**tiny.inputs(model, now[0], (3, 4, 4), seed=now[0])).sample
        results.append(out)
    assert calls
    assert_near(results[1], results[0], 1e-5)
