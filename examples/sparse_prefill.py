"""Perplexity and prefill time of a pretrained language model against the share of blocks kept, in bf16.

The model runs in transformers with attn_implementation="foothill". Times are of the whole prefill, and include
building each layer's mask. The model is downloaded on the first run.
"""

import argparse
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from example_support import check_new_plot, default_text, text_file
from matplotlib.figure import Figure
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

import foothill.transformers
from foothill import masks

BLOCK_SHAPE = (64, 64)
LOGIT_ROWS = 512  # at a time, as the logits of all tokens take gigabytes


@dataclass
class StrongestBlocks:
    """A mask builder: the first block, the last two, and then the strongest, up to `blocks` for each row."""

    blocks: int
    density: float = field(init=False)  # of the causal blocks

    def __call__(self, q: torch.Tensor, k: torch.Tensor) -> torch.Tensor:
        tokens = q.shape[2]
        near = masks.window(tokens, before=BLOCK_SHAPE[1], sink_blocks=1, block_shape=BLOCK_SHAPE)
        mask = masks.top_k(q, k, self.blocks, causal=True, keep=near, block_shape=BLOCK_SHAPE)
        self.density = masks.density(mask) / masks.density(masks.causal(tokens, block_shape=BLOCK_SHAPE))
        return mask


def blocks_for(density: float, rows: int) -> int:
    """The number for each row that comes nearest to this share of a causal triangle."""
    kept = np.arange(rows, 0, -1).cumsum()
    return int(abs(kept / kept[-1] - density).argmin()) + 1


def perplexity_and_seconds(model: Any, tokens: torch.Tensor) -> tuple[float, float]:
    start = time.perf_counter()
    states = model.base_model(tokens[None], use_cache=False).last_hidden_state[0, :-1]
    seconds = time.perf_counter() - start
    loss = sum(
        float(torch.nn.functional.cross_entropy(model.get_output_embeddings()(rows).float(), labels, reduction="sum"))
        for rows, labels in zip(states.split(LOGIT_ROWS), tokens[1:].split(LOGIT_ROWS), strict=True)
    )
    return math.exp(loss / len(states)), seconds


def plot(stock: tuple[float, float], rows: list[tuple[float, float, float]], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle(title)
    densities, *columns = zip(*sorted(rows), strict=True)
    for index, label in enumerate(("perplexity", "prefill seconds")):
        axes = figure.add_subplot(1, 2, index + 1)
        axes.plot(densities, columns[index], "o-", label="Foothill")
        axes.axhline(stock[index], color="gray", linestyle="--", label="SDPA, dense")
        axes.set(xlabel="share of causal blocks kept", ylabel=label, ylim=(0, 1.1 * max(stock[index], *columns[index])))
        axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="on the Hub, or a folder")
    parser.add_argument("--text", type=text_file, metavar="FILE", help="default: Python's language reference")
    parser.add_argument("--tokens", type=int, default=8192, help="at most this many (default: 8192)")
    parser.add_argument("--density", type=float, nargs="+", default=(1, 0.5, 0.25, 0.125), metavar="SHARE")
    parser.add_argument("--plot", type=Path, default=Path("sparse_prefill.png"), help="a new file for the plot")
    arguments = parser.parse_args()
    if arguments.tokens < 1 or not all(0 < density <= 1 for density in arguments.density):
        parser.error("--tokens must be positive, and each --density more than 0 and at most 1")
    check_new_plot(parser, arguments.plot)

    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.bfloat16, attn_implementation="sdpa")
    text = default_text() if arguments.text is None else arguments.text
    limit = min(arguments.tokens, model.config.max_position_embeddings)
    tokens = torch.tensor(
        AutoTokenizer.from_pretrained(arguments.model)(text, truncation=True, max_length=limit).input_ids
    )
    if len(tokens) <= BLOCK_SHAPE[0]:
        parser.error(f"there are {len(tokens)} tokens, expected more than one block of {BLOCK_SHAPE[0]}")

    rows = []
    with tqdm(total=1 + len(arguments.density), unit="prefill") as progress:
        model.base_model(tokens[None, : BLOCK_SHAPE[0]])  # brings the weights into memory
        stock = perplexity_and_seconds(model, tokens)
        progress.update()
        model.set_attn_implementation("foothill")
        for density in arguments.density:
            builder = StrongestBlocks(blocks_for(density, math.ceil(len(tokens) / BLOCK_SHAPE[0])))
            foothill.transformers.set_mask_builder(model, builder if density < 1 else None, block_shape=BLOCK_SHAPE)
            measured = perplexity_and_seconds(model, tokens)
            rows.append((builder.density if density < 1 else 1, *measured))
            progress.update()

    title = f"{arguments.model}, {len(tokens)} tokens, bf16"
    print(
        f"{title}\n\n{'':<22}{'perplexity':>11}{'prefill s':>11}\n{'SDPA, dense':<22}{stock[0]:>11.3f}{stock[1]:>11.2f}"
    )
    for density, perplexity, seconds in rows:
        print(f"{f'Foothill, {density:.0%} kept':<22}{perplexity:>11.3f}{seconds:>11.2f}")
    plot(stock, rows, title, arguments.plot)
    print(f"\nThe plot is in {arguments.plot}")


if __name__ == "__main__":
    main()
