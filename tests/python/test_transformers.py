import copy
import pickle
from unittest import mock

import pytest
import torch
import transformers
from reference import assert_near, band, tokens_of
from tiny_models import tiny_config, tiny_model

import foothill.transformers
from foothill import _model_attention, _sdpa, masks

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
@pytest.mark.parametrize("padding", ["none", "left", "right", "holes"])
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


@pytest.mark.parametrize("padding", ["none", "left", "right", "holes"])
@pytest.mark.parametrize("mask", ["made", "given"])
@pytest.mark.parametrize("name", ["llama", "sliding", "chunked"])
@torch.no_grad()
def test_mask_builder_sees_no_empty_slot_of_a_static_cache(name, mask, padding):
    config = CONFIGS[name]() if name in CONFIGS else tiny_config("llama4_text")
    config.update(
        {"sliding_window": 100} if name == "sliding" else {"attention_chunk_size": 50} if name == "chunked" else {}
    )
    model, seen = tiny_model(config, "foothill"), []

    def diagonal(q, k):
        seen.append((q.shape[2], k.shape[2]))
        return masks.window(q.shape[2], k.shape[2], before=0, block_shape=(4, 16))

    def second_turn(cache, slots):
        seen.clear()
        for start, stop in (0, 32), (32, 72):
            visible = band(stop - start, stop) & real[:, None, None, :stop].bool()
            given = torch.nn.functional.pad(visible, (0, (slots or stop) - stop))
            logits = model(tokens[:, start:stop], given if mask == "given" else real[:, :stop], cache=cache).logits
        return logits, list(seen)

    foothill.transformers.set_mask_builder(model, diagonal, block_shape=(4, 16))
    tokens, real = batch(padding, 72).values()
    expected, expected_sizes = second_turn(transformers.DynamicCache(), None)
    logits, sizes = second_turn(transformers.Cache(layers=[transformers.StaticLayer(90) for _ in range(8)]), 90)
    assert sizes == expected_sizes
    assert sizes[-1] == (40, 72)
    assert_near(logits, expected, 1e-4)


@pytest.mark.parametrize("padding", ["none", "right"])
@pytest.mark.parametrize("model_type", ["pegasus_x", "nllb-moe", "splinter", "llama"])
def test_is_causal_does_not_decide_what_is_seen(model_type, padding):
    ours, stock = (tiny_model(tiny_config(model_type), name) for name in ("foothill", "eager"))
    inputs = batch(padding)
    if ours.config.is_encoder_decoder:
        inputs |= {f"decoder_{name}": value for name, value in inputs.items()}
    for claim in False, True:
        for module in ours.modules():
            module.is_causal = claim
        assert_near(ours(**inputs)[0], stock(**inputs)[0], 1e-4)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("padding", ["none", "left"])
@pytest.mark.parametrize("head_size", [16, 512])
def test_last_layers_with_only_the_last_queries(head_size, padding, cache):
    config = tiny_config("gemma4_text", global_head_dim=head_size)
    models, inputs = [tiny_model(config, name) for name in ("foothill", "eager")], batch(padding)
    assert_near(*(model(**inputs, logits_to_keep=4).logits for model in models), 1e-4)
    options = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
    steps = (model.generate(**inputs, **options, cache_implementation=cache).logits for model in models)
    assert_near(*map(torch.stack, steps), 1e-4)


@pytest.mark.parametrize("model_type", ["minimax_m3_vl_text", "deepseek_v32"])
def test_keys_chosen_by_an_indexer(model_type):
    config, inputs = tiny_config(model_type, equal_heads=model_type == "deepseek_v32"), batch("left")
    ours, stock = (tiny_model(config, name) for name in ("foothill", "sdpa"))
    assert_near(ours(**inputs).logits, stock(**inputs).logits, 1e-4)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_chosen_blocks_run_as_a_block_mask(cache):
    config = tiny_config("minimax_m3_vl_text", index_block_size=16)
    ours, stock = (tiny_model(config, "sdpa") for _ in range(2))
    ours.set_attn_implementation("foothill")
    inputs, operator = batch("left", 70), _model_attention.block_sparse_attention
    options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
    with mock.patch.object(_model_attention, "block_sparse_attention", wraps=operator) as launch:
        steps = [model.generate(**inputs, **options, cache_implementation=cache).logits for model in (ours, stock)]
    assert_near(*map(torch.stack, steps), 1e-4)
    prompt = launch.call_args_list[1]
    assert prompt.args[3].shape[2:] == (70, 5)
    assert prompt.args[3].sum(3).max() == config.index_topk_blocks
    assert prompt.kwargs["hide"].shape[2] == 1


@pytest.mark.parametrize("model_type", ["t5", "gemma2", "gpt_oss", "dpr", "git", "falcon"])
def test_modified_scores_train_as_eager_attention_does(model_type):
    settings = {"gemma2": {"attn_logit_softcapping": 1.0}, "falcon": {"alibi": True}}.get(model_type, {})
    config, inputs = tiny_config(model_type, **settings), batch("right")
    if config.is_encoder_decoder:
        inputs |= {f"decoder_{name}": value for name, value in inputs.items()}
    results = []
    for name in "foothill", "eager":
        model = tiny_model(config, name).requires_grad_()
        out = model(**inputs)[0]
        out.sin().sum().backward()
        grads = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
        learned = [grad for name, grad in grads.items() if "sinks" in name or "relative_attention_bias" in name]
        results.append([out, torch.cat([grad.flatten() for grad in grads.values()]), *learned])
    assert len(results[0]) == (4 if model_type in ("t5", "gpt_oss") else 2)
    for pair in zip(*results, strict=True):
        assert_near(*pair, 1e-4)


def test_dropout_follows_the_seed_and_the_mode():
    config = CONFIGS["gpt2"]()
    config.update({"attn_pdrop": 0.5, "resid_pdrop": 0.0, "embd_pdrop": 0.0})
    (ours, stock), inputs = twins(config), batch("right")

    def grads(seed):
        torch.manual_seed(seed)
        return torch.autograd.grad(ours(**inputs, use_cache=False).logits.square().sum(), ours.lm_head.weight)[0]

    assert_near(ours(**inputs).logits, stock(**inputs).logits, 1e-4)
    ours.train()
    first = grads(1)
    assert not torch.allclose(first, grads(2))
    ours.gradient_checkpointing_enable()
    assert_near(grads(1), first)


def test_an_attention_class_that_calls_sdpa_itself():
    config = transformers.SamVisionConfig(
        hidden_size=32,
        mlp_dim=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=64,
        window_size=2,
        global_attn_indexes=[1],
        initializer_range=0.3,
    )
    (ours, stock), image = twins(config, transformers.AutoModel), torch.randn(2, 3, 64, 64)
    with mock.patch.object(_sdpa, "launch", wraps=_sdpa.launch) as launch:
        assert_near(pickle.loads(pickle.dumps(ours))(image)[0], stock(image)[0], 1e-4)
    assert launch.call_count == 2


@pytest.mark.parametrize("name", ["temperature", "block_indices", "indices", "cu_seq_lens_q", "cu_seq_lens_k"])
@pytest.mark.parametrize("padding", ["none", "left"])
def test_keyword_is_refused_by_name(name, padding):
    ours, _ = twins(CONFIGS["llama"]())
    inputs = batch(padding)
    with pytest.raises(NotImplementedError, match=name):
        ours(**inputs, **{name: torch.tensor([0, 10, 40])})
    assert torch.equal(ours(**inputs, **{name: None}, token_type_ids=inputs["input_ids"]).logits, ours(**inputs).logits)


@pytest.mark.slow
@pytest.mark.parametrize("padding", ["none", "left"])
@pytest.mark.parametrize("part", ["model", "layers"])
@pytest.mark.parametrize("name", ["llama", "sliding"])
def test_compiles_whole(name, part, padding):
    torch.compiler.reset()
    ours, stock = twins(CONFIGS[name]())
    for each in [ours] if part == "model" else ours.model.layers:
        each.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens in 40, 45:
        inputs = batch(padding, tokens) | {"use_cache": False}
        assert_near(ours(**inputs).logits, stock(**inputs).logits, 1e-4)


@pytest.mark.parametrize("name", ["llama", pytest.param("sliding", marks=pytest.mark.slow)])
def test_compiled_generation_from_a_static_cache(name):
    torch.compiler.reset()
    ours, stock = twins(CONFIGS[name]())
    ours.forward = torch.compile(ours.forward, fullgraph=True, backend="aot_eager")
    inputs = batch("left") | {"max_new_tokens": 12, "cache_implementation": "static"}
    assert torch.equal(ours.generate(**inputs), stock.generate(**inputs))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("tracer", ["jit", "export"])
@torch.no_grad()
def test_a_trace_keeps_no_padding_of_its_own(tracer):
    class Logits(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, tokens, real):
            return self.model(tokens, real, use_cache=False).logits

    ours, stock = map(Logits, twins(CONFIGS["llama"]()))
    example, other = (tuple(batch(padding).values()) for padding in ("none", "left"))
    traced = torch.jit.trace(ours, example) if tracer == "jit" else torch.export.export(ours, example).module()
    assert_near(traced(*other), stock(*other), 1e-4)


def test_what_would_be_ignored_is_refused():
    ours, stock = twins(CONFIGS["gpt2"]())
    tokens = batch("none")["input_ids"]
    with pytest.raises(ValueError, match="attn_implementation"):
        foothill.transformers.set_mask_builder(stock, lambda q, k: None)
    with pytest.raises(NotImplementedError, match="is_causal"):
        ours.transformer.h[0](torch.randn(3, 40, 32))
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
