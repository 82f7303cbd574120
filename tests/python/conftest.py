import os

import pytest
import torch

# conda-forge's PyTorch cannot compile for the CPU without this.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
pytest.register_assert_rewrite("reference")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
