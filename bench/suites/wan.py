"""One denoising step of a small Wan transformer with random weights, stock and through foothill.diffusers."""

import copy
from functools import partial

import torch
from diffusers import WanTransformer3DModel

import foothill.diffusers
from bench import harness
from bench.tables import Table

HEADS, GRID = 4, (13, 30, 26)
MOST_ROUNDS = 3  # each takes seconds


def run(options: harness.Options) -> list[Table]:
    stock = WanTransformer3DModel(num_attention_heads=HEADS, text_dim=64, ffn_dim=2048, num_layers=1).bfloat16().eval()
    frames, height, width = GRID
    latents = torch.randn(1, 16, frames, 2 * height, 2 * width).bfloat16()
    inputs = latents, torch.tensor([500]), torch.randn(1, 16, 64).bfloat16()
    contenders = {"stock": harness.timed(partial(stock, *inputs))}
    for density in 1.0, 0.25, 0.1:
        if options.case not in (case := f"density={density:g}"):
            continue
        model = copy.deepcopy(stock)
        foothill.diffusers.enable(model, density=density, dense_steps=0, reuse_steps=1)
        if density == 1:
            harness.check_agreement("stock", stock(*inputs).sample, model(*inputs).sample)
        contenders[case] = harness.timed(partial(model, *inputs))

    race = harness.Race(contenders, min(options.rounds, MOST_ROUNDS))
    caption = f"One whole Wan layer with random weights: bf16, N={HEADS}, D=128, a grid of {GRID} tokens."
    table = Table(caption, "Case", "ms", "The stock layer")
    for case in contenders:
        if case != "stock":
            table.add(case, race.milliseconds(case), race.speedup("stock", over=case))
    return [table]
