"""The tests, compute-sanitizer and the benchmark, with one table last. The stages that tell most come first."""

import argparse
import functools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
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
# Modifiers, decoding, pages, float32, wide heads and the backward pass.
ENGINE = "AttentionEngineOnEveryPath.*:AttentionEdgesOnEveryPath.*:AttentionGradTiling*"
ALL_ATTENTION = "*Attention*:*Sparse*"
OTHER_KERNELS = (
    "RowsOf*OnEveryPath.*:StridedSliceOnEveryPath.*:AtbOnEveryPath.*:ReductionsOnEveryPath.*:"
    "ExpertLayerOnEveryPath.Drawn*:ElementwiseOnEveryPath.*:CopiesOnEveryPath.*:*MatmulOnEveryPath.*:Convolution.*"
)


def cuda_library_path() -> str:
    """Where the test program can find cuBLASLt: beside the copy that this process has loaded."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    folders = {str(Path(line.split(maxsplit=5)[5]).parent) for line in maps if "libcublasLt" in line}
    return os.pathsep.join([*folders, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])


def on_gpu(kernel: str) -> dict[str, str]:
    return {"FOOTHILL_BACKEND": "cuda", "FOOTHILL_CUDA_ATTENTION": kernel, "LD_LIBRARY_PATH": cuda_library_path()}


def cpu_only() -> list[str]:
    return [line for line in (BUNDLE / "tests" / "cpu_only.txt").read_text().splitlines() if line[0] != "#"]


def run_tests(steps: Steps, name: str, seconds: int, pattern: str, kernel: str, rounds: int, shards: int) -> bool:
    """What follows a "-" in the pattern is left out."""
    left_out = (":" if "-" in pattern else "-") + ":".join(cpu_only() + NOT_ABOUT_THE_GPU)
    commands = [(TESTS, f"--gtest_filter={pattern}{left_out}")] * min(CORES, shards)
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
    for kernel in kernels:
        run_tests(steps, "modifiers, decoding and the backward pass", 60, ENGINE, kernel, rounds=1, shards=8)


def run_operator_tests(steps: Steps, kernels: list[str]) -> None:
    for kernel in kernels:
        run_tests(steps, "attention operators", 110, ALL_ATTENTION, kernel, rounds=8, shards=8)
    run_tests(steps, "other operators", 240, f"*-{ALL_ATTENTION}", "mma", rounds=4, shards=16)


def run_sanitizer(steps: Steps, kernels: list[str], tool: str) -> None:
    sanitizer = shutil.which("compute-sanitizer")
    checks = [(f"attention, {kernel}", ATTENTION, kernel, 60) for kernel in kernels]
    checks += [(f"modifiers and the backward pass, {kernel}", ENGINE, kernel, 110) for kernel in kernels]
    if tool == "memcheck":
        checks.append(("other kernels", OTHER_KERNELS, "mma", 120))
    for subject, suites, kernel, seconds in checks:
        name = f"compute-sanitizer, {tool}, {subject}"
        if sanitizer is None:
            steps.record(name, "FAILED: it is not on the PATH", passed=False)
            continue
        # The backend and cuBLASLt expect some calls to fail, and every other failure fails a test.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        commands = [(sanitizer, *options, TESTS, f"--gtest_filter={suites}-{':'.join(cpu_only())}")] * min(CORES, 8)
        steps.run(name, seconds, *commands, summary=GTEST_PASSED, FOOTHILL_TEST_ROUNDS="1", **on_gpu(kernel))


def has_python_module(steps: Steps) -> bool:
    """The first stage that needs it builds it."""
    if (BUNDLE / "python" / "foothill" / f"_native{EXTENSION_SUFFIXES[0]}").exists():
        return True
    with tempfile.TemporaryDirectory() as build:
        configure = "cmake", "-S", BUNDLE / "native", "-B", build, f"-DPython_EXECUTABLE={sys.executable}"
        return steps.run("Python module: configure", 15, configure) and steps.run(
            "Python module: build", 45, ("cmake", "--build", build, "--parallel", CORES)
        )


def run_python_tests(steps: Steps, kernels: list[str], name: str, file: str) -> None:
    if not has_python_module(steps):
        return
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", BUNDLE / "tests" / file
    for kernel in kernels:
        settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "FOOTHILL_CUDA_ATTENTION": kernel}
        steps.run(f"{name}, {kernel}", 180, command, summary=r"(\d+) passed", **settings)


def time_part(steps: Steps, module: str, part: str, seconds: int, kernel: str | None = None) -> None:
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    settings = {"CUDA_VISIBLE_DEVICES": first_gpu, "FOOTHILL_CUDA_ATTENTION": kernel or ""}
    with tempfile.NamedTemporaryFile("r") as rows:
        command = sys.executable, "-m", f"bench.gpu.{module}", part, rows.name
        steps.run(", ".join(filter(None, [f"benchmark: {part}", kernel])), seconds, command, **settings)
        steps.rows.extend(json.loads(line) for line in rows)


def run_benchmark(steps: Steps, kernels: list[str]) -> None:
    for part, seconds in ("dense", 30), ("sparse", 90):
        for kernel in kernels:
            time_part(steps, "speed", part, seconds, kernel)
    time_part(steps, "speed", "slices", 20)
    time_part(steps, "speed", "expert_layer", 30)


def run_torch_benchmark(steps: Steps, kernels: list[str]) -> None:
    if not has_python_module(steps):
        return
    for part, seconds in ("backward", 45), ("sparse_training", 100):
        for kernel in kernels:
            time_part(steps, "torch_speed", part, seconds, kernel)
    for part in "batch_decoding", "long_decoding", "tiny_call":
        time_part(steps, "torch_speed", part, 35)


# The time limits of each add up to under 8 minutes.
STAGES: dict[str, Callable[[Steps, list[str]], None]] = {
    "first": run_first_tests,
    "speed": run_benchmark,
    "python": functools.partial(run_python_tests, name="PyTorch tensors", file="test_cuda.py"),
    "python-speed": run_torch_benchmark,
    "graphs": functools.partial(run_python_tests, name="CUDA graphs", file="test_cuda_graphs.py"),
    "operators": run_operator_tests,
    "memcheck": functools.partial(run_sanitizer, tool="memcheck"),
    "racecheck": functools.partial(run_sanitizer, tool="racecheck"),
}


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
