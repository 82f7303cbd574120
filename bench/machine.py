"""What a run's figures depend on."""

import importlib.metadata
import subprocess

import numpy as np
import torch

from bench import cann, harness, openvino_peer, pages


def _commit() -> str:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=pages.ROOT, text=True, stderr=subprocess.DEVNULL)

    written = (f":!{path}" for path in (pages.PERFORMANCE, pages.README, pages.PLOT))
    try:
        changed = git("status", "--porcelain", "--", *written)
        return git("rev-parse", "--short", "HEAD").strip() + (" with uncommitted changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def describe(rounds: int) -> dict[str, str]:
    openvino = f"OpenVINO {importlib.metadata.version('openvino')}" if openvino_peer.INSTALLED else "no OpenVINO"
    return {
        "CPU": f"{harness.cpu_name()} with {harness.THREADS} threads",
        "Paths": ", ".join(f"`{cann.kernel_name(dtype)}` for {name}" for dtype, name in harness.DTYPE_NAMES.items()),
        "Commit": _commit(),
        "Peers": f"PyTorch {torch.__version__}, NumPy {np.__version__}, {openvino}",
        "Rounds": str(rounds),
    }
