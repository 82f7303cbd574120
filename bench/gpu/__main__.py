"""The tests, compute-sanitizer and the benchmark, with one table last. The stages that tell most come first."""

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
# These kill processes and race one-second time-outs against the start of CUDA. The last reads a page of
# the docs. The GPU has no part in them.
NOT_ABOUT_THE_GPU = ["Faults.*", "Joining.*", "*FaultsAcross*", "*TwoHosts*", "SupportTable.*"]
ATTENTION = "BlockSparseOnEveryPath.*:SelfAttentionOnEveryPath.*:AttentionTiling*"
ONE_ATTENTION = "AttentionTiling.ManyTilesOfFewSteps"
OTHER_KERNELS = (
    "RowsOf*OnEveryPath.*:"
    "StridedSliceOnEveryPath.*:AtbOnEveryPath.*:ReductionsOnEveryPath.*:ExpertLayerOnEveryPath.Drawn*:"
    "*ElementwiseOnEveryPath.*"
)


def cuda_library_path() -> str:
    """Where the test program can find cuBLASLt: beside the copy that this process has loaded."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    folders = {str(Path(line.split(maxsplit=5)[5]).parent) for line in maps if "libcublasLt" in line}
    return os.pathsep.join([*folders, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])


def on_gpu(kernel: str) -> dict[str, str]:
    return {"FOOTHILL_BACKEND": "cuda", "FOOTHILL_CUDA_ATTENTION": kernel, "LD_LIBRARY_PATH": cuda_library_path()}


def run_tests(steps: Steps, name: str, seconds: int, pattern: str, kernel: str, rounds: int, shards: int) -> bool:
    cpu_only = [line for line in (BUNDLE / "tests" / "cpu_only.txt").read_text().splitlines() if line[0] != "#"]
    commands = [(TESTS, f"--gtest_filter={pattern}-" + ":".join(cpu_only + NOT_ABOUT_THE_GPU))] * min(CORES, shards)
    settings = on_gpu(kernel) | {"FOOTHILL_TEST_ROUNDS": str(rounds)}
    return steps.run(f"{name}, {kernel}", seconds, *commands, summary=GTEST_PASSED, **settings)


def run_first_tests(steps: Steps, kernels: list[str]) -> None:
    """Takes a kernel that fails off the list, since it may hang each later step to its limit."""
    for kernel in list(kernels):
        if not (
            run_tests(steps, "one attention", 15, ONE_ATTENTION, kernel, rounds=1, shards=1)
            and run_tests(steps, "attention tests", 30, ATTENTION, kernel, rounds=2, shards=8)
            and steps.run(f"the demo, {kernel}", 15, (BUNDLE / "bin" / "video_attention",), **on_gpu(kernel))
        ):
            kernels.remove(kernel)


def run_operator_tests(steps: Steps, kernels: list[str]) -> None:
    run_tests(steps, "operator tests", 90, "*", "mma", rounds=12, shards=8)
    if "wgmma" in kernels:
        run_tests(steps, "attention operators", 60, "*Attention*:*Sparse*", "wgmma", rounds=12, shards=8)

    sanitizer = shutil.which("compute-sanitizer")
    checks = [("memcheck", OTHER_KERNELS, "mma")]
    checks += [(tool, ATTENTION, kernel) for tool in ("memcheck", "racecheck") for kernel in kernels]
    for tool, suites, kernel in checks:
        name = f"compute-sanitizer, {tool}, {kernel if suites == ATTENTION else 'other kernels'}"
        if sanitizer is None:
            steps.record(name, "FAILED: it is not on the PATH", passed=False)
            continue
        # The backend and cuBLASLt expect some calls to fail, and every other failure fails a test.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        checked = sanitizer, *options, TESTS, f"--gtest_filter={suites}"
        steps.run(
            name, 45, *[checked] * min(CORES, 4), summary=GTEST_PASSED, FOOTHILL_TEST_ROUNDS="1", **on_gpu(kernel)
        )


def run_python_tests(steps: Steps, kernels: list[str]) -> None:
    with tempfile.TemporaryDirectory() as build:
        configure = "cmake", "-S", BUNDLE / "native", "-B", build, f"-DPython_EXECUTABLE={sys.executable}"
        if not steps.run("Python module: configure", 15, configure):
            return
        if not steps.run("Python module: build", 45, ("cmake", "--build", build, "--parallel", CORES)):
            return
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", BUNDLE / "tests" / "test_cuda.py"
    for kernel in kernels:
        settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "FOOTHILL_CUDA_ATTENTION": kernel}
        steps.run(f"PyTorch tensors, {kernel}", 75, command, summary=r"(\d+) passed", **settings)


def time_part(steps: Steps, part: str, seconds: int, kernel: str | None = None) -> None:
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    settings = {"CUDA_VISIBLE_DEVICES": first_gpu, "FOOTHILL_CUDA_ATTENTION": kernel or ""}
    with tempfile.NamedTemporaryFile("r") as rows:
        command = sys.executable, "-m", "bench.gpu.speed", part, rows.name
        steps.run(", ".join(filter(None, [f"benchmark: {part}", kernel])), seconds, command, **settings)
        steps.rows.extend(json.loads(line) for line in rows)


def run_benchmark(steps: Steps, kernels: list[str]) -> None:
    for part, seconds in ("dense", 30), ("sparse", 90):
        for kernel in kernels:
            time_part(steps, part, seconds, kernel)
    time_part(steps, "slices", 20)
    time_part(steps, "expert_layer", 30)


# The time limits of each add up to under 8 minutes.
STAGES = {"first": run_first_tests, "speed": run_benchmark, "operators": run_operator_tests, "python": run_python_tests}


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
    on_hopper = torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
    kernels = ["wgmma", "mma"] if on_hopper else ["mma"]
    for name, stage in STAGES.items():
        if arguments.only in (None, name):
            stage(steps, kernels)

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "PyTorch finds no GPU"
    print(f"\n{gpu}; PyTorch {torch.__version__}; the log is {steps.log}\n")
    for row in ("Check", "Result", "H100 target"), ("---",) * 3, *steps.rows:
        print("| " + " | ".join(row) + " |")
    return 0 if steps.passed else 1


if __name__ == "__main__":
    sys.exit(main())
