"""One mixture-of-experts layer on several processes, checked against the same layer unsharded.

    torchrun --standalone --nproc-per-node 4 examples/expert_layer.py

The ranks form a grid of ep by tp, with tp = 2. Each holds some experts' weights, cut along M.
"""

import argparse
import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

import foothill.torch as torch_npu

TP, EXPERTS_PER_RANK, TOKENS, HIDDEN, INNER = 2, 2, 64, 256, 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--init-method", default="env://", help="how torch.distributed's ranks meet")
    arguments = parser.parse_args()
    if os.environ.get("WORLD_SIZE") not in ("4", "8", "16", "32", "64"):
        parser.error("start this with torchrun, on 4, 8, 16, 32 or 64 processes")
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", arguments.init_method, rank=rank, world_size=ranks)
    ep_size = ranks // TP
    mesh = init_device_mesh("cpu", (ep_size, TP))
    ep, tp = mesh.get_group(0), mesh.get_group(1)

    # Every rank makes the whole layer from one seed, so that it can check its own part.
    torch.manual_seed(0)
    experts = ep_size * EXPERTS_PER_RANK
    tokens = torch.randn(ep_size, experts, TOKENS, HIDDEN).bfloat16()[ep.rank()]
    up = (torch.randn(experts, HIDDEN, INNER) / HIDDEN**0.5).bfloat16()
    down = (torch.randn(experts, INNER, HIDDEN) / INNER**0.5).bfloat16()

    x = tokens.chunk(TP, 2)[tp.rank()].contiguous()
    own_up = up.chunk(ep_size)[ep.rank()].chunk(TP, 2)[tp.rank()].contiguous()
    own_down = down.chunk(ep_size)[ep.rank()].chunk(TP, 1)[tp.rank()].contiguous()
    inner, _, _ = torch_npu.npu_alltoall_allgather_bmm(x, own_up, ep, ep_size, tp, TP, act_type="gelu")
    out = torch_npu.npu_bmm_reducescatter_alltoall(inner, own_down, ep, ep_size, tp, TP)

    whole = torch.nn.functional.gelu(tokens.double() @ up.double(), approximate="tanh") @ down.double()
    expected = whole.chunk(TP, 2)[tp.rank()]
    error = (out - expected).norm() / expected.norm()
    dist.all_reduce(error, dist.ReduceOp.MAX)
    if rank == 0:
        print(f"ep={ep_size}, tp={TP}, {experts} experts: the largest relative error on any rank is {error:.1e}")
    dist.destroy_process_group()
    sys.exit(0 if error < 6e-3 else "That is more than bf16's rounding explains.")


if __name__ == "__main__":
    main()
