"""SmolLM2-135M in llama.cpp: its CANN backend on Foothill, beside its own CPU backend. `make llama` runs this."""

import argparse
import contextlib
import statistics
import time
from collections.abc import Callable

from bench.llama_driver import FORMATS, THREADS, Form, Model
from bench.tables import Speedup, Table

GENERATED = 32
FORMS = [Form(0, flash) for flash in (True, False)] + [Form(1, flash, graphs=True) for flash in (True, False)]
WITHOUT_GRAPHS = Form(1, flash_attention=True)
_PAUSE_SECONDS = 0.05  # idle threads stop spinning


def prompt_rate(model: Model, tokens: int) -> float:
    model.ask("forget")
    return tokens / model.ask("time", tokens, tokens)


def generation_rate(model: Model) -> float:
    """From where the model stands. The first tokens capture the graph, which then serves 256."""
    model.ask("time", 2, 1)
    rate = GENERATED / model.ask("time", GENERATED, 1)
    model.ask("back", GENERATED + 2)
    return rate


def race(models: dict[Form, Model], rate: Callable[[Model], float], rounds: int) -> dict[Form, list[float]]:
    rates: dict[Form, list[float]] = {form: [] for form in models}
    for _ in range(rounds):
        for form, model in models.items():
            time.sleep(_PAUSE_SECONDS)
            rates[form].append(rate(model))
    return rates


def add_row(table: Table, case: str, rates: dict[Form, list[float]]) -> None:
    """Each side is shown in its faster form."""
    medians = {form: statistics.median(each) for form, each in rates.items()}
    peer = max((form for form in rates if not form.devices), key=medians.__getitem__)
    ours = max((form for form in rates if form.graphs), key=medians.__getitem__)

    def speed(form: Form) -> str:
        return f"{medians[form]:.0f}" + "*" * (not form.flash_attention)

    def over_peer(form: Form) -> Speedup:
        return Speedup(statistics.median(a / b for a, b in zip(rates[form], rates[peer], strict=True)))

    plain = over_peer(WITHOUT_GRAPHS) if WITHOUT_GRAPHS in rates else ""
    table.add(case, speed(ours), speed(peer), over_peer(ours), plain)


def measure(table: Table, weights: str, models: dict[Form, Model], options: argparse.Namespace) -> None:
    # With flash attention a prompt is never captured, so it has no form without graphs.
    prompted = {form: model for form, model in models.items() if form != WITHOUT_GRAPHS}
    if "short" in options.lengths:
        race(models, lambda model: prompt_rate(model, 512), 1)  # touches every page
        add_row(
            table, f"{weights}, prompt of 512", race(prompted, lambda model: prompt_rate(model, 512), options.rounds)
        )
        race(models, lambda model: model.ask("forget"), 1)
        add_row(table, f"{weights}, generation", race(models, generation_rate, options.rounds))
    if "long" in options.lengths:
        race(prompted, lambda model: prompt_rate(model, 64), 1)
        rates = race(prompted, lambda model: prompt_rate(model, 4096), options.long_rounds)
        add_row(table, f"{weights}, prompt of 4,096", rates)
        add_row(table, f"{weights}, generation after 4,096", race(prompted, generation_rate, options.rounds))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.llama")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--lengths", nargs="+", choices=("short", "long"), default=("short", "long"))
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each form")
    parser.add_argument("--long-rounds", type=int, default=3, help="the same, for the prompt of 4,096")
    parser.add_argument("--only-flash", action="store_true", help="leave out the forms without flash attention")
    options = parser.parse_args()
    forms = [form for form in (*FORMS, WITHOUT_GRAPHS) if form.flash_attention or not options.only_flash]
    caption = f"Tokens a second on {THREADS} threads. A star marks a side that is faster without flash attention."
    table = Table(caption, "Case", "Foothill", "llama.cpp's CPU backend", "Ratio", "Without graphs")
    for weights in options.formats:
        with contextlib.ExitStack() as stack:
            measure(table, weights, {form: stack.enter_context(Model(weights, form)) for form in forms}, options)


if __name__ == "__main__":
    main()
