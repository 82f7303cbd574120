"""The two operators of an expert layer on real arrays, in the terms of the C interface."""

import sys
from typing import Any, NamedTuple

from foothill import _groups, _native
from foothill._arrays import empty, place_of, share

ACTIVATIONS = ("none", "gelu", "silu", "relu", "fastgelu")


class Sharding(NamedTuple):
    ep_name: str
    ep: int
    tp_name: str
    tp: int
    shard_type: int  # whether the tp ranks share out the tokens, and not their features
    ascend: bool  # refuse and warn as the C interface does


def _check(x: Any, weight: Any, sharding: Sharding) -> None:
    """Only what the outputs' shapes rest on. The library checks the rest."""
    if x.ndim != 3 or weight.ndim != 3:
        raise _native.ArgumentError(f"x is {tuple(x.shape)} and weight is {tuple(weight.shape)}, expected 3 dims each")
    if not (0 < sharding.ep <= 1024 and 0 < sharding.tp <= 1024):
        raise _native.ArgumentError(
            f"the world sizes are {sharding.ep} and {sharding.tp}, expected those of the groups"
        )


def empty_gathered(x: Any, weight: Any, gathered: bool, preactivation: bool, sharding: Sharding) -> list[Any]:
    """The three outputs. One that is not wanted has no elements."""
    _check(x, weight, sharding)
    (experts, hidden, columns), rows = (
        weight.shape,
        x.shape[1] * sharding.ep * (sharding.tp if sharding.shard_type else 1),
    )
    widths = (columns, True), (hidden, gathered), (columns, preactivation)
    return [empty(x, (experts, rows, width) if wanted else (0,)) for width, wanted in widths]


def empty_scattered(x: Any, weight: Any, sharding: Sharding) -> Any:
    _check(x, weight, sharding)
    token_shards, feature_shards = (sharding.tp, 1) if sharding.shard_type else (1, sharding.tp)
    if x.shape[1] % (sharding.ep * token_shards) or weight.shape[2] % feature_shards:
        raise _native.ArgumentError(
            f"x is {tuple(x.shape)} and weight is {tuple(weight.shape)}, expected the rows of x to be a multiple of "
            f"{sharding.ep * token_shards} and the columns of weight a multiple of {feature_shards}"
        )
    tokens = x.shape[1] // (sharding.ep * token_shards)
    return empty(x, (x.shape[0] * sharding.ep, tokens, weight.shape[2] // feature_shards))


def _arguments(x: Any, weight: Any, bias: Any, out: Any, sharding: Sharding) -> tuple[Any, Any, Any]:
    place = place_of(x)
    gpu = None if place[1] is None else place[1][0]
    if gpu is not None and sys.modules["torch"].cuda.is_current_stream_capturing():
        raise NotImplementedError("the expert layer meets its peers on the host, so a CUDA graph cannot capture it")
    arrays = share(x, "x"), share(weight, "weight"), share(bias, "bias"), share(out, "out")
    ep_name, tp_name = (_groups.communicator(name, gpu) for name in (sharding.ep_name, sharding.tp_name))
    return place, arrays, sharding._replace(ep_name=ep_name, tp_name=tp_name)


def gather(x: Any, weight: Any, bias: Any, activation: int, gathered: bool, preactivation: bool, *fields: Any) -> Any:
    sharding = Sharding(*fields)
    y1, y2, y3 = empty_gathered(x, weight, gathered, preactivation, sharding)
    extras = share(y2 if gathered else None, "y2"), share(y3 if preactivation else None, "y3")
    _native.gather_and_multiply(*_arguments(x, weight, bias, y1, sharding), activation, *extras)
    return y1, y2, y3


def scatter(x: Any, weight: Any, bias: Any, *fields: Any) -> Any:
    sharding = Sharding(*fields)
    out = empty_scattered(x, weight, sharding)
    _native.multiply_and_scatter(*_arguments(x, weight, bias, out, sharding))
    return out
