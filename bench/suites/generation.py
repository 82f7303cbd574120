"""Greedy generation from a left-padded batch, in transformers, with SmolLM2-135M's shape and random weights."""

import copy
from functools import partial

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

import foothill.transformers  # noqa: F401
from bench import harness
from bench.tables import Table

SMOLLM2 = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
    "pad_token_id": 0,
}
CASES = [(torch.float32, (8, 16, 24, 32)), (torch.bfloat16, (8, 16, 24, 32)), (torch.bfloat16, (64, 128, 256, 512))]
NEW_TOKENS = 16
MOST_ROUNDS = 5  # each takes seconds


def run(options: harness.Options) -> list[Table]:
    caption = f"Generating {NEW_TOKENS} tokens from padded prompts, with SmolLM2-135M's shape and random weights."
    table = Table(caption, "Case", "ms", "SDPA")
    stock = AutoModelForCausalLM.from_config(LlamaConfig.from_dict(SMOLLM2), attn_implementation="sdpa").eval()
    ours = copy.deepcopy(stock)
    ours.set_attn_implementation("foothill")
    for dtype, lengths in CASES:
        name = harness.DTYPE_NAMES.get(dtype, "fp32")
        case = f"{name}, prompts of {min(lengths)} to {max(lengths)}"
        if options.case not in case or (dtype != torch.float32 and not harness.has_own_instruction(dtype)):
            continue
        real = torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]
        inputs = {"input_ids": torch.randint(3, 1000, real.shape), "attention_mask": real.long()}
        models = {"foothill": ours.to(dtype), "SDPA": stock.to(dtype)}
        if dtype == torch.float32:
            harness.check_agreement("SDPA", *(model(**inputs).logits[:, -1] for model in (stock, ours)))
        steps = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
        contenders = {each: harness.timed(partial(model.generate, **inputs, **steps)) for each, model in models.items()}
        race = harness.Race(contenders, min(options.rounds, MOST_ROUNDS))
        table.add(case, race.milliseconds(), race.speedup("SDPA"))
    return [table]
