import re
from pathlib import Path

import pytest
from reference import run_python

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.slow


def test_gpt2_error_grows_as_blocks_are_dropped():
    output = run_python(EXAMPLES / "gpt2_blocks.py").stdout
    errors = [float(error) for error in re.findall(r"^Foothill.* (\S+e\S+) ", output, re.MULTILINE)]
    assert len(errors) == 5
    assert errors == sorted(errors)
    assert errors[0] < 4e-3
