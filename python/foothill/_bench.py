"""`foothill bench`: one shape at several densities."""

import argparse
import importlib.util
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foothill._attention import block_sparse_attention

_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
_PAUSE_SECONDS = 0.02  # lets the last contender's threads go idle


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2^30 - 1")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, default in ("batch", 1), ("heads", 4), ("tokens", 4096), ("head-size", 128), ("rounds", 7):
        parser.add_argument(f"--{name}", type=_count, default=default, metavar="N", help=f"default: {default}")
    parser.add_argument("--kv-heads", type=_count, metavar="N", help="default: --heads")
    parser.add_argument("--kv-tokens", type=_count, metavar="N", help="default: --tokens")
    parser.add_argument("--block-shape", type=_count, nargs=2, default=(128, 128), metavar="N", help="default: 128 128")
    parser.add_argument("--density", type=float, nargs="+", default=(1, 0.25), metavar="SHARE", help="default: 1 0.25")
    parser.add_argument("--dtype", choices=_DTYPES, help="default: bf16, or fp16 without PyTorch")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="default: cpu")


def _block_sizes(tokens: int, block: int) -> Any:
    return np.minimum(tokens - np.arange(0, tokens, block), block)


def sdpa_forms(q: Any, k: Any, v: Any) -> list[Callable[[], Any]]:
    """PyTorch's ways to run SDPA on BNSD tensors with no mask. Which is fastest depends on the shape and processor."""
    torch = importlib.import_module("torch")
    sdpa = torch.nn.functional.scaled_dot_product_attention

    def folded(q: Any, k: Any, v: Any) -> Any:
        """A group's query heads as the rows of one product, so that each key is read once."""
        return sdpa(q.reshape(*k.shape[:2], -1, q.shape[3]), k, v).reshape(*q.shape[:3], -1)

    def in_float32(attend: Callable[..., Any]) -> Any:
        return attend(*(wide.copy_(narrow) for wide, narrow in zip(upcast, (q, k, v), strict=True))).to(q.dtype)

    layouts: list[Callable[..., Any]] = [sdpa] if q.shape[1] == k.shape[1] else [partial(sdpa, enable_gqa=True), folded]
    forms: list[Callable[[], Any]] = [partial(attend, q, k, v) for attend in layouts]
    if q.is_cpu and q.dtype != torch.float32:
        upcast = [each.float() for each in (q, k, v)]
        forms += [partial(in_float32, attend) for attend in layouts]
    return forms


def _median_seconds(calls: list[Callable[[], object]], rounds: int, finish: Callable[[], object]) -> list[float]:
    """Interleaved, after a round that warms up."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, seconds in zip(calls, times, strict=True):
            time.sleep(_PAUSE_SECONDS)
            start = time.perf_counter()
            call()
            finish()
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds[1:]) for seconds in times]


def run(arguments: argparse.Namespace) -> None:
    if not all(0 < density <= 1 for density in arguments.density):
        raise ValueError(f"--density is {arguments.density}, expected shares of more than 0 and at most 1")
    torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    dtype, cuda = arguments.dtype or ("bf16" if torch else "fp16"), arguments.device == "cuda"
    if not torch and (dtype == "bf16" or cuda):
        raise RuntimeError("--dtype bf16 and --device cuda need PyTorch, which is not installed")
    if cuda and not torch.cuda.is_available():
        raise RuntimeError("--device is cuda, but PyTorch finds no GPU")
    batch, heads, queries, size = q_shape = (arguments.batch, arguments.heads, arguments.tokens, arguments.head_size)
    k_shape = (batch, arguments.kv_heads or heads, arguments.kv_tokens or queries, size)
    random = np.random.default_rng(0)

    def placed(array: Any, dtype: str) -> Any:
        return torch.from_numpy(array).to(arguments.device, getattr(torch, dtype)) if torch else array.astype(dtype)

    q, k, v = (
        placed(random.standard_normal(shape, np.float32), _DTYPES[dtype]) for shape in (q_shape, k_shape, k_shape)
    )
    heights, widths = map(_block_sizes, (queries, k_shape[2]), arguments.block_shape)
    ranks = random.random((batch, heads, len(heights), len(widths))).argsort()
    masks = [ranks < math.ceil(density * len(widths)) for density in arguments.density]
    attend = partial(block_sparse_attention, q, k, v, block_shape=tuple(arguments.block_shape))
    calls: list[Callable[[], object]] = [partial(attend, placed(mask, "bool")) for mask in masks]
    if torch:
        calls += sdpa_forms(q, k, v)
    times = _median_seconds(calls, arguments.rounds, torch.cuda.synchronize if cuda else lambda: None)

    print(f"q {list(q_shape)}, k and v {list(k_shape)}, {dtype} on {arguments.device}, random blocks")
    print(f"{'blocks kept':>11}{'ms':>11}{'GFLOP/s':>11}" + (f"{'over dense SDPA':>17}" if torch else ""))
    for mask, seconds in zip(masks, times, strict=False):
        flops = 4 * size * float(heights @ mask.sum((0, 1)) @ widths)
        speedup = f"{min(times[len(masks) :]) / seconds:>16.2f}x" if torch else ""
        print(f"{mask.mean():>11.1%}{seconds * 1e3:>11.3f}{flops / seconds / 1e9:>11.1f}{speedup}")
