"""Every text architecture in transformers, shrunk: it equals stock attention, or is refused with the cause.

A type that stock attention cannot run at this size is skipped. `--junitxml` records the outcome of each run.
"""

import inspect
import itertools
from unittest import mock

import pytest
import torch
import transformers
from reference import relative_error
from tiny_models import text_model_class, tiny_config, tiny_model

import foothill.transformers  # noqa: F401
from foothill import _attention_call

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TOKENS = 24
PADDING = {"plain": slice(0), "left": slice(5), "right": slice(-7, None)}
RUNS = list(itertools.product([None, "dynamic", "static"], PADDING))
# Any other refusal is a keyword or a kind of mask that nobody has looked at yet.
CAUSE = "attention of its own"
# Their weights choose the length of the speech, which takes minutes when they are random.
ENDLESS = {"vits"}


def outputs(model, cache, padding):
    """What the model gives for a batch of two, of which one is padded."""
    torch.manual_seed(1)
    tokens, real = torch.randint(4, 30, (2, TOKENS)), torch.ones(2, TOKENS, dtype=torch.long)
    real[1, PADDING[padding]] = 0
    inputs = {"input_ids": tokens} | ({} if padding == "plain" else {"attention_mask": real})
    if cache:
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True, "disable_compile": True}
        steps = model.generate(**inputs, **options, max_new_tokens=3, min_new_tokens=3, cache_implementation=cache)
        return torch.stack(steps.logits).nan_to_num(neginf=0)
    if "decoder_input_ids" in inspect.signature(model.forward).parameters:
        inputs |= {"decoder_input_ids": tokens.flip(0), "decoder_attention_mask": inputs.get("attention_mask")}
    states = model(**inputs)[0]
    # The padding in front of a decoder's first token sees no key, and so has no right answer.
    return states[real.bool()] if padding == "left" and states.shape[:2] == real.shape else states


def stock_model(model_type):
    for all_layers, equal_heads in itertools.product([False, True], repeat=2):
        try:
            config = tiny_config(model_type, all_layers=all_layers, equal_heads=equal_heads)
            model = tiny_model(config, "eager")
            assert outputs(model, None, "plain").isfinite().all()
            return config, model
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
    pytest.skip(f"stock attention does not run it: {reason[:200]}")


def softmax_of_visible_keys(scores, dim, dtype=None):
    return scores.softmax(dim, dtype) * (scores.amax(dim, keepdim=True) > -1e30)


def outcome(config, ours, eager, run):
    try:
        expected = outputs(eager, *run)
    except Exception:
        return "stock fails"
    try:
        with mock.patch.object(_attention_call, "forward", wraps=_attention_call.forward) as attend:
            result = outputs(ours, *run)
    except NotImplementedError as refusal:
        if CAUSE in str(refusal) and not eager._supports_sdpa:
            return "refused"
        raise
    error = relative_error(result, expected)
    # A padding token may see no key. Eager attention then gives the mean value, but SDPA and Foothill give 0.
    if not error <= 1e-4 and run[1] != "plain" and ours._supports_sdpa:
        error = relative_error(result, outputs(tiny_model(config, "sdpa"), *run))
    elif not error <= 1e-4 and run[1] != "plain":
        with mock.patch.object(torch.nn.functional, "softmax", softmax_of_visible_keys):
            error = relative_error(result, outputs(eager, *run))
    assert error <= 1e-4, run
    return "equal" if attend.called else "equal, without Foothill"


@pytest.mark.parametrize("model_type", sorted(set(transformers.CONFIG_MAPPING.keys()) - ENDLESS))
@torch.no_grad()
def test_equals_stock_attention_or_names_the_cause(model_type, record_property):
    if text_model_class(model_type) is None:
        pytest.skip("it reads no text")
    config, eager = stock_model(model_type)
    record_property("supports SDPA", eager._supports_sdpa)
    try:
        ours = tiny_model(config, "foothill")
    except KeyError as error:
        if error.args != ("foothill",) or eager._supports_sdpa:
            raise
        record_property("build", "refused: transformers has no attention class of that name")
        return
    for cache, padding in RUNS:
        if cache is None or eager.can_generate():
            record_property(f"{cache or 'forward'}, {padding}", outcome(config, ours, eager, (cache, padding)))
