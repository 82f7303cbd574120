import argparse
import dataclasses
import json
import os

import torch

from bench import cann, harness
from bench.suites import sweep
from bench.sweep import attention, experts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep")
    parser.add_argument("--rounds", type=int, default=9, help="timed runs of each contender")
    parser.add_argument("--case", default="", help="only the rows whose name holds this text")
    parser.add_argument("--plot", metavar="FILE", help="instead, draw time against density")
    parser.add_argument("--as-child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    harness.set_up()
    rounds = arguments.rounds
    if arguments.plot:
        from bench.sweep import plot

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
    sweep.run(harness.Options(rounds, arguments.case, peers=True))


if __name__ == "__main__":
    main()
