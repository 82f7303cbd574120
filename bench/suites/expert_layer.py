"""The fused expert operators on 2 x 2 ranks: as threads here, and as processes in bench.expert_processes."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch

from bench import experts, harness
from bench.experts import EP, TP, Shape
from bench.tables import Speedup, Table

RANKS = range(EP * TP)
PEER = "`bmm`, with no exchange"
TIME_COLUMNS = {"foothill": "ms", "matmul": "Matmul alone, ms", "exchange": "Exchange alone, ms"}


@dataclass(frozen=True)
class Case:
    name: str
    shape: Shape
    second: bool = False
    transposed: bool = False


CASES = (
    Case("C=256", Shape()),
    Case("C=256, H sharded", Shape(shard_type=0)),
    Case("C=256, transposed weight", Shape(), transposed=True),
    Case("C=256, second operator", Shape(), second=True),
)


def gather(x: torch.Tensor, shape: Shape) -> torch.Tensor:
    """From every rank's x to every rank's y2, both stacked by rank."""
    by_rank = x.view(EP, TP, EP, -1, *x.shape[2:])  # source p, source t, target p, expert, token, feature
    order = (2, 3, 0, 1, 4, 5) if shape.shard_type == 1 else (2, 3, 0, 4, 1, 5)
    return by_rank.permute(order).reshape(EP, *shape.gathered()).repeat_interleave(TP, 0)


def bmm_peer(left: torch.Tensor, right: torch.Tensor, activate: bool) -> Callable[[], torch.Tensor]:
    """All ranks' products in one call."""
    left, right = left.flatten(0, 1), right.flatten(0, 1)
    out = left.new_empty(*left.shape[:2], right.shape[2])

    def peer() -> torch.Tensor:
        torch.bmm(left, right, out=out)
        if activate:
            torch.ops.aten.gelu_(out, approximate="tanh")
        return out

    return peer


@functools.cache
def group_names() -> list[tuple[bytes, bytes]]:
    ep_comms = [experts.local_comms(*RANKS[t::TP]) for t in range(TP)]
    tp_comms = [experts.local_comms(*RANKS[p * TP : (p + 1) * TP]) for p in range(EP)]
    return [(experts.comm_name(ep_comms[r % TP][0]), experts.comm_name(tp_comms[r // TP][0])) for r in RANKS]


class ThreadRanks:
    """Calling it runs the case on every rank and waits."""

    def __init__(self, case: Case, dtype: torch.dtype) -> None:
        self._case, shape = case, case.shape
        shapes = (shape.product(), shape.routed()) if case.second else (shape.routed(), shape.product())
        self._x, self._out = (torch.randn(len(RANKS), *each, dtype=dtype) for each in shapes)
        local_experts, depth, columns = shape.weight()
        if case.second:
            depth, columns = columns, depth
        self.weights = torch.empty(len(RANKS), local_experts, depth * columns, dtype=dtype)
        self.weights.copy_(torch.randn(len(RANKS), local_experts, 1))
        self.weights.mul_(torch.randn(depth * columns).to(dtype) / depth**0.5)
        stored = self.weights.unflatten(2, (columns, depth) if case.transposed else (depth, columns))
        self._matrices = stored.mT if case.transposed else stored

        self._launches = []
        for rank, groups in enumerate(group_names()):
            inputs = (self._x[rank], self._matrices[rank], None, *groups, EP, TP, shape.shard_type)
            rest = (self._out[rank],) if case.second else (experts.GELU, self._out[rank], None, None)
            name = experts.SECOND if case.second else experts.FIRST
            self._launches.append(experts.Launch(rank, name, *inputs, *rest))

    def __call__(self) -> None:
        for launch in self._launches:
            launch()
        for rank in reversed(RANKS):  # which leaves device 0 current
            experts.synchronize(rank)

    def checked_peers(self) -> dict[str, Callable[[], torch.Tensor]]:
        """Gathering and upcasting are not timed."""
        self()
        shape, second, dtype = self._case.shape, self._case.second, self._x.dtype
        left = self._x if second else gather(self._x, shape)
        peers = {"bmm fp32": bmm_peer(left.float(), self._matrices.float(), activate=not second)}
        if harness.has_own_instruction(dtype):
            peers["bmm"] = bmm_peer(left, self._matrices, activate=not second)
        for name, peer in peers.items():
            if second:
                sums = peer().view(EP, TP, *shape.gathered()).sum(1)
                harness.check_agreement(name, sums, gather(self._out, shape)[::TP])
            else:
                harness.check_agreement(name, peer(), self._out.flatten(0, 1))
        return peers


def run_threads(options: harness.Options) -> Table:
    caption = "The expert layer with ranks as threads: ep=2, tp=2, E=8, H=M=2048, and GELU in the first operator."
    table = Table(caption, "Case", "ms", "Of the peak", "Of the bare tile", PEER)
    for dtype in torch.bfloat16, torch.float16:
        for case in CASES:
            name = f"threads, {harness.DTYPE_NAMES[dtype]}, {case.name}"
            if options.case not in name + ";":
                continue
            ours = ThreadRanks(case, dtype)
            peers = {PEER: harness.timed(harness.fastest(ours.checked_peers().values()))} if options.peers else {}
            flops = case.shape.flops()
            limits = {"peak": harness.at_peak(flops, dtype), "tile": harness.at_tile_rate(flops, dtype)}
            race = harness.Race(limits | {"foothill": harness.timed(ours)} | peers, options.rounds)
            table.add(name, race.milliseconds(), *(f"{race.ratio(each):.0%}" for each in limits), race.speedup(PEER))
    return table


def race_processes(rounds: int, mode: str, *launcher: str) -> tuple[list[str], dict[str, float]]:
    """The cells of TIME_COLUMNS, and all figures."""
    command = [*launcher, sys.executable, "-m", "bench.expert_processes", str(rounds), mode]
    figures = json.loads(subprocess.check_output(command).splitlines()[-1])
    return [f"{figures[name] * 1e3:.1f}" for name in TIME_COLUMNS], figures


def run_processes(options: harness.Options) -> Table:
    caption = "The first operator with ranks as 4 processes. The peer is Gloo's collectives, `bmm` and GELU."
    table = Table(caption, "Case", *TIME_COLUMNS.values(), "`torch.distributed`")
    if options.case in "processes":
        times, figures = race_processes(options.rounds, "peer" if options.peers else "alone")
        table.add("processes, bf16", *times, Speedup(figures["speedup"]) if options.peers else "")
    return table


def run_slow_link(options: harness.Options) -> Table:
    caption = "The same processes on one shared link, slowed until the exchange takes about as long as the matmul."
    table = Table(caption, "Link, Gbit/s", *TIME_COLUMNS.values(), "Exchange hidden")
    if options.case not in "slow link":
        return table
    # The link is the loopback of a new network namespace.
    if subprocess.run("unshare -rn tc qdisc add dev lo root tbf rate 1gbit burst 1m limit 1m", shell=True).returncode:
        print("\nThe slow link is skipped: it needs unshare, tc and the right to make network namespaces.")
        return table
    times, figures = race_processes(options.rounds, "slow", "unshare", "-rn")
    hidden = (figures["matmul"] + figures["exchange"] - figures["foothill"]) / figures["exchange"]
    table.add(f"{figures['rate'] / 1e9:.1f}", *times, f"{hidden:.0%}")
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_threads(options), run_processes(options), run_slow_link(options)]
