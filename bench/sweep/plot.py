"""Time against density, beside the peers: the README's picture."""

import torch
from matplotlib.figure import Figure

from bench import harness
from bench.suites import block_sparse as suite

DENSITIES = (1 / 32, 0.1, 0.25, 0.5, 1)
LABELS = {
    "SDPA": "PyTorch SDPA (dense)",
    "OpenVINO": "OpenVINO (dense)",
    "FlexAttention": "PyTorch FlexAttention, compiled",
    "Gather and matmul": "PyTorch gather, matmul, softmax",
    "foothill": "Foothill",
    "peak": "The machine's peak",
}


def draw(path: str, rounds: int) -> None:
    q, k, v, out = (torch.randn(1, suite.HEADS, suite.TOKENS, 128, dtype=torch.bfloat16) for _ in range(4))
    blocks = suite.TOKENS // suite.BLOCK
    kept: list[float] = []
    everything: dict[str, harness.Contender] = {}
    for density in DENSITIES:
        mask = suite.random_mask((1, suite.HEADS, blocks, blocks), density)
        ours = suite.foothill(q, k, v, mask, out)
        ours()
        limit = harness.at_peak(4 * 128 * suite.BLOCK**2 * int(mask.sum()), q.dtype)
        contenders = {"peak": limit, "foothill": harness.timed(ours)} | suite.checked_contenders((q, k, v), mask, out)
        kept.append(100 * float(mask.float().mean()))
        everything |= {f"{name} {density}": contender for name, contender in contenders.items()}
    race = harness.Race(everything, rounds)  # one for all points, so that the machine's drift cannot bend the curves

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, label in LABELS.items():
        timed = {share: key for share, each in zip(kept, DENSITIES, strict=True) if (key := f"{name} {each}") in race}
        milliseconds = [race.seconds(key) * 1e3 for key in timed.values()]
        if len(timed) == 1:  # a dense peer takes as long whatever is kept
            axes.plot((0, 100), milliseconds * 2, "--", label=label)
        elif timed:
            style, width = "k:" if name == "peak" else "o-", 3 if name == "foothill" else 1.5
            axes.plot(list(timed), milliseconds, style, label=label, lw=width)
    title = f"bf16, N={suite.HEADS}, S={suite.TOKENS}, D=128\n{harness.cpu_name()}, {harness.THREADS} threads"
    axes.set(xlabel="Blocks kept (%)", ylabel="Time (ms)", xlim=(0, 102), ylim=(0, None))
    axes.set_title(title, fontsize=10)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, fontsize=8)
    figure.savefig(path, dpi=110)
