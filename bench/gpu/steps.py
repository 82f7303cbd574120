"""Commands with a time limit and a log, whose outcomes become rows of the last table."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Steps:
    log: Path
    environment: Mapping[str, str]
    rows: list[Sequence[str]] = field(default_factory=list)
    passed: bool = True

    def run(self, name: str, seconds: float, *commands: Sequence[object], summary: str = "", **settings: str) -> bool:
        """Runs the commands side by side. With several, each is one GoogleTest shard.

        `summary` is a pattern whose group counts what passed. If it is given, a count of 0 fails the step.
        """
        print(f"{name} ...", flush=True)
        start = time.monotonic()
        outputs = [self.log.with_suffix(f".{index}") for index in range(len(commands))]
        processes = []
        for index, (command, output) in enumerate(zip(commands, outputs, strict=True)):
            shard = {"GTEST_TOTAL_SHARDS": str(len(commands)), "GTEST_SHARD_INDEX": str(index)}
            with output.open("w") as file:
                processes.append(
                    subprocess.Popen(
                        list(map(str, command)),
                        env={**self.environment, **settings, **shard},
                        stdout=file,
                        stderr=subprocess.STDOUT,
                        start_new_session=True,
                    )
                )
        codes = [_wait(process, start + seconds) for process in processes]
        text = "".join(output.read_text(errors="replace") for output in outputs)
        for output in outputs:
            output.unlink()
        with self.log.open("a") as log:
            log.write(f"==== {name}\n{text}\n")

        count = sum(map(int, re.findall(summary, text))) if summary else None
        passed = all(code == 0 for code in codes) and count != 0
        if passed:
            outcome = "passed" if count is None else f"{count} passed"
        elif None in codes:
            outcome = "FAILED: out of time"
        else:
            failures = re.findall(r"^(?:\[  FAILED  \]|FAILED) (\S+[.:][^\s,]+)", text, re.MULTILINE)
            outcome = "FAILED " + " ".join(sorted(set(failures))[:4])
        if not passed:
            print(text[-1000:], flush=True)
        self.record(name, f"{outcome.strip()} ({time.monotonic() - start:.0f} s)", passed)
        return passed

    def record(self, name: str, outcome: str, passed: bool) -> None:
        self.rows.append((name, outcome, ""))
        self.passed &= passed


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> int | None:
    """The exit status, or None if time ran out. Either way, none of the process's children is left."""
    try:
        return process.wait(max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
