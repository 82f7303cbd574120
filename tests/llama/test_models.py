"""SmolLM2-135M on llama.cpp's CANN backend, against its CPU backend."""

import functools
import itertools
import json

import pytest

from bench.llama_driver import FORMATS, Form, Model

pytestmark = pytest.mark.llama

FORMS = [Form(*each) for each in itertools.product((1, 2), (True, False), (True, False))]


def perplexities(weights, form, **settings):
    """Of a prompt, and then of tokens that come one at a time. Those replay a graph, and outgrow it at position 512."""
    with Model(weights, form, **settings) as model:
        return model.ask("score", 448, 448), model.ask("score", 128, 1)


@functools.cache
def on_the_cpu(weights):
    return perplexities(weights, Form(0, flash_attention=False))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("weights", FORMATS)
def test_perplexity_is_that_of_the_cpu_backend(weights, form):
    found, expected = perplexities(weights, form), on_the_cpu(weights)
    print(weights, form, *(f"{a:.3f} ({a / b - 1:+.2%})" for a, b in zip(found, expected, strict=True)))
    assert max(expected) < 40  # the model reads the text
    assert found == pytest.approx(expected, rel=0.01)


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
