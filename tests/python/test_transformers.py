import copy

import pytest
import torch
import transformers
from reference import assert_near, band, tokens_of

import foothill.transformers
from foothill import masks

SMALL = {
    "vocab_size": 50,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,
}
DECODER = SMALL | {"intermediate_size": 32, "num_key_value_heads": 2, "pad_token_id": 0, "eos_token_id": None}
CONFIGS = {
    "llama": lambda: transformers.LlamaConfig(**DECODER),
    "sliding": lambda: transformers.MistralConfig(**DECODER, sliding_window=8),
    "narrow values": lambda: transformers.DeepseekV3Config(
        **DECODER | {"num_key_value_heads": 4}, q_lora_rank=8, kv_lora_rank=8, qk_nope_head_dim=8, v_head_dim=8
    ),
    "gpt2": lambda: transformers.GPT2Config(**SMALL, pad_token_id=0, bos_token_id=1, eos_token_id=None),
}


def twins(config, kind=transformers.AutoModelForCausalLM):
    ours, stock = (kind.from_config(copy.deepcopy(config), attn_implementation=name) for name in ("foothill", "sdpa"))
    ours.load_state_dict(stock.state_dict())
    return ours.eval(), stock.eval()


def batch(padding, tokens=40):
    real = torch.ones(3, tokens, dtype=torch.long)
    hidden = {"none": [], "left": [range(7), range(30)], "right": [range(33, 40)], "holes": [[0, 5, 6, 20]]}[padding]
    for row, places in enumerate(hidden):
        real[row, list(places)] = 0
    return {"input_ids": torch.randint(1, 50, real.shape), "attention_mask": real}


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("padding", ["none", "left", "holes"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generates_what_sdpa_does(name, padding, cache):
    inputs = batch(padding)
    options = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
    ours, stock = (model.generate(**inputs, **options, cache_implementation=cache) for model in twins(CONFIGS[name]()))
    assert_near(torch.stack(ours.logits), torch.stack(stock.logits), 1e-4)
    assert torch.equal(ours.sequences, stock.sequences)


@pytest.mark.parametrize("padding", ["none", "left"])
@torch.no_grad()
def test_prompt_continued_from_a_cache(padding):
    ours, stock = twins(CONFIGS["llama"]())
    tokens, real = batch(padding).values()
    cache = ours(tokens[:, :32], real[:, :32]).cache
    assert_near(ours(tokens[:, 32:], real, cache=cache).logits, stock(tokens, real).logits[:, 32:], 1e-4)


@pytest.mark.parametrize("padding", ["none", "right"])
@torch.no_grad()
def test_encoder(padding):
    inputs = batch(padding)
    models = twins(transformers.BertConfig(**SMALL, intermediate_size=32), transformers.AutoModel)
    assert_near(*(model(**inputs).last_hidden_state for model in models), 1e-4)


@pytest.mark.parametrize("packed", [False, True])
def test_trains_as_sdpa_does(packed):
    inputs = batch("right")
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
    if packed:
        inputs = {"input_ids": inputs["input_ids"], "position_ids": (torch.arange(40) % 25)[None], "use_cache": False}
    models = twins(CONFIGS["llama"]())
    for model in models:
        model.train()(**inputs, labels=labels).loss.backward()
    assert_near(*(torch.cat([each.grad.flatten() for each in model.parameters()]) for model in models), 1e-4)


@torch.no_grad()
def test_mask_builder_sees_each_sequence_without_its_padding():
    def pattern(tokens):
        return masks.window(tokens, before=0, sink_blocks=1, block_shape=(16, 16))

    ours, stock = twins(CONFIGS["llama"]())
    foothill.transformers.set_mask_builder(ours, lambda q, k: pattern(q.shape[2]), block_shape=(16, 16))
    inputs = batch("left", 70)
    logits = ours(**inputs).logits
    for row, tokens in enumerate(inputs["attention_mask"].sum(1).tolist()):
        visible = tokens_of(pattern(tokens), (16, 16), tokens, tokens) & band(tokens, tokens)
        expected = stock(inputs["input_ids"][row, None, -tokens:], attention_mask=visible[None, None]).logits
        assert_near(logits[row, -tokens:], expected[0], 1e-4)

    foothill.transformers.set_mask_builder(ours, None)
    assert_near(ours(**inputs).logits[2], stock(**inputs).logits[2], 1e-4)


def test_what_would_be_ignored_is_refused():
    ours, stock = twins(CONFIGS["gpt2"]())
    tokens = batch("none")["input_ids"]
    with pytest.raises(ValueError, match="attn_implementation"):
        foothill.transformers.set_mask_builder(stock, lambda q, k: None)
    with pytest.raises(NotImplementedError, match="bias"):
        ours(tokens, attention_mask=torch.randn(3, 1, 40, 40))
    with pytest.raises(NotImplementedError, match="dropout"):
        ours.train()(tokens)
    bloom = transformers.BloomConfig(vocab_size=50, hidden_size=8, n_layer=1, n_head=2)
    with pytest.raises(NotImplementedError, match="bloom has attention of its own"):
        transformers.AutoModel.from_config(bloom, attn_implementation="foothill")(tokens)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_pretrained_greedy_tokens_are_sdpas(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    prompts = [
        "The capital of France is",
        "Hello",
        "When the snow melts in the foothills each spring, the rivers " * 14,
    ]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    ours, stock = (
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation=each).generate(
            **inputs, max_new_tokens=24, do_sample=False, pad_token_id=tokenizer.eos_token_id
        )
        for each in ("foothill", "sdpa")
    )
    assert torch.equal(ours, stock)
