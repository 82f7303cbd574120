"""As much of `make gpu-check` as runs without a GPU."""

import fnmatch
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.gpu import __main__ as check
from bench.gpu.steps import Steps

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FOOTHILL_BUILD", ROOT / "build" / "full"))


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("echo '[  PASSED  ] 3 tests.'", "6 passed"),
        ("echo '[  PASSED  ] 0 tests.'", "FAILED"),
        ("echo '[  PASSED  ] 3'; echo '[  FAILED  ] Suite.Name (1 ms)'; exit $GTEST_SHARD_INDEX", "FAILED Suite.Name"),
        ("sleep 60", "FAILED: out of time"),
    ],
)
def test_a_step_passes_only_if_every_shard_ends_well_and_something_ran(tmp_path, script, outcome):
    steps = Steps(tmp_path / "check.log", os.environ)
    seconds = 0.1 if "sleep" in script else 60
    steps.run("step", seconds, *[("sh", "-c", script)] * 2, summary=r"PASSED  \] (\d+)")
    assert steps.rows[0][1].rpartition(" (")[0] == outcome
    assert steps.passed == ("FAILED" not in outcome)


class ListedSteps(Steps):
    """Runs nothing. Each step of the kernel named `broken` fails."""

    def __init__(self, broken=None):
        super().__init__(Path(), {})
        self.broken, self.listed = broken, []

    def run(self, name, seconds, *commands, summary="", **settings):
        self.listed.append((seconds, settings.get("FOOTHILL_CUDA_ATTENTION")))
        return self.broken is None or self.listed[-1][1] != self.broken


@pytest.fixture
def bare_bundle(tmp_path, monkeypatch):
    (tmp_path / "tests").symlink_to(ROOT / "tests" / "cuda")
    monkeypatch.setattr(check, "BUNDLE", tmp_path)
    monkeypatch.setattr(check.shutil, "which", lambda program: program)


@pytest.mark.parametrize("stage", check.STAGES.values())
def test_each_stage_tries_both_kernels_within_8_minutes(bare_bundle, stage):
    steps = ListedSteps()
    stage(steps, ["wgmma", "mma"])
    seconds, kernels = zip(*steps.listed, strict=True)
    assert sum(seconds) < 8 * 60
    assert {"wgmma", "mma"} <= set(kernels)


def test_a_kernel_that_fails_first_costs_no_more_time(bare_bundle):
    steps, kernels = ListedSteps(broken="wgmma"), ["wgmma", "mma"]
    for stage in check.STAGES.values():
        stage(steps, kernels)
    assert [kernel for _, kernel in steps.listed].count("wgmma") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "part", "count"),
    [
        ("speed", "dense", 2),
        ("speed", "sparse", 3),
        ("speed", "slices", 2),
        ("speed", "expert_layer", 2),
        ("torch_speed", "backward", 1),
        ("torch_speed", "sparse_training", 1),
        ("torch_speed", "batch_decoding", 2),
        ("torch_speed", "long_decoding", 1),
        ("torch_speed", "tiny_call", 1),
    ],
)
def test_the_benchmark_agrees_with_its_peers_on_the_cpu(tmp_path, module, part, count):
    rows = tmp_path / "rows"
    subprocess.run([sys.executable, "-m", f"bench.gpu.{module}", part, rows, "--rehearse"], cwd=ROOT, check=True)
    assert [len(json.loads(line)) for line in rows.read_text().splitlines()] == [3] * count


@pytest.mark.slow
@pytest.mark.skipif(not (BUILD / "lib64" / "libfoothill_cuda.so").exists(), reason="the build found no nvcc")
def test_the_bundle_gets_as_far_as_the_gpu(tmp_path):
    archive, bundle = tmp_path / "bundle.tar.gz", tmp_path / "foothill-gpu"
    subprocess.run([ROOT / "scripts" / "gpu-bundle", sys.executable, BUILD, archive], check=True)
    assert archive.stat().st_size < 40 << 20
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)

    bare = {"PATH": os.environ["PATH"], "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": "-1"}
    run = subprocess.run([bundle / "check"], cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert run.returncode == 2
    assert "no GPU found" in run.stderr

    tests = [bundle / "bin" / "foothill_tests", "--gtest_list_tests"]
    listed = subprocess.run(tests, env=bare, capture_output=True, text=True, check=True).stdout.split()
    for pattern in ":".join([check.ATTENTION, check.ENGINE, check.OTHER_KERNELS]).split(":"):
        assert fnmatch.filter(listed, pattern.partition(".")[0] + "."), pattern

    binaries = [*bundle.glob("bin/*"), *bundle.glob("lib64/*")]
    found = subprocess.run(["ldd", *binaries], env=bare, capture_output=True, text=True, check=True).stdout
    outside = {line.split(".so")[0].strip() for line in found.splitlines() if "=>" in line and str(bundle) not in line}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libcublasLt"}
