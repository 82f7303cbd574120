"""Removing or changing anything in frozen.txt breaks programs. Adding to the public surface does not."""

import shutil

import pytest
import surface

SYMBOLS, VALUES = surface.read_frozen()


def test_no_exported_symbol_is_gone():
    assert SYMBOLS
    assert not SYMBOLS - surface.exported_symbols()


def test_values_layouts_and_signatures_are_unchanged():
    assert surface.evaluate(list(VALUES)) == VALUES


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
