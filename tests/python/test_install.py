"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FOOTHILL_BUILD", ROOT / "build" / "full"))
OUTSIDE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}

USE = """
import numpy as np, foothill
x = np.ones((1, 1, 200, 64), np.float16)
assert (foothill.block_sparse_attention(x, x, 3 * x, foothill.masks.causal(200)) == 3).all()
print(open("/proc/self/maps").read())
"""

PROGRAM = """
#include "acl/acl.h"
int main(void) { return aclInit(NULL) || aclrtSetDevice(0) || aclFinalize(); }
"""


def run(*command, cwd, check=True, **settings):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=OUTSIDE | settings, capture_output=True, text=True)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def build_cann_program(folder, *foothill):
    (folder / "main.c").write_text(PROGRAM)
    script = """eval "$("$@" env)" && cc main.c -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64" -lascendcl"""
    run("sh", "-c", script + " && ./a.out", "sh", *foothill, cwd=folder, XDG_CACHE_HOME=str(folder / "it's a $cache"))


@pytest.fixture
def site(tmp_path):
    """A folder that holds what a wheel would, from the build at hand."""
    package = tmp_path / "foothill"
    shutil.copytree(ROOT / "python" / "foothill", package)
    for component in "Unspecified", "python":
        run("cmake", "--install", BUILD, "--prefix", package, "--component", component, cwd=tmp_path)
    for link in filter(Path.is_symlink, list(package.rglob("*"))):
        link.unlink()
    return tmp_path


def test_env_builds_a_cann_program_and_can_be_repeated(site):
    for _ in range(2):
        build_cann_program(site, sys.executable, "-m", "foothill")


def test_env_replaces_nothing(site):
    mine = site / "tree/foothill/lib64/libopapi.so"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    result = run(sys.executable, "-m", "foothill", "env", "--dir", "tree", cwd=site, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "libopapi.so exists" in result.stderr
    assert mine.read_text() == "mine"


def test_missing_system_packages_are_named(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("hwy", "TBB")]
    result = run("cmake", "-S", ROOT, "-G", "Ninja", *hidden, cwd=tmp_path, check=False)
    assert "apt-get install libhwy-dev libtbb-dev" in result.stderr


def install_and_use(folder, what):
    """Into a new environment, which has no PyTorch. Returns the files that the package loaded."""
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", what, cwd=folder)
    assert "not installed" in run("venv/bin/foothill", "info", cwd=folder).stdout
    run("venv/bin/foothill", "bench", "--tokens", "256", cwd=folder)
    build_cann_program(folder, "venv/bin/foothill")
    return {line.split()[-1] for line in run("venv/bin/python", "-c", USE, cwd=folder).stdout.splitlines() if line}


@pytest.mark.slow
@pytest.mark.parametrize("source", [ROOT, f"git+file://{ROOT}"], ids=["folder", "git"])
def test_source_install(tmp_path, source):
    if source != ROOT and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    install_and_use(tmp_path, source)


@pytest.mark.slow
def test_wheel_is_self_contained(tmp_path):
    run(ROOT / "scripts/build-wheel", sys.executable, "dist", cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("*manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"foothill/py.typed", "foothill/include/acl/acl.h", "foothill/lib64/libfoothill.so"} <= set(names)
    assert "foothill/lib64/libascendcl.so" not in names
    bundled = [file for file in install_and_use(tmp_path, wheel) if "libtbb" in file or "libfmt" in file]
    assert bundled
    assert all("foothill.libs" in file for file in bundled if "malloc" not in file and "bind" not in file)
