"""Shrinks any text architecture in transformers, by the names that its config gives to its sizes."""

import copy
import dataclasses
import importlib
import inspect
import re

import torch
import transformers

_MOST_PARAMETERS = 30_000_000

# The first pattern that matches a whole name caps its size. Windows and budgets are shorter than the tests' inputs.
_SIZES = {
    r"\w*vocab(_size\w*)?": 128,
    r"\w*(key_value|kv|kv_n)_heads|num_query_groups|index_(n|num)_heads": 2,
    r"mamba_(n|num)_heads": 8,
    r"\w*(attention_heads|n_heads?|num_heads|key_heads|value_heads)": 4,
    r"qk_(rope|nope)_head_dim|rotary_dim|hidden_size_per_layer_input": 8,
    r"\w*head_(dim|size)|d_kv|\w*d_head|kv_channels|dim_head|\w*lora_rank|\w*(state_size|d_state)": 16,
    r"mamba_d_ssm": 128,
    r"\w*(hidden_size\w*|hidden_dim|d_model|n_embd|embed_dim|embedding_size|embedding_dim|emb_dim|lru_width)|dim": 64,
    r"\w*(intermediate_size|intermediate_dim|ffn_dim|d_ff|dff|n_inner|d_inner)\w*": 64,
    r"\w*experts_per_tok(en)?|moe_(top_?k|k)|top_k_experts|index_topk_blocks": 2,
    r"\w*n_groups?|topk_group|first_k_dense_replace|\w*shared_experts": 1,
    r"\w*(_experts|expert_num)|index_block_size|index_kpool|num_global_tokens": 4,
    r"\w*sliding_window(_size)?|window_size|local_attention|index_topk|indexer_budget|\w*_chunk_size": 8,
}
_DEPTH = r"(num_|n_)?(hidden_|encoder_|decoder_)?layers?|depth"
# Sizes that are None by default, and set in the published models.
_UNSET = r"vocab_size|head_dim|num_key_value_heads|(num|n_routed|n_shared)_experts(_per_tok)?|top_k_experts|indexer_\w+"

_MROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
# What the rules above cannot find, by the pattern of the model type.
_SPECIAL = {
    "bamba": {"attn_layer_indices": [1]},
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0}},
    "granitemoehybrid": {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]},
    "lfm2_moe": {"num_hidden_layers": 2, "num_dense_layers": 1, "layer_types": ["conv", "full_attention"]},
    "gemma(3n|4|4_unified)_text": {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "intermediate_size": 64,
    },
    "gemma3n_text": {"activation_sparsity_pattern": [0.0] * 4},
    "minimax_m3_vl_text": {"num_hidden_layers": 2, "layer_types": ["full_attention", "indexed_attention"]},
    "qwen4(_exp|_moe)?_text": {"indexer_kv_heads": 1, "indexer_compress_ratio": 4},
    "step3p5": {"sliding_window": 8},
    "(qwen2(_5)?_(vl|omni)|glm(4v|4v_moe|_image|_ocr)|paddleocr_vl|cosmos3_edge|hunyuan_vl)_text": {
        "rope_parameters": _MROPE,
        "partial_rotary_factor": 1.0,
    },
    "falcon_h1": {"mamba_d_head": "auto"},
    "(diffusion_gemma|deepseek_ocr2)_text": {"moe_intermediate_size": 64},
    "deepseek_ocr2_text": {"num_hidden_layers": 2, "mlp_layer_types": ["dense", "sparse"]},
    "hy_v4_vl_text": {"rope_parameters": _MROPE | {"mrope_section": [2, 1, 1]}},
    "ernie4_5_vl_moe_text": {"rope_parameters": _MROPE | {"mrope_section": [3, 3, 2]}, "moe_intermediate_size": [8, 8]},
    "owl(v2|vit)_text_model": {"max_position_embeddings": 32},
    "blt": {"use_cache": False},
    "mimi": {"upsample_groups": 64, "num_filters": 4},
    "mamba2": {"num_heads": 8},
    "lilt": {"hidden_size": 48},
    "reformer": {"axial_pos_embds_dim": (32, 32)},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"num_hidden_layers": 12, "layers_block_type": None, "attention_hidden_size": 128},
}


def text_model_class(model_type):
    """The class that reads text with this type's config, with a language head if one has. None if there is none."""
    config_class = transformers.CONFIG_MAPPING[model_type]
    try:
        modeling = importlib.import_module(config_class.__module__.replace(".configuration_", ".modeling_"))
    except ImportError:
        return None

    def reads_text(each):
        if not (isinstance(each, type) and issubclass(each, transformers.PreTrainedModel)):
            return False
        return each.config_class is config_class and "input_ids" in inspect.signature(each.forward).parameters

    def rank(each):
        heads = ("ForConditionalGeneration", "ForMaskedLM", "ForCausalLM", "LMHeadModel", "Model", "")
        return [each.__name__.endswith(head) for head in heads].index(True), len(each.__name__)

    return min(filter(reads_text, vars(modeling).values()), key=rank, default=None)


def _layers_of_each_kind(values, depth):
    per_layer = [value for value in values.values() if isinstance(value, list | tuple) and len(value) == depth]
    kinds = [repr([each[layer] for each in per_layer]) for layer in range(depth)]
    return sorted({0, 1, *[kinds.index(kind) for kind in dict.fromkeys(kinds)][:4]})


def _shrunk(config, all_layers, equal_heads, **settings):
    values = {field.name: vars(config).get(field.name) for field in dataclasses.fields(config)}
    changes = {}
    for name, value in values.items():
        size = next((size for pattern, size in _SIZES.items() if re.fullmatch(pattern, name)), None)
        if isinstance(value, transformers.PreTrainedConfig):
            changes[name] = _shrunk(value, all_layers, equal_heads)
        elif name == "pad_token_id" or (re.search("token_(id|index)$", name) and isinstance(value, int | list)):
            changes[name] = 0 if value is None else value if value in range(4) else 3
        elif size and ((type(value) is int and value > 0) or (value is None and re.fullmatch(_UNSET, name))):
            changes[name] = 4 if equal_heads and name == "num_key_value_heads" else min(size, value or size)
        elif re.fullmatch(_DEPTH, name) and type(value) is int and value > 2 and not all_layers:
            kept = _layers_of_each_kind(values, value)
            changes[name] = len(kept)
            for other, each in values.items():
                if isinstance(each, list | tuple) and len(each) == value:
                    changes[other] = [each[layer] for layer in kept]
    if changes.get("qk_rope_head_dim") and "head_dim" in changes:
        changes["head_dim"] = changes["qk_rope_head_dim"]
    for pattern, special in _SPECIAL.items():
        if re.fullmatch(pattern, config.model_type):
            changes |= copy.deepcopy(special)
    return type(config)(**changes | settings)


def tiny_config(model_type, *, all_layers=False, equal_heads=False, **settings):
    """Some configs work only with all of their layers, or with as many heads for keys as for queries."""
    return _shrunk(transformers.CONFIG_MAPPING[model_type](), all_layers, equal_heads, **settings)


def tiny_model(config, attention):
    """The same weights for any attention, large enough that a wrong key shows in the output."""
    model_class = text_model_class(config.model_type)
    with torch.device("meta"):
        parameters = model_class._from_config(copy.deepcopy(config), attn_implementation=attention).num_parameters()
    if parameters > _MOST_PARAMETERS:
        raise MemoryError(f"it still has {parameters} parameters")
    torch.manual_seed(0)
    model = model_class._from_config(copy.deepcopy(config), attn_implementation=attention, dtype=torch.float32)
    for weight in model.requires_grad_(False).parameters():
        if weight.is_floating_point() and weight.ndim > 1:
            weight.normal_(std=weight.shape[-1] ** -0.5)
        elif weight.is_floating_point() and not weight.any():
            weight.normal_(std=0.1)
    return model.eval()
