"""The tests, compute-sanitizer and the benchmark, with one table last. The time limits add up to under 8 minutes."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch

from bench import cann
from bench.gpu.steps import Steps

BUNDLE = cann.BUILD
TESTS = BUNDLE / "bin" / "foothill_tests"
CORES = len(os.sched_getaffinity(0))
GTEST_PASSED = r"\[  PASSED  \] (\d+)"
# These kill processes and race one-second time-outs against the start of CUDA. The GPU has no part in them.
NOT_ABOUT_THE_GPU = ["Faults.*", "Joining.*", "*FaultsAcross*", "*TwoHosts*"]
ATTENTION = "BlockSparseOnEveryPath.*:SelfAttentionOnEveryPath.*:AttentionTiling.*"
OTHER_KERNELS = "StridedSliceOnEveryPath.*:AtbOnEveryPath.*:ReductionsOnEveryPath.*:ExpertLayerOnEveryPath.Drawn*"


def cuda_library_path() -> str:
    """Where the test program can find cuBLASLt: beside the copy that this process has loaded."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    folders = {str(Path(line.split(maxsplit=5)[5]).parent) for line in maps if "libcublasLt" in line}
    return os.pathsep.join([*folders, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])


def run_operator_tests(steps: Steps) -> None:
    cpu_only = [line for line in (BUNDLE / "tests" / "cpu_only.txt").read_text().splitlines() if line[0] != "#"]
    shards = min(CORES, 8)
    on_gpu = {"FOOTHILL_BACKEND": "cuda", "LD_LIBRARY_PATH": cuda_library_path()}
    command = TESTS, "--gtest_filter=-" + ":".join(cpu_only + NOT_ABOUT_THE_GPU)
    steps.run("operator tests", 90, *[command] * shards, summary=GTEST_PASSED, FOOTHILL_TEST_ROUNDS="12", **on_gpu)

    sanitizer = shutil.which("compute-sanitizer")
    for tool, suites in ("memcheck", f"{ATTENTION}:{OTHER_KERNELS}"), ("racecheck", ATTENTION):
        name = f"compute-sanitizer, {tool}"
        if sanitizer is None:
            steps.record(name, "FAILED: it is not on the PATH", passed=False)
            continue
        # The backend and cuBLASLt expect some calls to fail, and every other failure fails a test.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        checked = sanitizer, *options, TESTS, f"--gtest_filter={suites}"
        steps.run(name, 45, *[checked] * min(shards, 4), summary=GTEST_PASSED, FOOTHILL_TEST_ROUNDS="1", **on_gpu)


def run_python_tests(steps: Steps) -> None:
    with tempfile.TemporaryDirectory() as build:
        configure = "cmake", "-S", BUNDLE / "native", "-B", build, f"-DPython_EXECUTABLE={sys.executable}"
        if not steps.run("Python module: configure", 15, configure):
            return
        if not steps.run("Python module: build", 45, ("cmake", "--build", build, "--parallel", CORES)):
            return
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", BUNDLE / "tests" / "test_cuda.py"
    steps.run("PyTorch tensors", 75, command, summary=r"(\d+) passed", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def run_benchmark(steps: Steps) -> None:
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    with tempfile.NamedTemporaryFile("r") as rows:
        for part, seconds in ("dense", 30), ("sparse", 60), ("slices", 20), ("expert_layer", 30):
            command = sys.executable, "-m", "bench.gpu.speed", part, rows.name
            steps.run(f"benchmark: {part}", seconds, command, CUDA_VISIBLE_DEVICES=first_gpu)
        steps.rows.extend(json.loads(line) for line in rows)


STAGES = {"operators": run_operator_tests, "python": run_python_tests, "speed": run_benchmark}


def main() -> int:
    parser = argparse.ArgumentParser(prog="check")
    parser.add_argument("--only", choices=STAGES, help="run one stage")
    parser.add_argument("--log", type=Path, default=BUNDLE / "check.log", help="every step's output is added to this")
    arguments = parser.parse_args()
    steps = Steps(arguments.log.absolute(), dict(os.environ))

    os.environ["FOOTHILL_BACKEND"] = "cuda"
    try:
        cann.check(cann.library.aclInit(None))
    except RuntimeError as error:
        print(f"gpu-check cannot start: {error}", file=sys.stderr)
        return 2
    for name, stage in STAGES.items():
        if arguments.only in (None, name):
            stage(steps)

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "PyTorch finds no GPU"
    print(f"\n{gpu}; PyTorch {torch.__version__}; the log is {steps.log}\n")
    for row in ("Check", "Result", "H100 target"), ("---",) * 3, *steps.rows:
        print("| " + " | ".join(row) + " |")
    return 0 if steps.passed else 1


if __name__ == "__main__":
    sys.exit(main())
