"""What each query of a transformers model sees, read from the model's mask function and offsets."""

from __future__ import annotations

import re
import sys
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers import masking_utils
from transformers.utils.import_utils import is_jit_tracing, is_tracing

from foothill._attention_launch import Window

EVERYTHING: Window = (None, None)

# What `hidden` holds: nothing, the padding as [batch, 1, 1, keys], or any pattern as [batch, 1, queries, keys].
Hides = Literal["nothing", "padding", "pattern"]


class ModelMask(Tensor):
    """To the model, the additive mask of eager attention. Its elements exist only if the model reads them.

    Attributes:
        window: The band that each query sees, with the last query at the last key of `hidden`.
        hidden: True hides a key inside the band. It ends where a static cache's empty slots begin.
    """

    hidden: Tensor
    hides: Hides
    window: Window
    _elements: Tensor | None
    _cut_from: ModelMask | None

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, hidden: Tensor, hides: Hides, window: Window, shape: Any, dtype: torch.dtype) -> ModelMask:
        return Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=hidden.device)

    def __init__(self, hidden: Tensor, hides: Hides, window: Window, shape: Any, dtype: torch.dtype) -> None:
        self.hidden, self.hides, self.window = hidden, hides, window
        self._elements = self._cut_from = None

    def __repr__(self) -> str:  # type: ignore[override]
        return f"ModelMask(shape={tuple(self.shape)}, window={self.window}, hides={self.hides!r})"

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, _elements: Tensor) -> None:
        raise NotImplementedError(
            "the data of Foothill's attention mask cannot be replaced: use copy_, or another mask"
        )

    @property
    def was_read(self) -> bool:
        """If so, the model may have changed the elements too, and only they count."""
        return self._elements is not None or (self._cut_from is not None and self._cut_from.was_read)

    def _written_out(self) -> Tensor:
        _, _, queries, keys = self.shape
        if self._cut_from is not None:
            return self._cut_from._written_out()[:, :, -queries:]
        if self._elements is None:
            filled = self.hidden.shape[3]
            hidden = self.hidden | outside(self.window, queries, filled, self.device)
            hidden = torch.nn.functional.pad(hidden, (0, keys - filled), value=True)
            self._elements = hidden.new_zeros(self.shape, dtype=self.dtype)
            self._elements.masked_fill_(hidden, torch.finfo(self.dtype).min)
        return self._elements

    def _last_queries(self, count: int) -> ModelMask:
        shape = (*self.shape[:2], count, self.shape[3])
        cut = ModelMask(self.hidden[:, :, -count:], self.hides, self.window, shape, self.dtype)
        cut._cut_from = self
        return cut

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        # Gemma 4 keeps only the last queries, which must not cost a square mask.
        if func in (torch.ops.aten.alias.default, torch.ops.aten.detach.default):
            return args[0]._last_queries(args[0].shape[2])
        if func is torch.ops.aten.slice.Tensor and len(args) == 4:
            mask, axis, start, stop = args
            queries = mask.shape[2]
            if axis == 2 and start < queries <= stop:
                return mask._last_queries(min(-start, queries) if start < 0 else queries - start)
        if func is torch.ops.aten.logical_not.default:
            raise NotImplementedError('attn_implementation="foothill" gives an additive mask, which this model negates')
        args, kwargs = tree_map_only(ModelMask, ModelMask._written_out, (args, kwargs or {}))
        return func(*args, **kwargs)

    # With these two, the mask can enter a compiled layer or be made in a compiled model.
    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        return ["hidden"], (self.hides, self.window, self.dtype)

    @staticmethod
    def __tensor_unflatten__(inner: dict[str, Tensor], context: Any, shape: Any, strides: Any) -> ModelMask:
        hides, window, dtype = context
        return ModelMask(inner["hidden"], hides, window, shape, dtype)


def outside(window: Window, queries: int, keys: int, device: torch.device) -> Tensor:
    """[queries, keys]: True where a key is out of a query's window, with the last query at the last key."""
    before, after = window
    everything = torch.ones(queries, keys, dtype=torch.bool, device=device)
    later = ~everything if after is None else everything.triu(keys - queries + after + 1)
    return later if before is None else later | everything.tril(keys - queries - before - 1)


def _captured_by(function: Any, code: Any) -> dict[str, Any] | None:
    """The variables that a closure holds, if this is its code."""
    if getattr(function, "__code__", None) is not code:
        return None
    names = function.__code__.co_freevars
    return {name: cell.cell_contents for name, cell in zip(names, function.__closure__, strict=True)}


_BOTH = masking_utils.and_masks().__code__
_SLIDING = masking_utils.sliding_window_overlay(1).__code__
_SLIDING_BOTH_WAYS = masking_utils.sliding_window_bidirectional_overlay(1).__code__
_CHUNKED = masking_utils.chunked_overlay(1, None).__code__


def _window_of(mask_function: Any, tokens: int) -> Window | None:
    """The band that a mask function is over the first `tokens` positions, or None if it is not known to be one."""
    if mask_function is masking_utils.causal_mask_function:
        return None, 0
    if mask_function is masking_utils.bidirectional_mask_function:
        return EVERYTHING
    both = None if torch.compiler.is_compiling() else _captured_by(mask_function, _BOTH)  # Dynamo hides closures
    if both is None or len(both["mask_functions"]) != 2:
        return None
    overlay, base = both["mask_functions"]
    if base is masking_utils.causal_mask_function:
        if (sliding := _captured_by(overlay, _SLIDING)) and sliding["sliding_window"] > 0:
            return sliding["sliding_window"] - 1, 0
        if (chunked := _captured_by(overlay, _CHUNKED)) and tokens <= chunked["chunk_size"]:
            return None, 0
    sliding = _captured_by(overlay, _SLIDING_BOTH_WAYS)
    if base is masking_utils.bidirectional_mask_function and sliding and sliding["sliding_window"] >= 0:
        return sliding["sliding_window"], sliding["sliding_window"]
    return None


def _refuse_own_attention(config: Any) -> None:
    """Some models accept any attn_implementation, then run attention of their own. Others, such as DPR, use BERT's."""
    modeling = sys.modules.get(type(config).__module__.replace(".configuration_", ".modeling_"))
    if modeling is None or not hasattr(modeling, "PreTrainedModel") or hasattr(modeling, "ALL_ATTENTION_FUNCTIONS"):
        return
    if any(
        re.search("Attention|Attn", name) and getattr(each, "__module__", "") == modeling.__name__
        for name, each in vars(modeling).items()
    ):
        raise NotImplementedError(
            f'{config.model_type} has attention of its own, and no attn_implementation="foothill"'
        )


def model_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Any = masking_utils.causal_mask_function,
    attention_mask: Tensor | None = None,
    *,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    allow_is_causal_skip: bool = True,
    allow_is_bidirectional_skip: bool = False,
    local_size: int | None = None,
    use_vmap: bool = False,
    config: Any = None,
    **_: Any,
) -> Tensor:
    """transformers' mask interface. It never answers None, which would leave the attention to guess."""
    if not torch.compiler.is_compiling():
        _refuse_own_attention(config)
    if attention_mask is not None and attention_mask.ndim != 2:
        if is_tracing(attention_mask) or not attention_mask.all():
            raise ValueError(f"attention_mask has shape {tuple(attention_mask.shape)}, expected 2 or 4 dims")
        attention_mask = None
    shape = (batch_size, 1, q_length, kv_length)

    def hidden_pattern() -> Tensor:
        visible: Tensor = masking_utils.sdpa_mask(
            *(batch_size, q_length, kv_length, q_offset, kv_offset, mask_function, attention_mask),
            allow_is_causal_skip=False,
            use_vmap=use_vmap,
            device=device,
        )
        return ~visible

    # A recorded graph may be run on other lengths and offsets, and must hold plain tensors.
    if is_jit_tracing() or torch.compiler.is_exporting() or (torch.is_tensor(q_offset) and is_tracing(q_offset)):
        return torch.zeros(shape, dtype=dtype, device=device).masked_fill(hidden_pattern(), torch.finfo(dtype).min)
    # Decoding from a static cache keeps its shapes from step to step, so that it compiles once.
    if q_length == 1 and not (allow_is_causal_skip or allow_is_bidirectional_skip):
        return ModelMask(hidden_pattern(), "pattern", EVERYTHING, shape, dtype)

    tokens = (int(q_offset) if torch.is_tensor(q_offset) else q_offset) + q_length
    filled = tokens - kv_offset  # the keys up to the last query
    window = _window_of(mask_function, tokens)
    # Permission to skip the mask is transformers' word that only the local window was added to its function.
    if window is None and torch.compiler.is_compiling() and max(tokens, kv_offset + kv_length) <= (local_size or 0):
        window = (None, 0) if allow_is_causal_skip else EVERYTHING if allow_is_bidirectional_skip else None
    if window == EVERYTHING:
        filled = kv_length if attention_mask is None else min(kv_length, attention_mask.shape[1] - kv_offset)
    elif window is None or not (filled == kv_length or (window[1] == 0 and q_length <= filled < kv_length)):
        hidden = hidden_pattern()
        if q_length <= filled < kv_length and not is_tracing(hidden) and hidden[..., filled:].all():
            hidden = hidden[..., :filled]
        return ModelMask(hidden, "pattern", EVERYTHING, shape, dtype)

    if attention_mask is not None:
        real = masking_utils.prepare_padding_mask(attention_mask, filled, kv_offset)
        real = real[:batch_size, None, None, kv_offset : kv_offset + filled].bool()
        if is_tracing(real) or not real.all():
            return ModelMask(~real.expand(batch_size, -1, -1, -1), "padding", window, shape, dtype)
    return ModelMask(torch.zeros(1, 1, 1, filled, dtype=torch.bool, device=device), "nothing", window, shape, dtype)
