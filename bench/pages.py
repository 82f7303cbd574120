"""Puts one run's tables into the docs, between the lines `<!-- bench:NAME -->` and `<!-- /bench -->`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.tables import Speedup, Table, markdown_header, markdown_row

ROOT = Path(__file__).parent.parent
PERFORMANCE, README, PLOT = "docs/performance.md", "README.md", "docs/density.png"
_REGION = re.compile(r"^(<!-- bench:(\w+) -->\n).*?^(<!-- /bench -->)$", re.DOTALL | re.MULTILINE)

# The README's rows, each with its suite and case.
HEADLINES = {
    "Block-sparse attention, a quarter of the blocks kept": ("block_sparse", "bf16, D=128, 25% kept"),
    "Dense attention": ("block_sparse", "bf16, D=128, 100% kept"),
    "Causal prefill": ("self_attention", "causal, lengths 2048, 1024, 517 and 64"),
    "Decoding": ("self_attention", "one query, 8192 keys, batch 8"),
    "Dense attention, forward and backward": ("training", "bf16, 100% kept"),
    "The expert layer's first operator": ("expert_layer", "threads, bf16, C=256"),
    "The expert layer's second operator": ("expert_layer", "threads, bf16, C=256, second operator"),
}


def check_regions(suites: Iterable[str], root: Path = ROOT) -> None:
    """A region that the run does not fill would keep another run's figures."""
    for page, expected in (PERFORMANCE, sorted(["machine", *suites])), (README, ["headlines"]):
        found = sorted(match[2] for match in _REGION.finditer((root / page).read_text()))
        if found != expected:
            raise ValueError(f"{page} has the regions {found}, expected {expected}")


def _headline(label: str, tables: Sequence[Table], case: str) -> str:
    (row,) = filter(None, (table.row_of(case) for table in tables))
    speedup, peer = min((cell, column) for column, cell in row.items() if isinstance(cell, Speedup))
    return markdown_row((label, row["ms"], peer, speedup))


def _filled(page: Path, regions: Mapping[str, str]) -> str:
    return _REGION.sub(lambda match: f"{match[1]}\n{regions[match[2]]}\n\n{match[3]}", page.read_text())


def write(machine: Mapping[str, str], results: Mapping[str, Sequence[Table]], root: Path = ROOT) -> None:
    """Rewrites every region, or none."""
    check_regions(results, root)
    regions = {suite: "\n\n".join(each.markdown() for each in tables if each.rows) for suite, tables in results.items()}
    regions["machine"] = "\n".join([markdown_header("", "This run"), *map(markdown_row, machine.items())])
    regions["headlines"] = "\n".join(
        [
            f"In bf16 on {machine['CPU']}, at commit {machine['Commit']}:\n",
            markdown_header("Case", "ms", "Fastest peer", "Its time over Foothill's"),
            *(_headline(label, results[suite], case) for label, (suite, case) in HEADLINES.items()),
        ]
    )
    for page in PERFORMANCE, README:
        (root / page).write_text(_filled(root / page, regions))
