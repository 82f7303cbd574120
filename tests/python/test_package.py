"""The shape of the package itself."""

import ast
import graphlib
from pathlib import Path

import foothill


def imports_of(path, modules):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "foothill":
            yield from (
                name.name if name.name in modules else "__init__" for name in node.names if name.name != "_native"
            )
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("foothill."):
            yield node.module.split(".")[1]
        elif isinstance(node, ast.Import):
            yield from ("__init__" for name in node.names if name.name.split(".")[0] == "foothill")


def test_no_import_goes_round_in_a_cycle():
    paths = {path.stem: path for path in Path(foothill.__file__).parent.glob("*.py")}
    graph = {module: set(imports_of(path, paths)) for module, path in paths.items()}
    assert "_attention_ops" in graph["_attention_launch"]
    graphlib.TopologicalSorter(graph).prepare()
