"""SmolLM2-135M on llama.cpp's CANN backend, against its CPU backend."""

import functools
import itertools
import json
import statistics

import pytest

from bench.llama_driver import FORMATS, Form, Model

pytestmark = pytest.mark.llama

PROMPT, SINGLY = 448, 128
FORMS = [Form(*each) for each in itertools.product((1, 2), (True, False), (True, False))]


def perplexities(weights, form, **settings):
    """Of a prompt, and then of tokens that come one at a time. Those replay a graph, and outgrow it at position 512."""
    with Model(weights, form, **settings) as model:
        return model.ask("score", PROMPT, PROMPT), model.ask("score", SINGLY, 1)


def overall(prompt, singly):
    return statistics.geometric_mean([prompt] * PROMPT + [singly] * SINGLY)


@functools.cache
def on_the_cpu(weights):
    return perplexities(weights, Form(0, flash_attention=False))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("weights", FORMATS)
def test_perplexity_is_that_of_the_cpu_backend(weights, form):
    found, peer = perplexities(weights, form), on_the_cpu(weights)
    # Beside quantised weights the CPU backend rounds activations to 8 bits, which moves a short passage by over 1%.
    # So each part is held to the same weights as floats.
    exact = on_the_cpu(weights if weights == "F16" else f"{weights}-as-F32")
    parts = ", ".join(f"{ours / theirs - 1:+.2%}" for ours, theirs in zip(found, exact, strict=True))
    print(f"{weights}, {form}: {overall(*found):.3f} ({overall(*found) / overall(*peer) - 1:+.2%}; parts {parts})")
    assert overall(*peer) < 20  # the model reads the text
    assert overall(*found) == pytest.approx(overall(*peer), rel=0.01)
    assert found == pytest.approx(exact, rel=0.002)


@pytest.mark.parametrize("form", [Form(1, False, False), Form(2, True, True)], ids=str)
def test_the_form_is_what_runs(tmp_path, form):
    with Model("Q4_0", form, FOOTHILL_TRACE=str(tmp_path / "trace.json")) as model:
        model.ask("time", 2, 1)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [each["name"] for each in events]
    products = [each for each in events if each["name"] == "aclnnWeightQuantBatchMatmulV2"]
    assert len(products) >= 2 * 30 * 7  # tokens, layers, weights
    assert len({each["pid"] for each in products}) == form.devices
    assert ("aclnnFusedInferAttentionScoreV2" in names) == form.flash_attention
    assert ("aclmdlRIExecuteAsync" in names) == form.graphs
