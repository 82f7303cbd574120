"""Foothill beside its peers and the machine's limits. Run by `make bench`; docs/performance.md gives the method."""

import os

# Before PyTorch loads. Its idle threads must stop spinning within the pause between contenders, and conda-forge's
# build cannot compile FlexAttention without the second.
os.environ.setdefault("KMP_BLOCKTIME", "10")
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
