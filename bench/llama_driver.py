"""A model in llama.cpp, in a process of its own. `make llama` builds the folder that FOOTHILL_LLAMA names."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(os.environ.get("FOOTHILL_LLAMA", Path(__file__).parent.parent / "build" / "llama")).absolute()
FORMATS = "F16", "Q8_0", "Q4_0"
THREADS = int(os.environ.get("FOOTHILL_THREADS") or len(os.sched_getaffinity(0)))
_TEXT = FOLDER / "source" / "docs" / "build.md"


@dataclass(frozen=True)
class Form:
    """With no devices, llama.cpp's own CPU backend runs the model."""

    devices: int
    flash_attention: bool
    graphs: bool = False

    def __str__(self) -> str:
        place = f"{self.devices} on CANN" if self.devices else "CPU"
        return place + ", flash attention" * self.flash_attention + ", graphs" * self.graphs


def environment(graphs: bool, **settings: str) -> dict[str, str]:
    libraries = str(FOLDER / "cann" / "lib64")
    return os.environ | {"LD_LIBRARY_PATH": libraries, "GGML_CANN_ACL_GRAPH": "on" if graphs else "off"} | settings


class Model:
    """tests/llama/driver.cc describes the requests."""

    def __init__(self, weights: str, form: Form, **settings: str) -> None:
        # Beside CANN, the CPU backend only looks up the tokens' embeddings.
        numbers = form.devices, 1 if form.devices else THREADS, int(form.flash_attention)
        command = [FOLDER / "driver", "run", FOLDER / f"{weights}.gguf", _TEXT, *numbers]
        pipe, variables = subprocess.PIPE, environment(form.graphs, **settings)
        self._name = f"llama.cpp ({weights}, {form})"
        self._child = subprocess.Popen(list(map(str, command)), env=variables, stdin=pipe, stdout=pipe, text=True)

    def ask(self, *request: object) -> float:
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        print(*request, file=self._child.stdin, flush=True)
        if not (answer := self._child.stdout.readline()):
            raise RuntimeError(f"{self._name} ended with status {self._child.wait()}")
        return float(answer)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._child.communicate()
        if self._child.returncode != 0 and failure is None:
            raise RuntimeError(f"{self._name} ended with status {self._child.returncode}")
