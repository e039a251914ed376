"""Where labels are sent, W is known, and linear algebra gives every determined record."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.system import System
from unmean.attacks.peel.bounds import member_bounds
from unmean.attacks.peel.grading import as_finding, grade_of, group_grade, members_of, trusted
from unmean.attacks.peel.repeats import FEW_COPIES, SURELY_DIFFERENT, Repeats
from unmean.criterion import determined, independent_rows, membership_changes
from unmean.findings import GroupSum, Recovery
from unmean.findings.model import misfit, scaled
from unmean.precision import WEIGHT_DECIMALS, ZERO_WEIGHT

_SMALL_GROUP = 3
_MOST_PLACED = 200
_ASTRAY = (
    "Some rows that the `labels` give are not nearest to their centroids, as when labels do not "
    "keep the rows in one order, so all of those rows are guesses."
)


def solve_labels(system: System, in_order: bool) -> Recovery:
    """Findings in the units sent. Unless the labels are known to be `in_order`, the cells check."""
    labels = np.array([tally.labels for tally in system.tallies])
    paths, sizes = np.unique(labels, axis=1, return_counts=True)
    changes = membership_changes(paths)
    # The same changes, as combinations of the system's rows.
    k, cells = int(labels.max()) + 1, system.cells
    slots = np.arange(len(cells)) - cells.first_rows[cells.round_of]
    rows = np.flatnonzero(slots < k)
    places = cells.round_of[rows] * k + slots[rows]
    shape = (changes.shape[0] + k, len(cells))
    differences = sparse.csr_array((np.ones(len(rows)), (places, rows)), shape)
    differences = differences - sparse.csr_array((np.ones(len(rows)), (places + k, rows)), shape)

    solved = np.flatnonzero(determined(changes))
    if not solved.size:
        return Recovery()
    lengths = np.diff(changes.indptr)
    shortest_first = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    chosen = shortest_first[independent_rows(changes[shortest_first])]
    basis = changes[chosen].astype(float)
    weights = np.linalg.solve((basis @ basis.T).toarray(), basis[:, solved].toarray()).T
    weights = np.round(weights @ differences[chosen] / sizes[solved, None], WEIGHT_DECIMALS)
    weights[np.abs(weights) < ZERO_WEIGHT] = 0
    centred = system.sums - system.counts[:, None] * cells.centre
    means = weights @ centred + cells.centre
    errors = system.errors_in(weights)
    errors += 10.0**-WEIGHT_DECIMALS * (weights != 0) @ np.abs(centred)  # from rounded weights

    repeats, found = Repeats(system), list(zip(sizes[solved].tolist(), means, errors, strict=True))
    for size, mean, error in found:
        if size > 1:
            repeats.observe(mean, error, size)
    records, groups = [], []
    for (size, mean, error), combination in zip(found, weights, strict=True):
        rows = np.flatnonzero(combination)
        terms = tuple(scaled(system.terms[row], float(combination[row])) for row in rows)
        risk = repeats.final_risk(mean, error, size) if size > 1 else 0
        if trusted(system, risk, repeat_risk=risk):
            value, bound = system.domain.snap(mean, error)
            bound = np.where(system.domain.fixes(value, bound), 1, size) * bound
            grade = grade_of(system.provable and size == 1, trust=True)
            records += [as_finding(system, value, bound, grade, "labels", terms)] * size
        elif size <= _SMALL_GROUP or (size <= FEW_COPIES and risk < SURELY_DIFFERENT):
            lower, upper = member_bounds(system, size, mean, error, None)
            grade = group_grade(system, system.provable, True, error)
            group = GroupSum(size, mean, grade, system.party, terms, lower, upper)
            groups += [group] if size <= _SMALL_GROUP else []
            records += members_of(system, group, error, repeats)
    if not (in_order or _lie_in_cells(system, means, errors, paths[:, solved].T)):
        return Recovery(tuple(replace(one, grade="guess") for one in records)) + misfit(_ASTRAY)
    return Recovery(tuple(records), tuple(groups))


def _lie_in_cells(system: System, means: Floats, errors: Floats, labels: Ints) -> bool:
    some = slice(None, None, 1 + len(means) // _MOST_PLACED)
    paths = system.cells.paths(means[some], errors[some])
    return bool((paths.unsure | (paths.rows == system.cells.first_rows + labels[some])).all())
