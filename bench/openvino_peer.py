"""Dense attention by OpenVINO, if that is installed.

It runs in a process of its own: here it would share Foothill's oneTBB, in place of its own copy, and pin its threads.
"""

import importlib.util
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from bench import harness

INSTALLED = importlib.util.find_spec("openvino") is not None


def contenders(qkv: Sequence[torch.Tensor], expected: torch.Tensor) -> dict[str, harness.Contender]:
    """None, or one that agrees with `expected`. All four are BNSD, of one shape and one 16-bit type."""
    if not INSTALLED:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bits.npy")
        np.save(file, torch.stack(list(qkv)).view(torch.int16).numpy())
        type_name = {torch.bfloat16: "bf16", torch.float16: "f16"}[expected.dtype]
        worker = harness.Worker("bench.openvino_worker", str(file), type_name, str(harness.THREADS))
        worker.seconds()  # it has saved its result before it first answers
        harness.check_agreement("OpenVINO", torch.from_numpy(np.load(file)).view(expected.dtype), expected)
    return {"OpenVINO": worker.seconds}
