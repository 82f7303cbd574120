import argparse
import importlib
import os
import pkgutil

import torch

from bench import cann, harness, suites


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--rounds", type=int, default=15, help="timed runs of each contender")
    parser.add_argument("--case", default="", help="only the cases whose name holds this text")
    parser.add_argument("--no-peers", action="store_true", help="only Foothill and the limits")
    arguments = parser.parse_args()
    if unknown := set(arguments.suite) - set(names):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}: choose from {', '.join(names)}")

    os.environ.setdefault("FOOTHILL_EXTENSIONS", "1")  # not on import, where it would reach the tests too
    torch.set_num_threads(harness.THREADS)
    torch.set_grad_enabled(False)
    kernels = ", ".join(f"{cann.kernel_name(dtype)} for {name}" for dtype, name in harness.DTYPE_NAMES.items())
    print(f"{harness.cpu_name()}, {harness.THREADS} threads; kernels: {kernels}; PyTorch {torch.__version__}")
    options = harness.Options(arguments.rounds, arguments.case, not arguments.no_peers)
    for name in arguments.suite or names:
        torch.manual_seed(0)
        importlib.import_module(f"bench.suites.{name}").run(options)


if __name__ == "__main__":
    main()
