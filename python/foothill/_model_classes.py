"""The few models that pick an attention class from a table, and do not call transformers' attention interface."""

import importlib
import importlib.util
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from foothill._sdpa import scaled_dot_product_attention

# Each has a class that calls PyTorch's SDPA.
_SDPA_TABLES = {
    "data2vec.modeling_data2vec_vision": "DATA2VEC_VISION_SELF_ATTENTION_CLASSES",
    "deepseek_ocr2.modeling_deepseek_ocr2": "DEEPSEEK_OCR2_SAM_VISION_ATTENTION_CLASSES",
    "sam.modeling_sam": "SAM_VISION_ATTENTION_CLASSES",
    "sam_hq.modeling_sam_hq": "SAM_HQ_VISION_ATTENTION_CLASSES",
    "unlimited_ocr.modeling_unlimited_ocr": "UNLIMITED_OCR_SAM_VISION_ATTENTION_CLASSES",
}


class _InPlaceOfSdpa(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_sdpa = func is torch.nn.functional.scaled_dot_product_attention
        return (scaled_dot_product_attention if is_sdpa else func)(*args, **(kwargs or {}))


class _Redirected(torch.nn.Module):
    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        with _InPlaceOfSdpa():
            return super().forward(*arguments, **keywords)


class _Git(torch.nn.Module):
    def forward(
        self: Any, states: Tensor, attention_mask: Tensor | None = None, cache: Any = None, **others: Any
    ) -> Any:
        q, k, v = (
            project(states).unflatten(-1, (-1, self.attention_head_size)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        if cache is not None:
            k, v = cache.update(k, v, self.layer_idx, kwargs=others)
        dropout = self.dropout.p if self.training else 0.0
        out, _ = AttentionInterface()["foothill"](self, q, k, v, attention_mask, dropout=dropout, **others)
        return out.flatten(2), None


def _add_class(module: str, table_name: str, stock: str, ours: type) -> None:
    if importlib.util.find_spec(f"transformers.models.{module.split('.')[0]}") is None:  # another release
        return
    table = getattr(importlib.import_module(f"transformers.models.{module}"), table_name, {})
    if stock in table:
        name = f"Foothill{table[stock].__name__}"
        table["foothill"] = globals()[name] = type(name, (ours, table[stock]), {})  # pickle finds it by that name


def add_classes() -> None:
    for module, table_name in _SDPA_TABLES.items():
        _add_class(module, table_name, "sdpa", _Redirected)
    _add_class("git.modeling_git", "GIT_SELF_ATTENTION_CLASSES", "eager", _Git)
