import argparse
import dataclasses
import json
import os
import subprocess
import sys

import torch

from bench import cann, harness
from bench.sweep import attention, experts, plot, scaling
from bench.sweep.row import Row

# For each lower path, the nearest caps of PyTorch's own kernels, oneDNN and MKL.
CAPS = {
    "avx512": ("avx512", "AVX512_CORE_VNNI", "AVX512_E1"),
    "avx2": ("avx2", "AVX2", "AVX2"),
    "portable": ("default", "SSE41", "SSE4_2"),
}


def rows_on_path(path: str, rounds: int) -> list[Row]:
    """In a child, since every library reads its cap once."""
    caps = zip(("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"), CAPS[path], strict=True)
    command = [sys.executable, "-m", "bench.sweep", "--as-child", f"--rounds={rounds}"]
    output = subprocess.check_output(command, env=os.environ | dict(caps) | {"FOOTHILL_ISA": path})
    return [Row(**fields | {"case": f"{fields['case']}, on {path}"}) for fields in json.loads(output)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep")
    parser.add_argument("--rounds", type=int, default=9, help="timed runs of each contender")
    parser.add_argument("--case", default="", help="only the rows whose name holds this text")
    parser.add_argument("--plot", metavar="FILE", help="instead, draw time against density")
    parser.add_argument("--as-child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.environ.setdefault("FOOTHILL_EXTENSIONS", "1")
    torch.set_num_threads(harness.THREADS)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    rounds, wanted = arguments.rounds, arguments.case
    if arguments.plot:
        plot.draw(arguments.plot, rounds)
        return
    if arguments.as_child:
        rows = []
        if cann.kernel_name(torch.bfloat16) == os.environ["FOOTHILL_ISA"]:
            rows += [attention.run(case, rounds) for case in attention.BY_PATH]
            rows += [experts.run(case, rounds) for case in experts.BY_PATH]
        print(json.dumps([dataclasses.asdict(row) for row in rows]))
        return

    print(f"{harness.cpu_name()}, {harness.THREADS} threads; PyTorch {torch.__version__}")
    if wanted in "scaling":
        scaling.print_memory()
        scaling.print_threads(rounds)
    rows = [attention.run(case, rounds) for case in attention.CASES if wanted in str(case)]
    rows += [experts.run(case, rounds) for case in experts.CASES if wanted in str(case)]
    for path in CAPS:
        if wanted in f"on {path}" and os.uname().machine == "x86_64":
            rows += rows_on_path(path, rounds)
    harness.print_header("Worst first.", "Case", "ms", "Of the limit", "Limit", "Fastest peer", "Its time over ours")
    for row in sorted(rows, key=lambda row: row.share):
        harness.print_row(
            (row.case, f"{row.milliseconds:.2f}", f"{row.share:.0%}", row.limit, row.peer, f"{row.speedup:.2f}x")
        )


if __name__ == "__main__":
    main()
