"""The figures of a run, printed as they come and kept for the docs."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Speedup:
    """Another contender's time over Foothill's."""

    ratio: float

    def __str__(self) -> str:
        return f"{self.ratio:.2f}x"


Cell = str | Speedup


def markdown_row(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def markdown_header(*columns: str) -> str:
    return markdown_row(columns) + "\n" + "|---" * len(columns) + "|"


class Table:
    """A row's first cell names its case."""

    def __init__(self, caption: str, *columns: str) -> None:
        self._heading = f"{caption}\n\n{markdown_header(*columns)}"
        self._columns = columns
        self.rows: list[dict[str, Cell]] = []

    def add(self, *cells: Cell) -> None:
        if not self.rows:
            print(f"\n{self._heading}")
        self.rows.append(dict(zip(self._columns, cells, strict=True)))
        print(markdown_row(cells), flush=True)

    def markdown(self) -> str:
        return "\n".join([self._heading, *(markdown_row(row.values()) for row in self.rows)])

    def row_of(self, case: str) -> dict[str, Cell] | None:
        return next((row for row in self.rows if row[self._columns[0]] == case), None)
