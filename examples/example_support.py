"""What the Python examples share."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics


def text_file(name: str) -> str:
    """An argparse type: the text in a UTF-8 file."""
    try:
        return Path(name).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {name} as UTF-8 text: {error}") from error


def check_new_plot(parser: argparse.ArgumentParser, path: Path) -> None:
    if path.exists() or not path.parent.is_dir():
        parser.error(f"{path} exists already, or its folder does not: choose another --plot")


def default_text() -> str:
    """English prose that every Python installation has: chapters of its language reference."""
    return topics["specialnames"] + topics["compound"]


def median_seconds(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
