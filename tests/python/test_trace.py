"""FOOTHILL_TRACE and FOOTHILL_CHECK on whole programs."""

import collections
import fcntl
import json
import os
import resource
import signal
import subprocess
import sys

import pytest
from reference import run_python

from bench.cann import BUILD
from foothill import _native


def run_example(*command, preexec_fn=None, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    program = BUILD / "bin" / command[0]
    return subprocess.run(
        [program, *command[1:]], env=environment, capture_output=True, text=True, timeout=120, preexec_fn=preexec_fn
    )


def events_of(path):
    return json.loads(path.read_text())["traceEvents"]


def ranks_in(mode):
    if mode == "processes" and not (BUILD / "lib64" / "libfoothill_gloo.so").exists():
        pytest.skip("built without Gloo")
    return "expert_layer", mode


@pytest.mark.parametrize("command", ["video_attention 1", "causal_prefill", "threads", "processes"])
def test_the_examples_give_no_finding(command):
    words = ranks_in(command) if command in ("threads", "processes") else command.split()
    done = run_example(*words, FOOTHILL_CHECK=1)
    assert done.returncode == 0, done.stderr
    assert "foothill: check:" not in done.stderr


@pytest.mark.parametrize("mode", ["threads", "processes"])
def test_each_rank_has_its_tracks_in_one_file(tmp_path, mode):
    path = tmp_path / 'a "trace" é.json'
    assert run_example(*ranks_in(mode), FOOTHILL_TRACE=path).returncode == 0
    events = events_of(path)
    groups = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}
    tracks = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
    layers = [each for each in events if each["name"] == "aclnnAlltoAllAllGatherBatchMatMul"]
    assert len({each["pid"] for each in layers}) == 8
    for layer in layers:
        assert groups[layer["pid"]].startswith("rank ")
        assert tracks[layer["pid"], layer["tid"]].startswith("stream ")
        experts, hidden, columns = json.loads(layer["args"]["weight"].lstrip("BFLOAT16"))
        rows = json.loads(layer["args"]["y1Out"].lstrip("BFLOAT16"))[1]
        assert layer["args"]["FLOPs"] == 2 * experts * rows * hidden * columns
        assert layer["args"]["GFLOP/s"] == pytest.approx(layer["args"]["FLOPs"] / layer["dur"] / 1e3)
    names = {each["name"] for each in events}
    assert {"aclrtMemcpy", "copy", "matmul", "wait to receive"} <= names
    assert any(name.startswith("wait for stream") for name in names)


OVERLAP = """
import ctypes, torch
from bench.cann import Operator, check, library

def group(*devices):
    comms = (ctypes.c_void_p * len(devices))()
    check(library.HcclCommInitAll(len(devices), (ctypes.c_int32 * len(devices))(*devices), comms))
    name = ctypes.create_string_buffer(128)
    check(library.HcclGetCommName(ctypes.c_void_p(comms[0]), name))
    return name.value.decode()

ep, calls = group(0, 1), []
for device in 0, 1:
    check(library.aclrtSetDevice(device))
    x, weight, y = (torch.ones(shape).bfloat16() for shape in ((8, 256, 512), (4, 512, 16), (4, 512, 16)))
    arguments = x, weight, None, ep, group(device), 2, 1, 0, 0, y, None, None
    calls.append(Operator("aclnnAlltoAllAllGatherBatchMatMul", *arguments))
    calls[-1].launch(None)
for device in 0, 1:
    check(library.aclrtSetDevice(device) or library.aclrtSynchronizeDevice())

q, out = (torch.ones(1, 2, 200, 64).bfloat16() for _ in range(2))
mask = torch.tensor([[[[1, 0], [1, 1]], [[0, 0], [0, 1]]]], dtype=torch.int8)
settings = "BNSD", "BNSD", 2, 2, 1.0, 0, 0, 2**31 - 1, 2**31 - 1, 0
Operator("aclnnBlockSparseAttention", q, q, q, mask, *[None] * 5, *settings, out, None)()
"""


def test_overlap_shows_and_only_kept_scores_count(tmp_path):
    path = tmp_path / "trace.json"
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    run_python("-c", OVERLAP, FOOTHILL_TRACE=str(path), FOOTHILL_EXTENSIONS="1", PYTHONPATH=root)
    events = events_of(path)
    flights = collections.defaultdict(list)
    for each in events:
        if each["name"].startswith("in flight"):
            flights[each["pid"], each["id2"]["local"]].append(each["ts"])
    hidden = [
        any(pid == each["pid"] and start < each["ts"] < end - each["dur"] for (pid, _), (start, end) in flights.items())
        for each in events
        if each["name"] == "matmul"
    ]
    assert len(hidden) == 8
    assert sum(hidden) >= 4

    (attention,) = (each for each in events if each["name"] == "aclnnBlockSparseAttention")
    assert attention["args"]["FLOPs"] == 4 * 64 * (200 * 201 // 2 + 72 * 73 // 2)
    (kernel,) = (each["args"]["kernel"] for each in events if each["name"] == "attention")
    assert kernel == _native.kernel_names(False)["bf16"]


def test_an_earlier_trace_is_replaced_and_other_files_are_not(tmp_path):
    path = tmp_path / "trace.json"
    counts = set()
    for _ in range(2):
        assert run_example("causal_prefill", FOOTHILL_TRACE=path).returncode == 0
        counts.add(len(events_of(path)))
    assert len(counts) == 1

    path.write_text('{"notes": 1}')
    for target, cause in (
        (path, "other than a Foothill trace"),
        (tmp_path / "no" / "t", "No such"),
        (tmp_path, "directory"),
    ):
        done = run_example("causal_prefill", FOOTHILL_TRACE=target)
        assert done.returncode != 0
        assert cause in done.stderr
    assert path.read_text() == '{"notes": 1}'


FILLS = """
import ctypes, sys
library, block, size = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_size_t(64)
assert library.aclInit(None) == library.aclrtSetDevice(0) == library.aclrtMalloc(ctypes.byref(block), size, 0) == 0
for line in sys.stdin:
    print(library.aclrtMemset(block, size, 0, size), flush=True)
"""


@pytest.mark.parametrize(("locked_from", "locked_until", "kept"), [(0, 2, 4), (1, 3, 4), (1, 4, 4), (1, 5, 1)])
def test_a_process_that_keeps_the_trace_locked_holds_nobody_up(tmp_path, locked_from, locked_until, kept):
    """The steps are four fills, the first with the start of the process, and then its exit."""
    path = tmp_path / "trace.json"
    command = ["timeout", "60", sys.executable, "-c", FILLS, BUILD / "lib64" / "libfoothill.so"]
    environment = os.environ | {"FOOTHILL_TRACE": str(path), "ASCEND_GLOBAL_LOG_LEVEL": "3"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with path.open("w") as file:
        for step in range(5):
            fcntl.lockf(file, fcntl.LOCK_EX if locked_from <= step < locked_until else fcntl.LOCK_UN, 1, 1)
            if step == 0:
                child = subprocess.Popen(command, env=environment, text=True, **pipes)
            if step < 4:
                print(file=child.stdin, flush=True)
                assert child.stdout.readline() == "0\n"
        errors = child.communicate()[1]
    assert child.returncode == 0
    assert sum(each["name"] == "aclrtMemset" for each in events_of(path)) == kept
    assert ("another process kept it locked" in errors) == (kept < 4)


def test_a_full_disk_ends_the_trace_and_not_the_program(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

    done = run_example("causal_prefill", FOOTHILL_TRACE=tmp_path / "trace.json", preexec_fn=limit_files)
    assert done.returncode == 0
    assert done.stderr.count("ends early") == 1
    assert len(events_of(tmp_path / "trace.json")) > 1
