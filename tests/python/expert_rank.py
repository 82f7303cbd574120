"""One rank of a 2 x 2 expert layer, for test_experts.py: by foothill.Group and NumPy, or by torchrun and PyTorch."""

import itertools
import os
import sys

import numpy as np

import foothill

E, C, H, M = 4, 6, 32, 48


def check_layer(ep, tp, p, t, convert=np.asarray, back=np.asarray):
    """Against the unsharded layer in float64. Returns this rank's inputs."""
    random = np.random.default_rng(0)
    shapes = (2, E, C, H), (E, H, M), (E, M), (E, M, H), (E, H)
    tokens, up, up_bias, down, down_bias = ((random.normal(size=each) / 3).astype(np.float16) for each in shapes)
    mine, inner = slice(2 * p, 2 * p + 2), np.split(np.arange(M), 2)[t]
    gathered = np.concatenate(tokens, 1)[mine]
    own_up = convert(np.asfortranarray(up[mine][..., inner]))

    def assert_near(result, expected):
        assert result.shape == expected.shape
        assert np.linalg.norm(back(result) - expected) <= 6e-4 * np.linalg.norm(expected)

    for (axis, shard), activation in itertools.product([(2, "features"), (1, "tokens")], ["none", "relu"]):
        options = {"ep": ep, "tp": tp, "shard": shard}
        act = (lambda z: z) if activation == "none" else (lambda z: np.maximum(z, 0))
        x, bias = convert(np.split(tokens[p], 2, axis)[t]), convert(up_bias[mine][:, inner])
        y1, y2, y3 = foothill.all_to_all_all_gather_bmm(
            x, own_up, bias, activation=activation, return_intermediates=True, **options
        )
        before = (gathered.astype(float) @ up[mine] + up_bias[mine, None])[..., inner]
        np.testing.assert_array_equal(back(y2), gathered)
        assert_near(y3, before)
        assert_near(y1, act(before))

        bias = np.split(down_bias[mine], 2, 1)[t] if shard == "features" else down_bias[mine]
        out = foothill.bmm_reduce_scatter_all_to_all(y1, convert(down[mine][:, inner]), convert(bias), **options)
        hidden = act(tokens[p].astype(float) @ up + up_bias[:, None]).astype(np.float16).astype(float)
        assert_near(out, np.split(hidden @ down + down_bias[:, None], 2, axis)[t])
    return x, own_up


def with_numpy(p, t, ep_invitation, tp_invitation):
    ep, tp = foothill.Group(bytes.fromhex(ep_invitation), p, 2), foothill.Group(bytes.fromhex(tp_invitation), t, 2)
    check_layer(ep, tp, p, t)
    assert "torch" not in sys.modules


def with_torchrun(device, init_method):
    import torch
    import torch.distributed as dist

    import foothill.torch as torch_npu

    dist.init_process_group("gloo", init_method, rank=int(os.environ["RANK"]), world_size=4)
    p, t = divmod(dist.get_rank(), 2)
    ep, tp = (dist.new_subgroups_by_enumeration(ranks)[0] for ranks in ([[0, 2], [1, 3]], [[0, 1], [2, 3]]))
    inputs = check_layer(ep, tp, p, t, lambda x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy())
    x, weight = (each.contiguous() for each in inputs)

    def layer(x):
        y1, y2, y3 = torch_npu.npu_alltoall_allgather_bmm(
            x, weight, ep, 2, tp, 2, shard_type=1, act_type="ReLu", need_allgather_out=True
        )
        assert y3 is None
        out = torch_npu.npu_bmm_reducescatter_alltoall(y1, weight.mT.contiguous(), ep, 2, tp, 2, shard_type=1)
        return out, y2, foothill.bmm_reduce_scatter_all_to_all(y1, weight.mT.contiguous(), ep=ep, tp=tp, shard="tokens")

    eager = layer(x)
    assert torch.equal(eager[0], eager[2])
    torch.testing.assert_close(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), eager, rtol=0, atol=0)
    groups, ops = (ep.group_name, 2, tp.group_name, 2), torch.ops.foothill
    torch.library.opcheck(ops.npu_alltoall_allgather_bmm.default, (x, weight, *groups), {"shard_type": 1})
    torch.library.opcheck(ops.npu_bmm_reducescatter_alltoall.default, (eager[1], weight, *groups))
    dist.destroy_process_group()


if __name__ == "__main__":
    if "TORCHELASTIC_RUN_ID" in os.environ:
        with_torchrun(sys.argv[1], sys.argv[-1])
    else:
        with_numpy(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
