"""Sizes are whole numbers, and means have many digits. So even with more clusters than equations,
lattice reduction finds the few whole combinations of means that cancel."""

from collections.abc import Iterator

import numpy as np
from flint import fmpz_mat

from unmean.arrays import Floats

_UNIT = 64  # so that rounding to integers loses nothing
_GAP = 8  # times longer than a relation, that every other short vector must be
_SPARE_BITS = 4  # an unknown
_BEYOND_CHANCE = 14  # bits by which all those others together must be longer


def relations(design: Floats) -> Iterator[Floats]:
    """Each set of the shortest whole x that stand well apart from all others, as rows, the smallest
    set first. The first row of `design @ x` counts records and must be 0; in the others, a miss of
    1 weighs as much as a coefficient of 1."""
    unknowns = design.shape[1]
    sharpness = np.log2(np.maximum(np.abs(design[1:]).max(axis=1), 1))
    if sharpness.sum() < _SPARE_BITS * unknowns:
        return
    counting = design[0] * 2.0 ** np.ceil(sharpness.max() + _BEYOND_CHANCE)
    rows = np.rint(_UNIT * np.column_stack([np.eye(unknowns), design[1:].T, counting]))
    reduced = fmpz_mat([list(map(int, row)) for row in rows]).lll()
    vectors = np.array([list(map(float, row)) for row in reduced.tolist()]) / _UNIT
    vectors = vectors[vectors[:, -1] == 0]
    bits = np.log2(np.linalg.norm(vectors, axis=1))
    whole, bits = vectors[bits.argsort(), :unknowns], np.sort(bits)
    for cut in np.flatnonzero(np.diff(bits) >= np.log2(_GAP)):
        if (bits[cut + 1 :] - bits[cut]).sum() >= _BEYOND_CHANCE:
            yield whole[: cut + 1]
