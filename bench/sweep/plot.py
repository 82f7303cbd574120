"""Time against density, beside the peers: the README's picture."""

from functools import partial

import torch
from matplotlib.figure import Figure
from torch.nn.functional import scaled_dot_product_attention as sdpa

from bench import harness
from bench.suites import block_sparse as suite

DENSITIES = (1 / 32, 0.1, 0.25, 0.5, 0.75, 1)
LABELS = {
    "SDPA": "PyTorch SDPA (dense)",
    "Flex": "PyTorch FlexAttention, compiled",
    "gather": "PyTorch gather, matmul, softmax",
    "foothill": "Foothill",
    "peak": "The machine's peak",
}


def draw(path: str, rounds: int) -> None:
    q, k, v, out = (torch.randn(1, suite.HEADS, suite.TOKENS, 128, dtype=torch.bfloat16) for _ in range(4))
    blocks = suite.TOKENS // suite.BLOCK
    gather_form = suite.best_form if harness.has_own_instruction(q.dtype) else suite.in_float32
    kept: list[float] = []
    everything: dict[str, harness.Contender] = {}
    for density in DENSITIES:
        mask = suite.random_mask((1, suite.HEADS, blocks, blocks), density)
        contenders = {
            "peak": harness.at_peak(4 * 128 * suite.BLOCK**2 * int(mask.sum()), q.dtype),
            "foothill": harness.timed(suite.foothill(q, k, v, mask, out)),
            "gather": harness.timed(gather_form(partial(suite.gather_peer, mask=mask), (q, k, v))),
            "Flex": harness.timed(suite.best_form(partial(suite.flex_peer, mask=mask), (q, k, v))),
            "SDPA": harness.timed(suite.best_form(lambda *qkv: partial(sdpa, *qkv), (q, k, v))),
        }
        kept.append(100 * float(mask.float().mean()))
        everything |= {f"{name} {density}": contender for name, contender in contenders.items()}
    race = harness.Race(everything, rounds)  # one for all points, so that the machine's drift cannot bend the curves

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, label in LABELS.items():
        milliseconds = [race.seconds(f"{name} {density}") * 1e3 for density in DENSITIES]
        axes.plot(
            kept, milliseconds, "k:" if name == "peak" else "o-", label=label, lw=3 if name == "foothill" else 1.5
        )
    title = f"bf16, N={suite.HEADS}, S={suite.TOKENS}, D=128\n{harness.cpu_name()}, {harness.THREADS} threads"
    axes.set(xlabel="Blocks kept (%)", ylabel="Time (ms)", xlim=(0, 102), ylim=(0, None))
    axes.set_title(title, fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend(fontsize=9)
    figure.savefig(path, dpi=110)
