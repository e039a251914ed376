"""Attacks: functions from a transcript and what its observer knows to findings."""

import warnings

from unmean.attacks.dispatch import Attack

__all__ = ["Attack"]

# With AVX-512, OpenBLAS adds up unused lanes of a float32 product of five columns. The result is
# right, but what the stack happened to hold there can raise this.
warnings.filterwarnings("ignore", "invalid value encountered in matmul", module=r"unmean\.attacks")
