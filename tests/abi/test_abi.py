"""Removing or changing anything in frozen.txt breaks programs, so all that is public must be in it."""

import shutil

import pytest
import surface

SYMBOLS, VALUES = surface.read_frozen()


def test_no_exported_symbol_is_gone():
    assert SYMBOLS
    assert not SYMBOLS - surface.exported_symbols()


def test_values_layouts_and_signatures_are_unchanged():
    assert surface.evaluate(list(VALUES)) == VALUES


def test_every_public_name_is_frozen():
    symbols, expressions = surface.unfrozen()
    if missing := symbols + expressions:
        pytest.fail(
            f"Public, but not in frozen.txt: {', '.join(missing)}. If they are meant to be public for good, run "
            f"FOOTHILL_BUILD={surface.LIBRARY.parents[1]} python {surface.__file__}"
        )


def test_a_new_name_is_noticed(tmp_path, monkeypatch):
    include = shutil.copytree(surface.INCLUDE, tmp_path / "include")
    (include / "added.h").write_text(
        "#define ADDED_LIMIT 3\n"
        "enum { ADDED_MODE };\n"
        "typedef struct addedHandle addedHandle;\n"
        'extern "C" int addedCall(int);\n'
        "namespace atb { template <class T> void Added(T); }\n"
    )
    monkeypatch.setattr(surface, "exported_symbols", lambda: SYMBOLS | {"addedCall@@FOOTHILL_1"})
    symbols, expressions = surface.unfrozen(include)
    assert symbols == ["addedCall@@FOOTHILL_1"]
    assert set(expressions) >= {
        "ADDED_LIMIT",
        "ADDED_MODE",
        "is_declared(addedHandle)",
        "has_type(addedCall, int (int))",
        "is_declared(atb::Added)",
    }


@pytest.mark.slow
def test_a_changed_header_is_noticed(tmp_path):
    include = shutil.copytree(surface.INCLUDE, tmp_path / "include")
    for header, old, new in (
        ("acl/acl_base.h", "ACL_BF16 = 27", "ACL_BF16 = 28, ACL_ADDED = 99"),
        ("acl/acl_rt.h", "aclrtSetDevice(int32_t", "aclrtSetDevice(int64_t"),
    ):
        (include / header).write_text((include / header).read_text().replace(old, new))
    values = surface.evaluate(list(VALUES), include)
    changed = {each for each in VALUES if values[each] != VALUES[each]}
    assert changed == {"ACL_BF16", "has_type(aclrtSetDevice, aclError (int32_t))"}
