"""The attention processors that stand in for diffusers' own."""

from typing import Any

import torch
from torch import Tensor

from foothill._diffusers_plan import Plan

# The model's cosines and sines, or two Nones, and then the call's plan.
Rotary = tuple[Tensor, Tensor, Plan]


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The rotary embedding, in float32. Features turn in adjacent pairs, and the tables repeat each pair's entry."""
    pairs = x.float().unflatten(-1, (-1, 2))
    cos, sin = cos[..., ::2].to(pairs), sin[..., ::2].to(pairs)
    if torch.compiler.is_compiling():  # Inductor fuses nothing that is complex
        real, imaginary = pairs.unbind(-1)
        return torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], -1).flatten(-2)
    return torch.view_as_real(torch.view_as_complex(pairs) * torch.complex(cos, sin)).flatten(-2)


def _projected(attn: Any, x: Tensor, fused: bool) -> tuple[Tensor, ...]:
    return tuple(attn.to_qkv(x).chunk(3, -1)) if fused else (attn.to_q(x), attn.to_k(x), attn.to_v(x))


def _hooks_of(module: Any) -> list[Any]:
    return list(module._diffusers_hook.hooks.values()) if hasattr(module, "_diffusers_hook") else []


class Processor:
    def __init__(self, layer: int | None = None, replaced: Any = None) -> None:
        if layer is None:  # which is how load_ip_adapter makes processors like those that it finds
            raise NotImplementedError("foothill.diffusers takes no IP-Adapter: call disable before load_ip_adapter")
        self.layer = torch.tensor([layer], device="cpu")  # as a number, it would make each block compile anew
        self.replaced = replaced

    def _checked(self, rotary: Rotary | None) -> Rotary:
        if rotary is None or len(rotary) != 3:
            raise RuntimeError(
                "foothill.diffusers needs the rotary tables as the enabled model passes them: call the model, and not "
                "its forward() or one of its layers"
            )
        return rotary[0], rotary[1], rotary[2].for_layer()


class WanProcessor(Processor):
    """Attention among the video's tokens alone."""

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: Tensor | None = None,
        rotary_emb: Rotary | None = None,
    ) -> Any:
        if encoder_hidden_states is not None or attention_mask is not None or rotary_emb is None:
            raise NotImplementedError("foothill.diffusers takes Wan's self-attention only: rotary, and with no mask")
        if any(hasattr(hook, "blur_sigma") for hook in _hooks_of(attn.to_q)):  # it would blur the tiled order
            raise NotImplementedError("foothill.diffusers does not take SmoothedEnergyGuidance on Wan")
        cos, sin, plan = self._checked(rotary_emb)
        # Before the projections, there is one tensor to reorder and not three.
        x, cos, sin = plan.tiled(hidden_states), plan.tiled(cos), plan.tiled(sin)
        q, k, v = _projected(attn, x, attn.fused_projections)
        q, k, v = (each.unflatten(2, (attn.heads, -1)) for each in (attn.norm_q(q), attn.norm_k(k), v))
        x = plan.attend(self.layer, _rotated(q, cos, sin).type_as(v), _rotated(k, cos, sin).type_as(v), v)
        return attn.to_out[1](attn.to_out[0](x))


class JointProcessor(Processor):
    """Attention over text and image or video together. A subclass says how a model lays them out."""

    text_first = True

    def _is_fused(self, attn: Any) -> bool:
        return bool(attn.fused_projections)

    def _options_for(self, mask: Tensor, plan: Plan, q: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError(f"foothill.diffusers takes no attention_mask for {type(self.replaced).__name__}")

    def _joined(self, x: Tensor, text: Tensor) -> Tensor:
        return torch.cat([text, x] if self.text_first else [x, text], 1)

    def _parted(self, x: Tensor, text_length: int) -> tuple[Tensor, Tensor]:
        if self.text_first:
            return x[:, text_length:], x[:, :text_length]
        return x[:, : x.shape[1] - text_length], x[:, x.shape[1] - text_length :]

    def _heads(self, attn: Any, x: Tensor, text: Tensor | None) -> tuple[Tensor, ...]:
        """Q, K and V of the whole sequence, as [batch, tokens, heads, features]."""

        def normed(parts: tuple[Tensor, ...], norm_q: Any, norm_k: Any) -> tuple[Tensor, ...]:
            q, k, v = (part.unflatten(2, (attn.heads, -1)) for part in parts)
            return q if norm_q is None else norm_q(q), k if norm_k is None else norm_k(k), v

        fused = self._is_fused(attn)
        if text is None or attn.added_kv_proj_dim is None:
            whole = x if text is None else self._joined(x, text)
            return normed(_projected(attn, whole, fused), attn.norm_q, attn.norm_k)
        if fused:
            added = attn.to_added_qkv(text).chunk(3, -1)
        else:
            added = attn.add_q_proj(text), attn.add_k_proj(text), attn.add_v_proj(text)
        own = normed(_projected(attn, x, fused), attn.norm_q, attn.norm_k)
        added = normed(added, attn.norm_added_q, attn.norm_added_k)
        return tuple(self._joined(*pair) for pair in zip(own, added, strict=True))

    def _turned(self, x: Tensor, cos: Tensor, sin: Tensor, text_length: int) -> Tensor:
        grid, text = self._parted(x, text_length)
        return self._joined(_rotated(grid, cos[:, None], sin[:, None]).type_as(x), text)

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: Tensor | None = None,
        image_rotary_emb: Rotary | None = None,
    ) -> Any:
        cos, sin, plan = self._checked(image_rotary_emb)
        text_length = 0 if encoder_hidden_states is None else encoder_hidden_states.shape[1]
        q, k, v = self._heads(attn, hidden_states, encoder_hidden_states)
        if cos is not None:
            q, k = self._turned(q, cos, sin, text_length), self._turned(k, cos, sin, text_length)
        options = {} if attention_mask is None else self._options_for(attention_mask, plan, q)
        x = plan.attend(self.layer, plan.tiled(q.type_as(v)), plan.tiled(k.type_as(v)), plan.tiled(v), **options)
        if encoder_hidden_states is None:
            return x
        projects = getattr(attn, "to_out", None) is not None
        if attn.added_kv_proj_dim is None:
            return self._parted(attn.to_out[1](attn.to_out[0](x)) if projects else x, text_length)
        x, text = self._parted(x, text_length)
        return attn.to_out[1](attn.to_out[0](x.contiguous())), attn.to_add_out(text.contiguous())


class FluxProcessor(JointProcessor):
    def _turned(self, x: Tensor, cos: Tensor, sin: Tensor, text_length: int) -> Tensor:
        return _rotated(x, cos[:, None], sin[:, None])  # the tables cover the text too

    def _options_for(self, mask: Tensor, plan: Plan, q: Tensor) -> dict[str, Tensor]:
        if mask.shape == q.shape[:2]:  # diffusers reads this as [batch, keys]
            mask = mask[:, None, None]
        mask = mask[(None,) * (4 - mask.ndim)]
        for axis in 2, 3:
            mask = mask if mask.shape[axis] == 1 else plan.tiled(mask, axis)
        return {"hide": ~mask} if mask.dtype == torch.bool else {"bias": mask}


class HunyuanVideoProcessor(JointProcessor):
    text_first = False

    def _is_fused(self, attn: Any) -> bool:
        return False  # the stock processor never reads fused weights

    def _options_for(self, mask: Tensor, plan: Plan, q: Tensor) -> dict[str, Tensor]:
        """The model makes this mask itself. It hides the padding that ends each prompt."""
        if mask.dtype != torch.bool or mask.shape != (q.shape[0], 1, 1, q.shape[1]):
            raise NotImplementedError("foothill.diffusers takes no attention_mask for HunyuanVideo but the model's own")
        return {"kv_block_counts": plan.keys_in_blocks(mask.sum((1, 2, 3)))}


class CogVideoXProcessor(JointProcessor):
    def _is_fused(self, attn: Any) -> bool:
        return type(self.replaced).__name__.startswith("Fused")  # attn.fused_projections stays set after unfusing
