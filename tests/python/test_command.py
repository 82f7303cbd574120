import re
import sys

import pytest
import torch
from reference import run_python

import foothill
from foothill.__main__ import main
from foothill._bench import sdpa_forms

SMALL = "bench --tokens 200 --kv-tokens 512 --heads 2 --kv-heads 1 --head-size 32 --rounds 1"


def run(monkeypatch, line):
    monkeypatch.setattr(sys, "argv", ["foothill", *line.split()])
    main()


def test_info_shows_the_settings_in_force():
    output = run_python("-m", "foothill", "info", FOOTHILL_ISA="portable", FOOTHILL_DEVICES="3", FOOTHILL_THREADS="5")
    for expected in foothill.__version__, "portable for bf16", "3 virtual", "Threads   5", "FOOTHILL_ISA='portable'":
        assert expected in output.stdout


@pytest.mark.parametrize(("flags", "hinted"), [("avx512f amx_bf16 amx_tile", True), ("avx512f avx512_bf16", False)])
def test_info_says_how_to_turn_on_amx(monkeypatch, capsys, tmp_path, flags, hinted):
    (tmp_path / "cpuinfo").write_text(f"flags\t\t: {flags}\n")
    monkeypatch.setattr("foothill.__main__._CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr("foothill.__main__._kernels", lambda cuda: "avx512 for bf16")
    monkeypatch.delenv("FOOTHILL_ISA", raising=False)
    run(monkeypatch, "info")
    assert ("FOOTHILL_ISA=amx turns on" in capsys.readouterr().out) == hinted


def test_bad_setting_is_one_line():
    result = run_python("-m", "foothill", "info", check=False, FOOTHILL_THREADS="many")
    assert result.returncode == 1
    assert re.fullmatch("foothill: FOOTHILL_THREADS is .*\n", result.stderr)


@pytest.mark.parametrize("with_pytorch", [True, False])
def test_bench_prints_a_row_for_each_density(monkeypatch, capsys, with_pytorch):
    if not with_pytorch:
        monkeypatch.setitem(sys.modules, "torch", None)
    run(monkeypatch, SMALL + " --density 1 0.5")
    title, header, *rows = capsys.readouterr().out.splitlines()
    assert title.startswith(f"q [1, 2, 200, 32], k and v [1, 1, 512, 32], {'bf16' if with_pytorch else 'fp16'}")
    assert ("SDPA" in header) == with_pytorch
    assert [row.split()[0] for row in rows] == ["100.0%", "50.0%"]


def test_every_form_of_sdpa_gives_the_same_result():
    q, k, v = (torch.randn(2, heads, tokens, 32).bfloat16() for heads, tokens in ((6, 3), (2, 40), (2, 40)))
    forms = sdpa_forms(q, k, v)
    assert len(forms) == 4
    for form in forms:
        torch.testing.assert_close(form(), foothill.block_sparse_attention(q, k, v), atol=2e-2, rtol=2e-2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (SMALL + " --density 25", "--density is"),
        (SMALL + " --head-size 600", "expected 1 to 576"),
        (SMALL + " --batch 0", "'0' is not a whole number"),
        ("", "required: COMMAND"),
    ],
)
def test_bad_input_is_named(monkeypatch, capsys, line, message):
    with pytest.raises(SystemExit) as stopped:
        run(monkeypatch, line)
    assert stopped.value.code
    assert message in f"{stopped.value.code}{capsys.readouterr().err}"
