"""Fine-tunes a pretrained GPT-2 three times, with its own dropout: with SDPA, with Foothill, and with blocks dropped.

Each run starts from the same weights and sees the same batches. Their dropout differs, so the curves of SDPA and dense
Foothill agree only within its noise. The model is downloaded on the first run.
"""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from example_support import check_new_plot, default_text, text_file
from matplotlib.figure import Figure
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

import foothill.transformers
from foothill import masks

BLOCK = 32


class Run(NamedTuple):
    losses: list[float]  # of each step
    held_out: tuple[float, float]  # the loss on unseen text, with no dropout, before and after
    seconds: float  # of the median step


def strongest_blocks(q: torch.Tensor, k: torch.Tensor, blocks: int) -> torch.Tensor:
    """The first block, the last two, and then the strongest. Later queries of a block help to choose its keys."""
    near = masks.window(q.shape[2], before=BLOCK, sink_blocks=1, block_shape=(BLOCK, BLOCK))
    return masks.top_k(q, k, blocks, causal=True, keep=near, block_shape=(BLOCK, BLOCK))


def loss_of(model: Any, tokens: torch.Tensor) -> Any:
    logits = model(tokens[None], use_cache=False).logits[0]
    return torch.nn.functional.cross_entropy(logits[:-1], tokens[1:])


def fine_tune(model: Any, batches: list[torch.Tensor], held_out: torch.Tensor, rate: float, progress: Any) -> Run:
    torch.manual_seed(0)
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, fused=True)
    with torch.no_grad():
        before = loss_of(model.eval(), held_out).item()
    losses, seconds = [], []
    for tokens in batches:
        start = time.perf_counter()
        loss = loss_of(model.train(), tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
        progress.set_postfix(loss=f"{losses[-1]:.3f}", refresh=False)
        progress.update()
    with torch.no_grad():
        return Run(losses, (before, loss_of(model.eval(), held_out).item()), statistics.median(seconds))


def plot(runs: dict[str, Run], title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="step", ylabel="training loss")
    axes.locator_params("x", integer=True)
    for (name, run), style in zip(runs.items(), ("k--", "o-", "s-"), strict=True):
        axes.plot(range(1, len(run.losses) + 1), run.losses, style, label=name, markersize=3)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="on the Hub, or a folder")
    parser.add_argument("--text", type=text_file, metavar="FILE", help="default: Python's language reference")
    parser.add_argument("--tokens", type=int, default=512, help="in each step (default: 512)")
    parser.add_argument("--steps", type=int, default=24, help="of each run (default: 24)")
    parser.add_argument("--blocks", type=int, default=4, help=f"of {BLOCK} keys, that a sparse row keeps (default: 4)")
    parser.add_argument("--learning-rate", type=float, default=1e-4, help="default: 1e-4")
    parser.add_argument("--plot", type=Path, default=Path("fine_tune.png"), help="a new file for the plot")
    arguments = parser.parse_args()
    length, blocks = arguments.tokens, arguments.blocks
    if arguments.steps < 1 or not arguments.learning_rate > 0:
        parser.error("--steps and --learning-rate must be positive")
    if blocks < 3 or length <= blocks * BLOCK:
        parser.error(f"--blocks must be at least 3, and --tokens more than {BLOCK} times that, or no block is dropped")
    check_new_plot(parser, arguments.plot)

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    text = default_text() if arguments.text is None else arguments.text
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    if length > min(tokenizer.model_max_length, len(tokens) // 2):
        parser.error(
            f"--tokens is at most the model's {tokenizer.model_max_length}, and half of the text's {len(tokens)}"
        )
    held_out, training = tokens[-length:], tokens[:-length]
    starts = torch.randint(len(training) - length + 1, (arguments.steps,), generator=torch.Generator().manual_seed(0))
    batches = [training[start : start + length] for start in starts]

    rows = -(-length // BLOCK)
    kept = sum(min(row + 1, blocks) for row in range(rows)) / (rows * (rows + 1) / 2)
    sparse = f"Foothill, {kept:.0%} kept"
    runs = {}
    with tqdm(total=3 * len(batches), unit="step") as progress:
        for name, implementation in ("SDPA, dense", "sdpa"), ("Foothill, dense", "foothill"), (sparse, "foothill"):
            progress.set_description(name)
            model = AutoModelForCausalLM.from_pretrained(arguments.model, attn_implementation=implementation)
            if name == sparse:
                builder = partial(strongest_blocks, blocks=blocks)
                foothill.transformers.set_mask_builder(model, builder, block_shape=(BLOCK, BLOCK))
            runs[name] = fine_tune(model, batches, held_out, arguments.learning_rate, progress)

    title = f"{arguments.model}, {len(batches)} steps of {length} tokens"
    print(f"{title}\n\n{'':<22}{'held-out loss before':>21}{'after':>8}{'s per step':>12}")
    for name, run in runs.items():
        print(f"{name:<22}{run.held_out[0]:>21.4f}{run.held_out[1]:>8.4f}{run.seconds:>12.2f}")
    plot(runs, title, arguments.plot)
    print(f"\nThe plot is in {arguments.plot}")


if __name__ == "__main__":
    main()
