"""usage: python -m bench.expert_processes ROUNDS peer|alone|slow

The first expert operator with a process for each rank. `slow` shapes the loopback, so it is for a network namespace of
its own. bench.suites.expert_layer starts this, and reads the figures that it prints as JSON.
"""

import ctypes
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch
import torch.distributed as dist

from bench import cann, experts, harness
from bench.experts import EP, TP, Shape

SHAPE = Shape()
RANKS = EP * TP
HCCL_BFP16 = 11
OWN_STEPS = ["foothill", "matmul", "exchange"]


def join(group: dist.ProcessGroup) -> ctypes.c_void_p:
    info = torch.zeros(4108, dtype=torch.uint8)
    address, comm = ctypes.c_void_p(info.data_ptr()), ctypes.c_void_p()
    if group.rank() == 0:
        cann.check(cann.library.HcclGetRootInfo(address))
    dist.broadcast(info, dist.get_global_rank(group, 0), group)
    cann.check(cann.library.HcclCommInitRootInfo(group.size(), address, group.rank(), ctypes.byref(comm)))
    return comm


def make_steps(rank: int) -> dict[str, Callable[[], object]]:
    ep_group, _ = dist.new_subgroups_by_enumeration([list(range(t, RANKS, TP)) for t in range(TP)])
    tp_group, _ = dist.new_subgroups(TP)
    cann.check(cann.library.aclrtSetDevice(0))
    ep_comm, tp_comm = join(ep_group), join(tp_group)

    torch.manual_seed(rank)
    x = torch.randn(SHAPE.routed(), dtype=torch.bfloat16)
    weight = torch.randn(SHAPE.weight(), dtype=torch.bfloat16) / SHAPE.hidden**0.5
    routed, shares, out = torch.empty_like(x), x.new_empty(TP, *x.shape), x.new_empty(SHAPE.product())
    peer_weight = weight if harness.has_own_instruction(x.dtype) else weight.float()
    gathered, peer_out = peer_weight.new_empty(SHAPE.gathered()), peer_weight.new_empty(SHAPE.product())

    def operator(left: torch.Tensor, comms: tuple[ctypes.c_void_p, ...], size: int) -> cann.Operator:
        groups = map(experts.comm_name, comms)
        return cann.Operator(experts.FIRST, left, weight, None, *groups, size, size, 1, experts.GELU, out, None, None)

    def peer() -> None:
        dist.all_to_all_single(routed, x, group=ep_group)
        dist.all_gather_single(shares.flatten(0, 1), routed, group=tp_group)
        in_order = shares.unflatten(1, (EP, -1)).permute(2, 1, 0, 3, 4)
        gathered.view(in_order.shape).copy_(in_order)
        torch.bmm(gathered, peer_weight, out=peer_out)
        torch.ops.aten.gelu_(peer_out, approximate="tanh")

    def exchange() -> None:
        source, middle, target = (ctypes.c_void_p(each.data_ptr()) for each in (x, routed, shares))
        part, whole = ctypes.c_uint64(x.numel() // EP), ctypes.c_uint64(x.numel())
        cann.check(cann.library.HcclAlltoAll(source, part, HCCL_BFP16, middle, part, HCCL_BFP16, ep_comm, None))
        cann.check(cann.library.HcclAllGather(middle, target, whole, HCCL_BFP16, tp_comm, None))
        experts.synchronize(0)

    fused = operator(x, (ep_comm, tp_comm), EP)
    fused()
    peer()
    harness.check_agreement("torch.distributed", peer_out, out)
    # The same operator with no peers.
    matmul = operator(gathered.to(x.dtype), (*experts.local_comms(0), *experts.local_comms(0)), 1)
    return {"foothill": fused, "peer": peer, "exchange": exchange, "matmul": matmul}


def serve(rank: int, store: str, commands: Connection) -> None:
    threads = max(1, harness.THREADS // RANKS)
    os.environ.update(FOOTHILL_THREADS=str(threads), FOOTHILL_EXTENSIONS="1", GLOO_SOCKET_IFNAME="lo")
    os.environ["HCCL_IF_IP"] = "127.0.0.1"
    torch.set_num_threads(threads)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    steps = make_steps(rank)
    while name := commands.recv():
        steps[name]()
        commands.send(None)
    dist.destroy_process_group()


class Ranks:
    def __init__(self, folder: str) -> None:
        self._pipes: list[Connection] = []
        for rank in range(RANKS):
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(
                target=serve, args=(rank, f"{folder}/store", theirs), daemon=True
            ).start()
            self._pipes.append(ours)
            theirs.close()

    def run(self, name: str) -> float:
        """Until the last rank is done."""
        start = time.perf_counter()
        for pipe in self._pipes:
            pipe.send(name)
        for pipe in self._pipes:
            pipe.recv()
        return time.perf_counter() - start

    def race(self, names: list[str], rounds: int) -> harness.Race:
        return harness.Race({name: functools.partial(self.run, name) for name in names}, rounds)

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.send("")
        for child in multiprocessing.active_children():
            child.join()


def race_peer(ranks: Ranks, rounds: int, peer: bool) -> dict[str, float]:
    race = ranks.race(OWN_STEPS + ["peer"] * peer, rounds)
    return {name: race.seconds(name) for name in OWN_STEPS} | ({"speedup": race.ratio("peer")} if peer else {})


def race_slow_link(ranks: Ranks, rounds: int) -> dict[str, float]:
    rate = 4e9
    for _ in range(3):
        shaping = f"tc qdisc replace dev lo root tbf rate {rate:.0f}bit burst 256k limit 64m"
        subprocess.run(shaping.split(), check=True)
        used, race = rate, ranks.race(OWN_STEPS, rounds if _ == 2 else 3)
        rate *= race.ratio("exchange", to="matmul")
    return {name: race.seconds(name) for name in OWN_STEPS} | {"rate": used}


def main(rounds: int, mode: str) -> None:
    if mode == "slow":
        if "UP" in subprocess.run(["ip", "link", "show", "lo"], capture_output=True, text=True, check=True).stdout:
            sys.exit("this would slow a loopback that is in use: run it under unshare -rn")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        ranks = Ranks(folder)
        figures = race_slow_link(ranks, rounds) if mode == "slow" else race_peer(ranks, rounds, mode == "peer")
        ranks.close()
    print(json.dumps(figures))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
