from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch

from bench import harness


@dataclass(frozen=True)
class Row:
    case: str
    milliseconds: float
    share: float
    limit: str
    peer: str
    speedup: float


def measure(
    case: str,
    ours: Callable[[], object],
    flops: float,
    dtype: torch.dtype,
    touched: Sequence[torch.Tensor],
    peers: Mapping[str, Callable[[], object]],
    rounds: int,
    self_timed_peers: Mapping[str, harness.Contender] | None = None,
) -> Row:
    """Races Foothill against both limits, and against whichever peer wins a trial run. Slow cases get fewer rounds."""
    ours()
    repeats = max(1, int(0.002 / harness.timed(ours)()))
    candidates = {name: harness.timed(peer, repeats) for name, peer in peers.items()} | dict(self_timed_peers or {})
    trials = {name: min(peer() for _ in range(2)) for name, peer in candidates.items()}
    fastest = min(trials, key=trials.__getitem__)
    contenders = {
        "compute": harness.at_peak(flops, dtype),
        "memory": harness.at_read_rate(*touched),
        "foothill": harness.timed(ours, repeats),
        "peer": candidates[fastest],
    }
    race = harness.Race(contenders, min(rounds, max(3, int(rounds * 0.1 / trials[fastest]))))
    share, limit = max((race.ratio(name), name) for name in ("compute", "memory"))
    return Row(case, race.seconds("foothill") * 1e3, share, limit, fastest, race.ratio("peer"))
