"""The matrix products, with weights stored as a linear layer's are, and a convolution."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from bench import cann, harness
from bench.tables import Table

GROUP = 32
PEER = "PyTorch"
Form = Callable[[], torch.Tensor]
FLOAT_KINDS = {
    "fp32": (torch.float32, torch.float32),
    "fp32 by fp16": (torch.float32, torch.float16),
    "bf16": (torch.bfloat16, torch.bfloat16),
}
QUANTISED_BITS = {"fp16 by int8": 8, "fp16 by int4": 4}


@dataclass(frozen=True)
class Product:
    ours: cann.Operator
    out: torch.Tensor
    weights: list[torch.Tensor]
    peers: list[Form]  # whatever they convert first is not timed


def on_huge_pages(tensor: torch.Tensor) -> torch.Tensor:
    """NumPy asks for them, as aclrtMalloc does."""
    memory = torch.from_numpy(np.empty(tensor.nbytes + 64, np.uint8))
    start = -memory.data_ptr() % 64
    return memory[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)


def linear_forms(x: torch.Tensor, weight: torch.Tensor) -> list[Form]:
    """In float32, and in the weight's own type where PyTorch has a kernel for it."""
    types = {torch.float32} | ({weight.dtype} if len(x) == 1 or harness.has_own_instruction(weight.dtype) else set())
    return [functools.partial(torch.mm, x.to(each), on_huge_pages(weight.to(each)).T) for each in types]


def float_product(kind: str, rows: int, depth: int, columns: int) -> Product:
    left, right = FLOAT_KINDS[kind]
    x, weight = torch.randn(rows, depth).to(left), on_huge_pages(torch.randn(columns, depth).to(right))
    out = x.new_empty(rows, columns)
    return Product(cann.Operator("aclnnMm", x, weight.T, out, 0), out, [weight], linear_forms(x, weight))


def quantised_product(kind: str, rows: int, depth: int, columns: int) -> Product:
    """A column's scales are all equal, since PyTorch's int8 product has no groups."""
    bits = QUANTISED_BITS[kind]
    x, out = torch.randn(rows, depth).half(), torch.empty(rows, columns).half()
    codes = torch.randint(-(1 << bits - 1), 1 << bits - 1, (columns, depth), dtype=torch.int8)
    scale = (torch.randint(1, 16, (columns, 1)) / 1024).half().repeat(1, depth // GROUP)
    stored = on_huge_pages(codes if bits == 8 else (codes[:, ::2] & 15 | codes[:, 1::2] << 4).view(torch.int32))
    ours = cann.Operator("aclnnWeightQuantBatchMatmulV2", x, stored.T, scale.T, None, None, None, None, GROUP, out)
    aten, peers = torch.ops.aten, linear_forms(x, (codes * scale[:, :1]).bfloat16())
    if bits == 8:
        peers.append(functools.partial(aten._weight_int8pack_mm, x.bfloat16(), stored, scale[:, 0].bfloat16()))
    else:
        packed = aten._convert_weight_to_int4pack_for_cpu(codes.int() + 8, 1)
        with_zeros = torch.stack([scale.T, torch.zeros_like(scale.T)], 2).bfloat16().contiguous()
        peers.append(functools.partial(aten._weight_int4pack_mm_for_cpu, x.bfloat16(), packed, GROUP, with_zeros))
    return Product(ours, out, [stored, scale], peers)


def race_of(product: Product, limit: harness.Contender, repeats: int, options: harness.Options) -> harness.Race:
    product.ours()
    contenders = {"limit": limit, "foothill": harness.timed(product.ours, repeats)}
    if options.peers:
        peer = harness.fastest(product.peers)
        harness.check_agreement(PEER, peer(), product.out)
        contenders[PEER] = harness.timed(peer, repeats)
    return harness.Race(contenders, options.rounds)


def products(
    shapes: list[tuple[int, int, int]], options: harness.Options
) -> list[tuple[str, str, tuple[int, int, int]]]:
    cases = [
        (f"{kind}, {' x '.join(map(str, shape))}", kind, shape)
        for shape in shapes
        for kind in (*FLOAT_KINDS, *QUANTISED_BITS)
    ]
    return [case for case in cases if options.case in case[0]]


def make(kind: str, shape: tuple[int, int, int]) -> Product:
    return (float_product if kind in FLOAT_KINDS else quantised_product)(kind, *shape)


def convolution(channels: int, side: int) -> Product:
    x, weight, bias = torch.randn(8, channels, side, side), torch.randn(channels, channels, 3, 3), torch.randn(channels)
    out = torch.empty_like(x)
    ours = cann.Operator("aclnnConvolution", x, weight, bias, [1], [1], [1], 0, None, 1, out, 0)
    return Product(ours, out, [weight], [functools.partial(torch.nn.functional.conv2d, x, weight, bias, padding=1)])


def run_many_rows(options: harness.Options) -> Table:
    caption = "Products of M x K x N, and 3x3 convolutions of 8 images. The peak is bf16's for bf16, and else fp32's."
    table = Table(caption, "Case", "ms", "GFLOP/s", "Of the peak", PEER)

    def add(name: str, product: Product, flops: float) -> None:
        dtype = torch.bfloat16 if product.out.dtype == torch.bfloat16 else torch.float32
        race = race_of(product, harness.at_peak(flops, dtype), max(round(4e9 / flops), 1), options)
        rate = f"{flops / race.seconds('foothill') / 1e9:.0f}"
        table.add(name, race.milliseconds(), rate, f"{race.ratio('limit'):.0%}", race.speedup(PEER))

    for name, kind, shape in products([(512, 576, 1536), (512, 4096, 2048)], options):
        add(name, make(kind, shape), 2.0 * shape[0] * shape[1] * shape[2])
    for channels, side in (64, 56), (256, 14):
        if options.case in (name := f"fp32 convolution, {channels} channels of {side} x {side}"):
            add(name, convolution(channels, side), 2.0 * 8 * 9 * (channels * side) ** 2)
    return table


def run_one_row(options: harness.Options) -> Table:
    table = Table(
        "Products of one row, which are bound by reading the weights.", "Case", "ms", "GB/s", "Of the read rate", PEER
    )
    for name, kind, shape in products([(1, 576, 49152), (1, 4096, 14336)], options):
        product = make(kind, shape)
        race = race_of(product, harness.at_read_rate(*product.weights), 1, options)
        rate = f"{sum(each.nbytes for each in product.weights) / race.seconds('foothill') / 1e9:.0f}"
        table.add(name, race.milliseconds(), rate, f"{race.ratio('limit'):.0%}", race.speedup(PEER))
    return table


def run(options: harness.Options) -> list[Table]:
    return [run_many_rows(options), run_one_row(options)]
