"""The `labels` view: W is disclosed, so linear algebra gives every determined record outright."""

import numpy as np
from scipy import sparse

from unmean.attacks.criterion import determined, independent_rows, membership_changes
from unmean.attacks.ledger import Ledger
from unmean.attacks.peel.bounds import member_bounds
from unmean.attacks.peel.grading import grade_of
from unmean.attacks.peel.repeats import risk_of_different
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import scaled

_SMALL_GROUP = 3
_MOST_REPEAT_RISK = 0.01


def has_usable_labels(ledger: Ledger) -> bool:
    return not ledger.resampled and all(
        tally.labels is not None
        and np.array_equal(np.bincount(tally.labels, minlength=len(tally.counts)), tally.counts)
        and len(tally.labels) == ledger.size
        for tally in ledger.tallies
    )


def solve_labels(ledger: Ledger) -> Recovery:
    """Findings in the units sent."""
    labels = np.array([tally.labels for tally in ledger.tallies])
    paths, sizes = np.unique(labels, axis=1, return_counts=True)
    changes = membership_changes(paths)
    # The same changes, as combinations of the ledger's rows.
    k, cells = int(labels.max()) + 1, ledger.cells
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
    weights = np.round(weights @ differences[chosen] / sizes[solved, None], 11)
    weights[np.abs(weights) < 1e-8] = 0
    centred = ledger.sums - ledger.counts[:, None] * cells.centre
    means = weights @ centred + cells.centre
    errors = ledger.errors.of(np.abs(weights) @ ledger.counts, np.abs(weights).sum(axis=1))
    errors += 1e-11 * (weights != 0) @ np.abs(centred)  # what rounding the weights can cost

    records, groups = [], []
    for size, combination, mean, error in zip(
        sizes[solved].tolist(), weights, means, errors, strict=True
    ):
        terms = tuple(
            scaled(ledger.terms[row], float(combination[row]))
            for row in np.flatnonzero(combination)
        )
        if size == 1 or risk_of_different(ledger, mean, error, size) <= _MOST_REPEAT_RISK:
            value, bound = ledger.domain.snap(mean, error)
            grade = grade_of(ledger, ledger.provable and size == 1, True, bound)
            records += [
                Finding(value, grade, "labels", party=ledger.party, terms=terms, error_bound=bound)
            ] * size
        elif size <= _SMALL_GROUP:
            lower, upper = member_bounds(ledger, size, mean, error, None)
            grade = grade_of(ledger, ledger.provable, True, error)
            groups.append(GroupSum(size, mean, grade, ledger.party, terms, lower, upper))
    return Recovery(tuple(records), tuple(groups))
