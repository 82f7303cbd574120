"""Attention written plainly in float64, and the comparisons that the Python tests share."""

import os
import subprocess
import sys
import tempfile

import torch

TOLERANCE = {torch.bfloat16: 4e-3, torch.float16: 6e-4, torch.float32: 5e-6}


def normal(*shape, dtype=torch.float16):
    return torch.randn(shape).to(dtype)


def tokens_of(block_mask, block_shape, queries, keys):
    """A block mask, with one entry for each query and key."""
    rows, columns = torch.arange(queries) // block_shape[0], torch.arange(keys) // block_shape[1]
    return torch.as_tensor(block_mask).bool()[..., rows, :][..., columns]


def band(queries, keys, before=2**40, after=0):
    distance = torch.arange(keys) - (torch.arange(queries)[:, None] + keys - queries)
    return (distance >= -before) & (distance <= after)


def attention(q, k, v, visible=None, scale=None, bias=0, softcap=None, sinks=None, factors=1):
    """The output and the LSE for [..., heads, tokens, features]. `factors` multiply the weights, as dropout does."""
    q, k, v = (torch.as_tensor(x).double() for x in (q, k, v))
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    scores = (softcap * (scores / softcap).tanh() if softcap else scores) + bias
    visible = torch.ones(scores.shape, dtype=torch.bool) if visible is None else visible.expand(scores.shape)
    blind = ~visible.any(-1, keepdim=True)
    scores = scores.masked_fill(~visible & ~blind, -torch.inf)
    weights, lse = scores.softmax(-1).masked_fill(blind, 0), scores.logsumexp(-1).masked_fill(blind[..., 0], -torch.inf)
    if sinks is not None:
        total = (lse.exp() + sinks.double().exp()[:, None]).log()
        weights, lse = weights * (lse - total).exp()[..., None], total
    return (weights * factors) @ v, lse


def relative_error(result, expected):
    result = torch.as_tensor(result).detach().cpu()
    assert result.shape == expected.shape
    return float((result.double() - expected.detach().double()).norm() / expected.detach().double().norm())


def assert_near(result, expected, tolerance=None):
    assert relative_error(result, expected) <= (tolerance or TOLERANCE[torch.as_tensor(result).dtype])


def assert_same_gradients(result, expected, inputs, tolerance=2e-5):
    """Of a random sum of each, by each of the inputs."""
    weights = torch.randn(result.shape)
    for pair in zip(*(torch.autograd.grad((x * weights).sum(), inputs) for x in (result, expected)), strict=True):
        assert_near(*pair, tolerance)


def assert_lse_near(lse, expected):
    lse = torch.as_tensor(lse).detach().cpu()
    assert lse.dtype == torch.float32
    torch.testing.assert_close(lse.double(), expected.detach(), rtol=0, atol=5e-3)


def run_python(*arguments, check=True, timeout=300, **settings):
    """A new interpreter, with these environment variables added."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=timeout)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def torchrun(processes, *arguments):
    """On loopback alone. PyTorch's TCP store listens on every interface, so launcher and ranks meet through files."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--nproc-per-node", processes, "--local-addr", "127.0.0.1", "--rdzv-backend", "c10d"]
        options += ["--rdzv-conf", "store_type=file", "--rdzv-endpoint", f"{folder}/launcher"]
        settings = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
        command = "-m", "torch.distributed.run", *options, *arguments, "--init-method", f"file://{folder}/ranks"
        return run_python(*command, **settings)
