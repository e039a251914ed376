"""Where a point's cluster is in doubt: the side that fits its derivation and the relations."""

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.cells import Paths

_LONGEST_CHAIN = 12
_MOST_CHAINED = 60  # rounds in doubt; with more, chains are slow and fit anything


def settle_ties(paths: Paths, combinations: Floats, relations: Floats) -> None:
    """Swaps rows and runners-up in place."""
    by_row = np.zeros((relations.shape[1], 1 + len(relations)), dtype=np.float32)
    by_row[:, 1:] = relations.T
    for index in np.flatnonzero(paths.unsure.any(axis=1)).tolist():
        rows, others = paths.rows[index], paths.runners_up[index]
        by_row[:, 0] = 2 * combinations[index]
        misfit = by_row[rows].sum(axis=0)
        misfit[0] -= 2
        if not misfit.any():
            continue
        unsure = np.flatnonzero(paths.unsure[index])
        pending = unsure[np.argsort(paths.gaps[index, unsure], kind="stable")]
        changes = by_row[others[pending]] - by_row[rows[pending]]
        flipped = _one_by_one(misfit, changes)
        if (misfit + flipped @ changes).any() and 1 < len(pending) <= _MOST_CHAINED:
            chain = _in_a_chain(misfit, changes)
            flipped = flipped if chain is None else chain
        moments: Ints = pending[flipped]
        rows[moments], others[moments] = others[moments], rows[moments]


def _one_by_one(misfit: Floats, changes: Floats) -> Mask:
    """The flips that each lessen the misfit, the narrowest gaps first."""
    flipped = np.zeros(len(changes), dtype=bool)
    lengths, start = np.abs(changes).sum(axis=1), 0
    while len(off := np.flatnonzero(misfit)):
        # Where all fits, a flip adds its own length: only the rest needs working out.
        there = changes[start:, off]
        saved = np.abs(there) + np.abs(misfit[off]) - np.abs(there + misfit[off])
        if not (better := saved.sum(axis=1) > lengths[start:]).any():
            break
        start += int(better.argmax()) + 1
        flipped[start - 1], misfit = True, misfit + changes[start - 1]
    return flipped


def _in_a_chain(misfit: Floats, changes: Floats) -> Mask | None:
    """Relations tie rounds together, so one flip may only help once its neighbours follow.
    None unless all fits in the end."""
    flipped = np.zeros(len(changes), dtype=bool)
    for _ in range(_LONGEST_CHAIN):
        mends = (changes @ np.sign(misfit) < 0) & ~flipped
        if not mends.any():
            return None
        best = np.where(mends, np.abs(changes + misfit).sum(axis=1), np.inf).argmin()
        flipped[best], misfit = True, misfit + changes[best]
        if not misfit.any():
            return flipped
    return None
