"""What a program built against Foothill depends on. Run this file to add today's surface to frozen.txt.

A line there is an exported symbol, or a C++ expression over the public headers and its value.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
INCLUDE = ROOT / "include"
FROZEN = Path(__file__).with_name("frozen.txt")
LIBRARY = Path(os.environ.get("FOOTHILL_BUILD", ROOT / "build" / "full")) / "lib64" / "libfoothill.so"

# A pointer to a virtual function holds its offset in the table, plus 1 on x86-64.
PRELUDE = """
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <type_traits>
template <class T> long slot(T method) { long word; std::memcpy(&word, &method, sizeof word); return word / 8; }
#define has_type(name, ...) std::is_same<decltype(name), __VA_ARGS__>::value
#define is_declared(name) [] { using ::name; return 1; }()
"""


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr[:4000])
    return done.stdout


def compile_with_headers(compiler, include, body, *flags):
    headers = "".join(f'#include "{path}"\n' for path in sorted(include.rglob("*.h")))
    options = "-std=c++11", "-w", f"-I{include}", f"-I{include / 'aclnn'}", *flags
    return run(compiler, *options, "-x", "c++", "-", text=headers + body)


def exported_symbols():
    names = (line.split()[-1] for line in run("nm", "-D", "--defined-only", LIBRARY).splitlines())
    return {name for name in names if "@@" in name and not name.endswith("FOOTHILL_PRIVATE")}


def evaluate(expressions, include=INCLUDE):
    prints = "".join(f'std::printf("%lld\\n", static_cast<long long>({each}));\n' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "values")
        compile_with_headers(
            os.environ.get("CXX", "c++"), include, f"{PRELUDE}int main() {{\n{prints}}}", "-o", program
        )
        return dict(zip(expressions, run(program).split(), strict=True))


def read_frozen():
    lines = FROZEN.read_text().splitlines()
    return {line for line in lines if " == " not in line}, dict(line.split(" == ") for line in lines if " == " in line)


def public_declarations(include):
    current = ""

    def fill_in_file(node):  # clang names a location's file only where it changes
        nonlocal current
        if "offset" in node:
            current = node.setdefault("file", current)
        return node

    dump = compile_with_headers("clang++-19", include, "", "-fsyntax-only", "-Xclang", "-ast-dump=json")
    for node in json.loads(dump, object_hook=fill_in_file)["inner"]:
        place = node["loc"].get("expansionLoc", node["loc"])
        if place.get("file", "").startswith(str(include)):
            yield node


def members_of(record, name):
    yield from (f"sizeof({name})", f"alignof({name})")
    public, members = record["tagUsed"] != "class", []
    for member in record.get("inner", []):
        public = member["access"] == "public" if member["kind"] == "AccessSpecDecl" else public
        members += [member] if public and not member.get("isImplicit") else []
    for member in members:
        full = f"{name}::{member.get('name')}"
        if member["kind"] == "FieldDecl":
            yield from (f"offsetof({name}, {member['name']})", f"sizeof({full})")
        elif member["kind"] == "CXXMethodDecl" and member.get("virtual"):
            yield f"slot(&{full})"
    yield from expressions_of(members, f"{name}::", in_class=True)


def expressions_of(nodes, scope="", in_class=False):
    typedef_of = {
        inner["ownedTagDecl"]["id"]: node["name"]
        for node in nodes
        if node["kind"] == "TypedefDecl"
        for inner in node["inner"]
        if "ownedTagDecl" in inner
    }
    for node in nodes:
        kind, inner, own = node["kind"], node.get("inner", []), node.get("name") or typedef_of.get(node["id"], "")
        name, type_name = scope + own, node.get("type", {}).get("qualType", "")
        if kind == "LinkageSpecDecl":
            yield from expressions_of(inner, scope)
        elif kind == "NamespaceDecl" and own not in ("std", "detail"):
            yield from expressions_of(inner, f"{name}::")
        elif kind == "EnumDecl":
            yield from [f"sizeof({name})"] if own else []
            prefix = f"{name}::" if node.get("scopedEnumTag") else scope
            yield from (prefix + each["name"] for each in inner if each["kind"] == "EnumConstantDecl")
        elif kind == "CXXRecordDecl" and node.get("completeDefinition") and own:
            yield from members_of(node, name)
        elif kind == "VarDecl" and "init" in node and re.fullmatch(r"const [\w ]+", type_name):
            yield name
        elif kind == "TypedefDecl" and re.fullmatch(r"u?int(\d+_t)?|void \*", type_name):
            yield f"sizeof({name})"
        elif kind == "FunctionDecl" and node.get("mangledName") == own:  # a C name says nothing of its parameters
            yield f"has_type({name}, {type_name})"
        elif kind != "NamespaceDecl" and own and not in_class and not node.get("isImplicit"):
            yield f"is_declared({name})"  # handles, aliases, templates and inline functions


def numeric_macros(include):
    for header in sorted(include.rglob("*.h")):
        yield from re.findall(r"^#define (\w+) +\(?-?\d", header.read_text(), re.MULTILINE)


def unfrozen(include=INCLUDE):
    """The exported symbols, and the expressions over the headers, that frozen.txt lacks."""
    symbols, values = read_frozen()
    expressions = dict.fromkeys([*expressions_of(list(public_declarations(include))), *numeric_macros(include)])
    return sorted(exported_symbols() - symbols), [each for each in expressions if each not in values]


def main():
    symbols, values = read_frozen()
    new_symbols, new_expressions = unfrozen()
    values |= evaluate(new_expressions)
    lines = [*sorted([*symbols, *new_symbols]), *(f"{each} == {value}" for each, value in values.items())]
    FROZEN.write_text("\n".join(lines) + "\n")
    print(f"{FROZEN.name} holds {len(lines)} facts", file=sys.stderr)


if __name__ == "__main__":
    main()
