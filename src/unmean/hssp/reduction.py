"""The lattice libraries: LLL from python-flint, and BKZ from fpylll where it is installed."""

from importlib.util import find_spec

from flint import fmpz_mat

Basis = list[list[int]]


def lll(basis: Basis) -> Basis:
    return [[int(entry) for entry in row] for row in fmpz_mat(basis).lll().tolist()]


def has_bkz() -> bool:
    return bool(find_spec("fpylll") and find_spec("cysignals"))


def bkz(basis: Basis, block_size: int) -> Basis:
    from fpylll import BKZ, IntegerMatrix

    matrix = IntegerMatrix.from_matrix(basis)
    # The wheel lacks the strategy file that BKZ's presets need.
    BKZ.reduction(matrix, BKZ.Param(min(block_size, len(basis)), flags=BKZ.AUTO_ABORT))
    return [list(row) for row in matrix]
