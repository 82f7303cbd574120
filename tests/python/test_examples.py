import re
from pathlib import Path

import pytest
from reference import run_python, torchrun

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.slow


def test_gpt2_error_grows_as_blocks_are_dropped():
    output = run_python(EXAMPLES / "gpt2_blocks.py").stdout
    errors = [float(error) for error in re.findall(r"^Foothill.* (\S+e\S+) ", output, re.MULTILINE)]
    assert len(errors) == 5
    assert errors == sorted(errors)
    assert errors[0] < 4e-3


def test_dense_prefill_has_sdpas_perplexity_and_the_plot_is_kept(tmp_path):
    command = EXAMPLES / "sparse_prefill.py", "--tokens", 1024, "--density", 1, 0.4, "--plot", tmp_path / "plot.png"
    stock, dense, sparse = map(float, re.findall(r"(?:dense|kept) +(\S+)", run_python(*command).stdout))
    assert dense == pytest.approx(stock, rel=0.01)
    assert dense < sparse < 2 * dense
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "exists already" in run_python(*command, check=False).stderr


def test_fine_tuning_learns_as_it_does_with_sdpa(tmp_path):
    command = EXAMPLES / "fine_tune.py", "--tokens", 256, "--steps", 12, "--plot", tmp_path / "plot.png"
    result = run_python(*command, timeout=900)
    rows = re.findall(r"(?:dense|kept) +(\S+) +(\S+)", result.stdout)
    stock, dense, sparse = ([*map(float, row)] for row in rows)
    assert dense[0] == pytest.approx(stock[0], abs=1e-3)
    assert dense[1] == pytest.approx(stock[1], abs=0.1)  # their dropout differs
    assert 0 < abs(sparse[0] - dense[0]) < 0.5
    assert all(after < before - 0.1 for before, after in (stock, dense, sparse))
    assert "36/36" in result.stderr
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "exists already" in run_python(*command, check=False).stderr


def test_expert_layer_under_torchrun():
    assert "ep=2, tp=2" in torchrun(4, EXAMPLES / "expert_layer.py").stdout
