"""Runs llama.cpp's test-backend-ops. Its backend ends the process at any refusal, so a run may take several."""

import functools
import re
import subprocess

from bench.llama_driver import FOLDER, environment

_RESULT = re.compile(
    r"^(.*?)  (\w+\(.*\)): (?:\x1b\[[\d;]+m)?(OK|FAIL|SUPPORTED|NOT SUPPORTED|not supported)", re.MULTILINE
)
_MOST_NAMED = 200


def _run(*arguments):
    """Returns the cases as (remark, name, verdict), and what else was said."""
    command = [FOLDER / "build" / "bin" / "test-backend-ops", *arguments, "-b", "CANN0"]
    done = subprocess.run(command, env=environment(graphs=False), capture_output=True, text=True)
    return _RESULT.findall(done.stdout), f"status {done.returncode}: {done.stderr[:600]}"


@functools.cache
def claimed_cases():
    """By operation, in the order in which they run."""
    cases = {}
    for _, name, verdict in _run("support")[0]:
        if verdict == "SUPPORTED":
            cases.setdefault(name.partition("(")[0], {})[name] = None
    return {operation: list(names) for operation, names in cases.items()}


def run_operation(operation):
    """Returns the cases that ran, each with None or with what went wrong."""
    outcomes, left = {}, claimed_cases()[operation]
    chosen, names = operation, left
    while left:
        results, ending = _run("test", "-o", chosen)
        for remark, name, verdict in results:
            if verdict in ("OK", "FAIL"):
                outcomes[name] = outcomes.get(name) or (None if verdict == "OK" else remark or "failed")
        answered = {name for _, name, _ in results}
        if fatal := next((name for name in names if name not in answered), None):
            outcomes[fatal] = ending
        left = [name for name in left if name not in answered and name != fatal]
        names = left[:_MOST_NAMED]
        chosen = ",".join(names)
    return outcomes
