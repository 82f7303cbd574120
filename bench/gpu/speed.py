"""The GPU benchmark. Each part appends its rows to a file as it goes, so one that is cut short loses little."""

import argparse
import functools
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa

from bench import cann, experts, harness
from bench.slicing import slice_arguments
from bench.suites import block_sparse

Row = tuple[str, str, str]  # the case, what was measured, and the target


@dataclass(frozen=True)
class Sizes:
    tokens: int = 16384
    heads: int = 16
    slice_rows: int = 1 << 17
    expert_tokens: int = 1024
    hidden: int = 4096
    decoded_sequences: int = 64
    repeats: int = 10
    rounds: int = 7


# For the CPU backend, where only the benchmark's own code is tried.
REHEARSAL = Sizes(
    tokens=512, heads=2, slice_rows=64, expert_tokens=8, hidden=64, decoded_sequences=2, repeats=1, rounds=1
)


def wait() -> None:
    cann.check(cann.library.aclrtSynchronizeStream(cann.stream()))
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def queued(launch: Callable[[], object], sizes: Sizes, finish: Callable[[], None] = wait) -> harness.Contender:
    """Launches back to back and waits once, by the host's clock, so that both sides pay for their own launches."""

    def contender() -> float:
        wait()
        start = time.perf_counter()
        for _ in range(sizes.repeats):
            launch()
        finish()
        return (time.perf_counter() - start) / sizes.repeats

    return contender


def ours(operator: cann.Operator, sizes: Sizes) -> harness.Contender:
    """Has also run once, after PyTorch's work on its inputs."""
    contender = queued(lambda: operator.launch(cann.stream()), sizes)
    contender()
    return contender


def sdpa_peers(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> dict[str, block_sparse.Peer]:
    def on(backend: SDPBackend) -> block_sparse.Peer:
        def peer() -> torch.Tensor:
            with sdpa_kernel(backend):
                return sdpa(q, k, v)

        return peer

    cudnn = {"cuDNN": on(SDPBackend.CUDNN_ATTENTION)} if q.is_cuda else {}
    return cudnn | {"flash": on(SDPBackend.FLASH_ATTENTION)}


def attention_inputs(sizes: Sizes, size: int = 128) -> list[torch.Tensor]:
    return [torch.randn(1, sizes.heads, sizes.tokens, size, dtype=torch.bfloat16) for _ in range(4)]


def mask_of(sizes: Sizes, density: float, block: int = block_sparse.BLOCK) -> torch.Tensor:
    blocks = sizes.tokens // block
    return block_sparse.random_mask((1, sizes.heads, blocks, blocks), density)


def teraflops(mask: torch.Tensor, q: torch.Tensor, seconds: float) -> float:
    return 4 * q.numel() * q.shape[2] * int(mask.sum()) / mask.numel() / seconds / 1e12


def attention_row(case: str, result: str, target: str) -> Row:
    """The targets are those of the Hopper kernel."""
    kernel = cann.kernel_name(torch.bfloat16)
    return f"{case}, {kernel}", result, target if kernel == "cuda_wgmma" else ""


def dense(sizes: Sizes) -> Iterator[Row]:
    for size, target in (128, "650 TFLOP/s, and no less than cuDNN"), (64, ""):
        q, k, v, out = attention_inputs(sizes, size)
        mask = mask_of(sizes, 1)
        contenders = {"foothill": ours(block_sparse.foothill(q, k, v, mask, out), sizes)}
        for name, peer in sdpa_peers(q, k, v).items():
            harness.check_agreement(name, peer(), out)
            contenders[name] = queued(peer, sizes)
        race = harness.Race(contenders, sizes.rounds)
        rates = ", ".join(f"{name} {teraflops(mask, q, race.seconds(name)):.0f}" for name in contenders)
        yield attention_row(f"dense attention, bf16, D={size}, S={sizes.tokens}", f"TFLOP/s: {rates}", target)


def sparse(sizes: Sizes) -> Iterator[Row]:
    q, k, v, out = attention_inputs(sizes)
    full = mask_of(sizes, 1)
    whole = ours(block_sparse.foothill(q, k, v, full, torch.empty_like(out)), sizes)
    for density, block, target in (0.1, 128, "92%, 1.4x"), (0.1, 64, "400 TFLOP/s"), (0.25, 128, ""):
        mask = mask_of(sizes, density, block)
        operator = block_sparse.foothill(q, k, v, mask, out, block_shape=(block, block))
        contenders = {"foothill": ours(operator, sizes), "dense": whole}
        flex = block_sparse.flex_peer(q, k, v, mask)
        harness.check_agreement("FlexAttention", flex(), out)
        race = harness.Race(contenders | {"flex": queued(flex, sizes)}, sizes.rounds)
        kept = int(mask.sum()) / mask.numel()
        result = (
            f"{teraflops(mask, q, race.seconds('foothill')):.0f} TFLOP/s, {race.ratio('dense') * kept:.0%} of our "
            f"dense rate, {race.speedup('flex')} FlexAttention"
        )
        yield attention_row(f"attention, bf16, D=128, {kept:.0%} of {block}x{block} blocks", result, target)


def slices(sizes: Sizes) -> Iterator[Row]:
    x = torch.randn(sizes.slice_rows, 4096, dtype=torch.bfloat16)
    for name, first, target in ("long rows", 64, "90%"), ("long rows, unaligned start", 1, ""):
        index = slice(None), slice(first, first + 3968)
        expected = x[index].contiguous()
        out, spare = torch.full_like(expected, torch.nan), torch.empty_like(expected)
        contender = ours(cann.Operator("aclnnStridedSlice", x, *slice_arguments(index), out), sizes)
        if not torch.equal(out, expected):
            raise RuntimeError(f"the slice with {name} differs from PyTorch's")
        copy = queued(functools.partial(spare.copy_, expected), sizes)
        race = harness.Race({"foothill": contender, "copy": copy}, sizes.rounds)
        rate = 2 * out.nbytes / race.seconds("foothill") / 1e9
        yield f"slice, {name}", f"{rate:.0f} GB/s, {race.ratio('copy'):.0%} of a device copy", target


def expert_layer(sizes: Sizes) -> Iterator[Row]:
    ep, tp, local = 4, 2, 4
    ranks, tokens, hidden = range(ep * tp), sizes.expert_tokens, sizes.hidden
    ep_comms = [experts.local_comms(*ranks[t::tp]) for t in range(tp)]
    tp_comms = [experts.local_comms(*ranks[p * tp : (p + 1) * tp]) for p in range(ep)]
    groups = [
        [experts.comm_name(ep_comms[r % tp][r // tp]), experts.comm_name(tp_comms[r // tp][r % tp])] for r in ranks
    ]
    weight = torch.randn(len(ranks), local, hidden, hidden, dtype=torch.bfloat16) / hidden**0.5
    out, products = (torch.empty(len(ranks), local, ep * tokens, hidden, dtype=torch.bfloat16) for _ in range(2))

    def finish() -> None:
        for rank in ranks:
            experts.synchronize(rank)

    for shard_type, name in enumerate(("features", "tokens")):
        shard = (tokens // tp, hidden) if shard_type == 1 else (tokens, hidden // tp)
        x = torch.randn(ep, tp, ep, local, *shard, dtype=torch.bfloat16)  # source p and t, target p, expert
        order = (2, 3, 0, 1, 4, 5) if shard_type == 1 else (2, 3, 0, 4, 1, 5)
        gathered = x.permute(order).reshape(ep, local, ep * tokens, hidden).repeat_interleave(tp, 0)
        launches = [
            experts.Launch(
                r, experts.FIRST, x[r // tp, r % tp].flatten(0, 1), weight[r], None, *groups[r], ep, tp, shard_type, 0,
                out[r], None, None,
            )
            for r in ranks
        ]  # fmt: skip
        contender = queued(functools.partial(launch_all, launches), sizes, finish)
        contender()
        bmm = functools.partial(torch.bmm, gathered.flatten(0, 1), weight.flatten(0, 1), out=products.flatten(0, 1))
        harness.check_agreement("bmm", bmm(), out.flatten(0, 1))
        race = harness.Race({"foothill": contender, "bmm": queued(bmm, sizes)}, sizes.rounds)
        rate = 2 * out.numel() * hidden / race.seconds("foothill") / 1e12
        yield (
            f"expert operator, 8 ranks, {name} sharded",
            f"{rate:.0f} TFLOP/s, {race.ratio('bmm'):.0%} of cuBLAS",
            "85%",
        )


def launch_all(launches: list[experts.Launch]) -> None:
    for launch in launches:
        launch()


PARTS = {part.__name__: part for part in (dense, sparse, slices, expert_layer)}


def main(module: str, parts: Mapping[str, Callable[[Sizes], Iterator[Row]]]) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {module}")
    parser.add_argument("part", choices=parts)
    parser.add_argument("rows", type=Path, help="gets a line of JSON for each row")
    parser.add_argument("--rehearse", action="store_true", help="tiny shapes on the CPU backend")
    arguments = parser.parse_args()
    os.environ["FOOTHILL_BACKEND"] = "cpu" if arguments.rehearse else "cuda"
    os.environ["FOOTHILL_EXTENSIONS"] = "1"  # for blocks of 64 keys
    torch.set_default_device("cpu" if arguments.rehearse else "cuda")
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    for row in parts[arguments.part](REHEARSAL if arguments.rehearse else Sizes()):
        with arguments.rows.open("a") as rows:
            print(json.dumps(row), file=rows)


if __name__ == "__main__":
    main("bench.gpu.speed", PARTS)
