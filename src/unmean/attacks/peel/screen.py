"""The checks that any real record passes, applied to a batch of combinations."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints, Mask, dense, sparse_if_large
from unmean.attacks.equations.cells import Cells, Paths
from unmean.attacks.equations.squares import Squares
from unmean.attacks.peel.basis import Combinations
from unmean.attacks.peel.residual import Residual
from unmean.attacks.peel.ties import settle_ties

_FEW = 3  # records in a row, above which its mean is sure to stay in the range


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidates:
    """Entry c of every field belongs to candidate c."""

    place: Ints  # its place in the batch
    combinations: Floats  # (C, R)
    sizes: Floats
    values: Floats  # (C, d): the combination's sum over its count
    errors: Floats  # (C, d)
    errors_before_snap: Floats  # (C, d) they tell how easily a mean lands on the grid
    uses: Floats  # (C, F) records taken out of the combination
    member: Floats  # (C, R) the value's own column of W
    doubt: Mask  # (C, R)
    weight: Floats  # what the combination gives that column: 1, or a divisor of the size
    rows: Ints  # this and the next four are its `Paths`
    runners_up: Ints
    gaps: Floats
    unsure: Mask
    distances: Floats
    overruled: Floats  # the widest of those gaps that it had to be put across
    broken: Mask  # (C, relations) those that it would count in
    confirmed: Mask  # by the disclosed squares

    def __len__(self) -> int:
        return len(self.place)

    @classmethod
    def joined(cls, batches: list["Candidates"]) -> "Candidates":
        return cls(
            **{
                entry.name: np.concatenate([getattr(batch, entry.name) for batch in batches])
                for entry in fields(cls)
            }
        )

    def only(self, chosen: Mask | Ints) -> "Candidates":
        return Candidates(**{name: entries[chosen] for name, entries in vars(self).items()})


def screen(batch: Combinations, residual: Residual, relations: Any) -> Candidates:
    """Keep the combinations whose mean lies in the range and in cells that fit its derivation."""
    system = residual.system
    sizes = batch.sizes[:, None]
    weights = sparse_if_large(batch.weights)
    uses = residual.uses(weights)
    values = weights @ residual.sums / sizes + system.cells.centre
    errors = residual.errors(weights, uses) / sizes
    kept = np.flatnonzero(system.plausible.holds(values, errors).all(axis=1))
    if sparse.issparse(weights):  # then most rounds are no part of most combinations
        counted, unsure = system.cells.counted_in(weights[kept], values[kept], errors[kept])
        kept = kept[unsure | ((counted >= 1) & (batch.sizes[kept] % np.maximum(counted, 1) == 0))]
    combinations, sizes, values, errors = (
        dense(weights[kept]),
        batch.sizes[kept],
        values[kept],
        errors[kept],
    )

    on_grid, before_snap = ~system.domain.off_grid(values, 1, errors).any(axis=1), errors.copy()
    values[on_grid], errors[on_grid] = system.domain.snap(values[on_grid], errors[on_grid])
    paths = system.cells.paths(values, errors)
    nearest = paths.rows.copy()
    if paths.unsure.any():
        settle_ties(paths, combinations, dense(relations))
    member = system.cells.membership(paths.rows)
    doubt = residual.doubtful_rows(paths.rows, paths.runners_up, paths.unsure)
    weight = (combinations * member).sum(axis=1)
    fits = (weight == 1) | ((weight > 1) & on_grid & (sizes % np.maximum(weight, 1) == 0))
    broken = (relations @ member.T).T != 0
    if doubt.any():
        broken &= (abs(relations) @ doubt.T.astype(np.float32)).T == 0
    confirmed = np.zeros(len(kept), dtype=bool)
    if (squares := residual.squares) is not None:
        miss, slack = _misses(squares, residual, combinations, uses[kept], values, errors, sizes)
        fits &= (miss <= slack) | (sizes > 1)
        confirmed = (miss <= slack) & (slack <= squares.telling) & on_grid
    return Candidates(
        place=kept,
        combinations=combinations,
        sizes=sizes,
        values=values,
        errors=errors,
        errors_before_snap=before_snap,
        uses=uses[kept],
        member=member,
        doubt=doubt,
        weight=weight,
        **vars(paths),
        overruled=np.where(paths.rows != nearest, paths.gaps, 0).max(axis=1, initial=0),
        broken=broken,
        confirmed=confirmed,
    ).only(fits)


def keep_apart(candidates: Candidates, chosen: Ints, relations: Floats, cells: Cells) -> None:
    """Puts each of the chosen, where its cluster is in doubt, outside the others' combinations.
    Records that are seen at once cannot count in each other's."""
    for index in chosen:
        others = candidates.combinations[chosen[chosen != index]]
        if not (others @ candidates.member[index]).any():
            continue
        paths = Paths(*(getattr(candidates, entry.name)[[index]] for entry in fields(Paths)))
        combination, zeros = candidates.combinations[[index]], np.vstack([relations, others])
        settle_ties(paths, combination, zeros)
        member = cells.membership(paths.rows)[0]
        if combination @ member == 1 and not (zeros @ member).any():
            candidates.member[index] = member


def _misses(
    squares: Squares,
    residual: Residual,
    combinations: Floats,
    uses: Floats,
    values: Floats,
    errors: Floats,
    sizes: Floats,
) -> tuple[Floats, Floats]:
    """How far each combination's squares are from its value's, and how far they may be."""
    centre = residual.system.cells.centre
    taken = uses @ ((residual.values - centre) ** 2).sum(axis=1)
    own = sizes * ((values - centre) ** 2).sum(axis=1)
    slack = np.abs(combinations) @ squares.errors + 4 * sizes * (
        np.abs(values - centre) * errors
    ).sum(axis=1)
    return np.abs(combinations @ squares.sums - taken - own), slack


def leaves_rows_possible(
    residual: Residual, value: Floats, error: Floats, rows: Ints, copies: float
) -> bool:
    """Taking a record out must leave no negative count, and no mean outside the range."""
    system = residual.system
    left = residual.counts[rows] - copies
    if (left < 0).any():
        return False
    small = left <= _FEW
    rows, left = rows[small], left[small, None]
    if not len(rows):
        return True
    centre = system.cells.centre
    sums = residual.sums[rows] - copies * (value - centre)
    unit = np.zeros((len(rows), len(residual.counts)))
    unit[np.arange(len(rows)), rows] = 1
    slack = residual.errors(unit, residual.uses(unit)) + copies * error
    emptied = left[:, 0] == 0
    if (np.abs(sums[emptied]) > slack[emptied]).any():
        return False
    sums, left, slack = sums[~emptied], left[~emptied], slack[~emptied]
    return bool(system.domain.holds(sums / left + centre, slack / left).all())
