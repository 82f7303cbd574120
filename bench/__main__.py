import argparse
import importlib
import pkgutil

import torch

from bench import harness, machine, pages, suites


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each contender")
    parser.add_argument("--case", default="", help="only the cases whose name holds this text")
    parser.add_argument("--no-peers", action="store_true", help="only Foothill and the limits")
    parser.add_argument("--write", action="store_true", help=f"put the figures in {pages.PERFORMANCE} and the README")
    arguments = parser.parse_args()
    if unknown := set(arguments.suite) - set(names):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}: choose from {', '.join(names)}")
    if arguments.write and (arguments.suite or arguments.case or arguments.no_peers):
        parser.error("--write needs a whole run, so that all figures in the docs are of one commit and one machine")

    # What can fail is tried before minutes are spent.
    harness.set_up()
    modules = {name: importlib.import_module(f"bench.suites.{name}") for name in arguments.suite or names}
    if arguments.write:
        pages.check_regions(names)
        from bench.sweep import plot

    facts = machine.describe(arguments.rounds)
    print(*(f"{name}: {fact}" for name, fact in facts.items()), sep="\n")
    options = harness.Options(arguments.rounds, arguments.case, not arguments.no_peers)
    results = {}
    for name, module in modules.items():
        torch.manual_seed(0)
        results[name] = module.run(options)
    if arguments.write:
        pages.write(facts, results)
        (pages.ROOT / pages.PLOT).unlink(missing_ok=True)  # a failure must not leave another run's picture
        plot.draw(str(pages.ROOT / pages.PLOT), arguments.rounds)
        print(f"\nWrote {pages.PERFORMANCE}, {pages.README} and {pages.PLOT}")


if __name__ == "__main__":
    main()
