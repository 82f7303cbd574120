"""A CANN-shaped tree of links into the installed package. A wheel holds no links, and its folder may be read-only."""

import contextlib
import hashlib
import os
import shlex
from pathlib import Path

from foothill import _native

PACKAGE = Path(_native.__file__).parent


def default_directory() -> Path:
    """One for each installed copy."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "foothill" / hashlib.sha256(bytes(PACKAGE)).hexdigest()[:12]


def link_tree(directory: Path) -> Path:
    """Returns the root of the tree. Nothing that is already there is replaced."""
    names = PACKAGE / "share" / "tree_links"
    if not names.exists():
        raise RuntimeError(f"{PACKAGE} holds no headers: install the package with pip, or use `make install`")
    root = directory.absolute() / "foothill"
    if any(separator in str(root) for separator in ":;"):
        raise ValueError(f"{root} has a colon or a semicolon, which a search path cannot hold: choose another --dir")
    links = {root / name: PACKAGE / name for name in ("bin", "include", "share", "set_env.sh")}
    links |= {root / "lib64" / file.name: file for file in (PACKAGE / "lib64").iterdir()}
    for path, relative in map(str.split, names.read_text().splitlines()):
        within = Path(os.path.normpath((root / path).parent / relative))
        links[root / path] = links.get(within, within)
    # The loader looks for the libraries that auditwheel bundled relative to the link, and not to its target.
    links |= {root.parent / bundled.name: bundled for bundled in PACKAGE.parent.glob("foothill.libs")}

    for link, target in links.items():
        if os.path.lexists(link) and link.resolve() != target.resolve():
            raise FileExistsError(f"{link} exists and is not a link to {target}: remove it, or choose another --dir")
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(target)
    return root


def shell_settings(root: Path) -> str:
    """What set_env.sh exports, for any POSIX shell."""
    lines = [line.strip() for line in (root / "set_env.sh").read_text().splitlines()]
    exports = [line for line in lines if line.startswith("export ")]
    return "\n".join(
        [f"foothill_root={shlex.quote(str(root))};", *(f"{line};" for line in exports), "unset foothill_root"]
    )
