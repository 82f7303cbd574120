"""Small diffusers transformers with random weights, their inputs, and stock attention under given block masks."""

from dataclasses import dataclass, replace

import diffusers
import numpy as np
import torch
from reference import tokens_of
from torch.overrides import TorchFunctionMode

from foothill import _diffusers_plan, masks

GRID, TILE, BLOCK, TEXT = (5, 6, 9), (2, 2, 4), 16, 21
HEADS = {"num_attention_heads": 2, "attention_head_dim": 16}
WAN = HEADS | {"in_channels": 4, "out_channels": 4, "text_dim": 8, "freq_dim": 8, "ffn_dim": 16, "num_layers": 2}
JOINT = HEADS | {"in_channels": 4, "out_channels": 4, "num_layers": 1}


def wan_inputs(model, grid, batch, text):
    frames, height, width = grid
    given = {"hidden_states": torch.randn(batch, 4, frames, 2 * height, 2 * width)}
    given["encoder_hidden_states"] = torch.randn(batch, 512 if model.config.get("image_dim") else text, 8)
    if model.config.get("image_dim"):
        given["encoder_hidden_states_image"] = torch.randn(batch, 3, 8)
    if "vace_layers" in model.config:
        given["control_hidden_states"] = torch.randn_like(given["hidden_states"])
    return given


def hunyuan_inputs(model, grid, batch, text):
    return wan_inputs(model, grid, batch, text) | {
        "encoder_attention_mask": torch.arange(text) < torch.tensor([2, text, 5])[:batch, None],
        "pooled_projections": torch.randn(batch, 8),
        "guidance": torch.full((batch,), 3.0),
    }


def cogvideox_inputs(model, grid, batch, text):
    frames, height, width = grid
    latents = torch.randn(batch, frames * (model.config.patch_size_t or 1), 4, 2 * height, 2 * width)
    given = {"hidden_states": latents, "encoder_hidden_states": torch.randn(batch, text, 8)}
    if model.config.use_rotary_positional_embeddings:
        angles = torch.randn(frames * height * width, 8).repeat_interleave(2, 1)
        given["image_rotary_emb"] = angles.cos(), angles.sin()
    return given


def flux_inputs(_model, grid, batch, text):
    """Frames after the first are what Kontext adds."""
    places = torch.cartesian_prod(*map(torch.arange, grid)).float()
    return {
        "hidden_states": torch.randn(batch, len(places), 4),
        "encoder_hidden_states": torch.randn(batch, text, 8),
        "pooled_projections": torch.randn(batch, 8),
        "img_ids": places,
        "txt_ids": torch.zeros(text, 3),
    }


@dataclass
class Tiny:
    kind: str
    config: dict
    inputs_of: object
    text: str | None = None  # where it stands in the self-attention's sequence
    dense_frames: int = 1
    layers: int = 2

    def build(self, **changes):
        return getattr(diffusers, self.kind)(**self.config | changes).eval()

    def inputs(self, model, timestep=500, grid=GRID, batch=2, text=TEXT, seed=0):
        torch.manual_seed(seed)
        given = self.inputs_of(model, grid, batch, text)
        given = {name: x.to(model.dtype) if "hidden" in name or "pooled" in name else x for name, x in given.items()}
        return given | {"timestep": torch.full((batch,), timestep / (1000 if self.dense_frames == 0 else 1))}

    def order(self):
        """The model's tokens as the docs say that they are tiled, and how many of them lead that are sparse."""
        frames, *frame = GRID
        apart = self.dense_frames * frame[0] * frame[1]
        later = masks.tile_order((frames - self.dense_frames, *frame), TILE) + apart
        grid = np.concatenate([later, masks.tile_order((self.dense_frames, *frame), TILE)])
        text = np.arange(TEXT if self.text else 0)
        parts = (grid + len(text), text) if self.text == "first" else (grid, text + len(grid))
        return torch.tensor(np.concatenate(parts)), len(later)


HUNYUAN = JOINT | {"num_single_layers": 1, "num_refiner_layers": 1, "text_embed_dim": 8, "pooled_projection_dim": 8}
HUNYUAN |= {"rope_axes_dim": (4, 6, 6)}
COGVIDEOX = JOINT | {"num_layers": 2, "time_embed_dim": 8, "text_embed_dim": 8, "max_text_seq_length": TEXT}
COGVIDEOX |= {"sample_frames": 17, "sample_height": 12, "sample_width": 18}
ROTARY = {"use_rotary_positional_embeddings": True}
FLUX = JOINT | {"num_single_layers": 1, "joint_attention_dim": 8, "pooled_projection_dim": 8}
MODELS = {
    "wan": Tiny("WanTransformer3DModel", WAN, wan_inputs),
    "vace": Tiny("WanVACETransformer3DModel", WAN | {"vace_layers": [0], "vace_in_channels": 4}, wan_inputs, layers=3),
    "hunyuan": Tiny("HunyuanVideoTransformer3DModel", HUNYUAN, hunyuan_inputs, "last"),
    "cogvideox": Tiny("CogVideoXTransformer3DModel", COGVIDEOX | ROTARY, cogvideox_inputs, "first"),
    "flux": Tiny("FluxTransformer2DModel", FLUX | {"axes_dims_rope": (4, 6, 6)}, flux_inputs, "first", dense_frames=0),
}
VARIANTS = MODELS | {
    "wan from an image": replace(MODELS["wan"], config=WAN | {"image_dim": 8, "added_kv_proj_dim": 32}),
    "hunyuan from an image": replace(MODELS["hunyuan"], config=HUNYUAN | {"image_condition_type": "token_replace"}),
    "cogvideox without rotary": replace(MODELS["cogvideox"], config=COGVIDEOX),
    "cogvideox 1.5": replace(MODELS["cogvideox"], config=COGVIDEOX | ROTARY | {"patch_size_t": 2}),
}


def recorded_masks(monkeypatch):
    """A list that gains the block mask of each attention call."""
    seen, attention = [], _diffusers_plan.block_sparse_attention

    def recording(q, k, v, mask, **options):
        seen.append(mask)
        return attention(q, k, v, mask, **options)

    monkeypatch.setattr(_diffusers_plan, "block_sparse_attention", recording)
    return seen


class MaskedSdpa(TorchFunctionMode):
    """Gives each of the stock model's self-attentions, in turn, one of these block masks on top of its own mask."""

    def __init__(self, block_masks, order):
        super().__init__()
        back, self.tokens = order.argsort(), len(order)
        tiled = (tokens_of(mask, (BLOCK, BLOCK), self.tokens, self.tokens) for mask in block_masks)
        self.visible = [each[..., back, :][..., back] for each in tiled]

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if function is torch.nn.functional.scaled_dot_product_attention:
            key = keywords["key"] if "key" in keywords else arguments[1]
            if key.shape[2] == self.tokens:
                visible, own = self.visible.pop(0), keywords["attn_mask"]
                if own is not None:
                    visible = own & visible if own.dtype == torch.bool else torch.where(visible, own, -torch.inf)
                keywords["attn_mask"] = visible
        return function(*arguments, **keywords)
