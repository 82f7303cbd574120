"""The `foothill` command."""

import argparse
import importlib.metadata
import os
import sys
from pathlib import Path

from foothill import _bench, _native, _toolkit

_SETTING_PREFIXES = ("FOOTHILL_", "ASCEND_", "HCCL_")
_CPUINFO = Path("/proc/cpuinfo")


def _kernels(*, cuda: bool) -> str:
    return ", ".join(f"{name} for {dtype}" for dtype, name in _native.kernel_names(cuda).items())


def _cpu_path() -> str:
    kernels = _kernels(cuda=False)
    if "amx_bf16" not in _CPUINFO.read_text().split() or "amx for" in kernels:
        return kernels
    if os.environ.get("FOOTHILL_ISA") == "amx":
        return f"{kernels}; this CPU has AMX, but Linux refused it"
    return f"{kernels}; FOOTHILL_ISA=amx turns on this CPU's AMX, a path not yet tried on real hardware"


def _print_info(_arguments: argparse.Namespace) -> None:
    backend, devices, threads = _native.settings()
    try:
        cuda = _kernels(cuda=True)
    except RuntimeError as error:
        cuda = f"not available: {error}"
    torch = next((each.version for each in importlib.metadata.distributions(name="torch")), "not installed")
    settings = [f"{name}={value!r}" for name, value in sorted(os.environ.items()) if name.startswith(_SETTING_PREFIXES)]
    rows = {
        "Foothill": f"{_native.version} in {_toolkit.PACKAGE}",
        "Backend": f"{backend} for CANN programs; in Python, the device of the tensors",
        "CPU path": _cpu_path(),
        "CUDA": cuda,
        "Devices": f"{devices} virtual",
        "Threads": threads or len(os.sched_getaffinity(0)),
        "PyTorch": torch,
        "Settings": f"\n{'':<10}".join(settings) or "all at their defaults",
    }
    for name, value in rows.items():
        print(f"{name:<10}{value}")


def _print_env(arguments: argparse.Namespace) -> None:
    print(_toolkit.shell_settings(_toolkit.link_tree(arguments.dir or _toolkit.default_directory())))


def main() -> None:
    parser = argparse.ArgumentParser(prog="foothill", description="CANN's operators on ordinary processors.")
    parser.add_argument("--version", action="version", version=f"foothill {_native.version}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    command("info", "show the backend, the CPU path, the devices and the settings").set_defaults(run=_print_info)
    env = command("env", 'link a CANN-shaped tree and print its settings, for eval "$(foothill env)"')
    env.add_argument("--dir", type=Path, help="where the links go (default: under ~/.cache/foothill)")
    env.set_defaults(run=_print_env)
    bench = command("bench", "time block-sparse attention on a shape, beside PyTorch's SDPA if that is installed")
    _bench.add_arguments(bench)
    bench.set_defaults(run=_bench.run)

    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except (OSError, ValueError, RuntimeError, MemoryError) as error:
        sys.exit(f"foothill: {error}")


if __name__ == "__main__":
    main()
