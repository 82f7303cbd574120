"""llama.cpp's own tests of its CANN backend, against its CPU backend."""

import re

import pytest
from backend_ops import claimed_cases, run_operation

pytestmark = pytest.mark.llama

# The cases that llama.cpp describes wrongly, each with how it may fail. docs/llama-cpp.md has the reasons.
MISDESCRIBED = {
    r"MUL_MAT_ID\(.*skip=1": "of index is -1",
    r"CONCAT\(type=q": "aclnnCat: out is",
    r"SET_ROWS\(type_src=f16,type_dst=f32": r"^\[SET_ROWS\]|a multiple of 4 bytes",
    r"GET_ROWS\(type=q8_0,.*vs0=1": r"^\[GET_ROWS\]",
    r"SWIGLU_CLAMP\(type=bf16": r"ERR = 0\.00000",
    r"ADD\(type=f8_e4m3": "self is UNDEFINED",
    r"TIMESTEP_EMBEDDING\(.*dim=[17],": "aclnnCat: out is",
    r"ROPE\(type=f32,ne_a=\[\d+,8,512,1\],n_dims=\d{3},": "^status -",
    r"FLASH_ATTN_EXT\(.*nr23=\[8,4\].*mask_ne23=\[2,2\]": "does not cover the scores",
}


def is_excused(name, failure):
    return any(re.match(case, name) and re.search(how, failure) for case, how in MISDESCRIBED.items())


def test_every_claimed_case_passes_unless_it_is_misdescribed():
    outcomes = {}
    for operation in claimed_cases():
        outcomes |= run_operation(operation)
    failures = {name: failure for name, failure in outcomes.items() if failure}
    print(f"test-backend-ops: {len(outcomes) - len(failures)} of {len(outcomes)} distinct cases pass")
    assert {name: failure for name, failure in failures.items() if not is_excused(name, failure)} == {}
    assert len(outcomes) - len(failures) > 5400  # so that a run which skips most cases cannot pass
