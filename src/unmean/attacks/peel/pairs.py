"""The last word before a system is called clean: every row, and every difference of two, that
could be one record. The search is heuristic, and this is exhaustive."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.system import System
from unmean.attacks.peel.basis import Basis, Combinations
from unmean.attacks.peel.overlaps import near_counts
from unmean.attacks.peel.repeats import FEW_COPIES, SURELY_DIFFERENT, Repeats
from unmean.attacks.peel.residual import Residual
from unmean.attacks.peel.screen import screen
from unmean.attacks.peel.spread import Spread
from unmean.findings import Finding
from unmean.findings.model import scaled

_BATCH_CELLS = 1 << 20
_MOST_GUESSES = 12
_MOST_ROWS_REDUCED = 1000
_SHARP = 0.001  # of the centroids' span; float32 blurs dates by more

_Passed = tuple[Ints, Floats, Floats]  # places in a batch, with their values and errors


def unrefuted_pairs(system: System) -> list[Finding]:
    """As guesses, in the units sent."""
    passing = _passing(system, partial(_by_own_rounds, system))
    # Coarse sums can seem empty, and approximate cells misplace a record: neither refutes one.
    cells = system.cells
    placed = cells.known.all() and not system.precision.is_coarse
    placed &= cells.error <= _SHARP * np.ptp(cells.centroids, axis=0).max()
    if placed and system.errors.roundoff_only.all() and next(passing, None) is not None:
        passing = _passing(system, _by_all_rounds(system))
    return _first_few(passing)


def beyond_the_range(system: System) -> list[Finding]:
    """Those that only a range refutes. Tables break the stated one, and an outlier that does so
    can hide in every mean; so can a 2 in a column of counts, which then seems to be yes or no."""
    domain, kept = system.plausible, system.domain.two_valued
    if not np.isfinite([domain.lower[~kept], domain.upper[~kept]]).any():
        return []
    seeming = system.yes_no & ~kept
    opened = replace(domain.without_range(kept), step=np.where(seeming, np.nan, domain.step))
    reason = "no row if the stated range is right"
    if seeming.any():
        reason = "no row if the features that seem to be yes or no are; their range would tell"
    return [replace(one, reason=reason) for one in unrefuted_pairs(replace(system, domain=opened))]


def by_another_rule(system: System) -> list[Finding]:
    """Those that only the cells refute. Another distance puts a moving row a little outside its
    cell, and leaves every mean inside."""
    reason = "no row if each goes to its nearest centroid"
    passing = _passing(system, partial(_of_one_cluster, system))
    return [replace(one, reason=reason) for one in _first_few(passing)]


def _first_few(passing: Iterator[Finding]) -> list[Finding]:
    findings: dict[bytes, Finding] = {}
    for finding in islice(passing, _MOST_GUESSES):
        findings.setdefault(finding.values.astype(np.float32).tobytes(), finding)
    return list(findings.values())


def _in_range(system: System, batch: Combinations) -> _Passed:
    weights, sizes = batch.weights, batch.sizes[:, None]
    values = weights @ system.sums / sizes
    errors = system.errors.of(np.abs(weights) @ system.counts, np.abs(weights).sum(axis=1)) / sizes
    kept = np.flatnonzero(system.plausible.holds(values, errors).all(axis=1))
    return kept, values[kept], errors[kept]


def _of_one_cluster(system: System, batch: Combinations) -> _Passed:
    """In the range, and the mean of what is taken away lies in the cell that is added."""
    places, values, errors = _in_range(system, batch)
    weights = batch.weights[places]
    smaller = system.means[weights.argmin(axis=1)]
    paths = system.cells.paths(smaller, np.zeros_like(smaller))
    kept = (paths.rows == weights.argmax(axis=1)[:, None]).any(axis=1) & (weights < 0).any(axis=1)
    return places[kept], values[kept], errors[kept]


def _by_own_rounds(system: System, batch: Combinations) -> _Passed:
    """In the range, in the cell that is added, and not in the one that is taken away."""
    places, values, errors = _in_range(system, batch)
    weights, paths = batch.weights[places], system.cells.paths(values, errors)
    agrees = (weights > 0) == (system.cells.membership(paths.rows) > 0)
    untested = (weights == 0) | paths.unsure[:, system.cells.round_of]
    kept = (agrees | untested).all(axis=1)
    return places[kept], values[kept], errors[kept]


def _by_all_rounds(system: System) -> Callable[[Combinations], _Passed]:
    """Also in no combination that is known to be empty."""
    residual = Residual(system, system.sum_errors, [])
    relations = np.zeros((0, len(system.counts)), dtype=np.float32)
    if len(system.counts) <= _MOST_ROWS_REDUCED:
        basis = Basis(residual, Spread(system))
        basis.refresh()
        relations = basis.relations

    def check(batch: Combinations) -> _Passed:
        candidates = screen(batch, residual, relations)
        kept = candidates.only(np.flatnonzero(~candidates.broken.any(axis=1)))
        return kept.place, kept.values, kept.errors

    return check


def _passing(system: System, check: Callable[[Combinations], _Passed]) -> Iterator[Finding]:
    repeats = Repeats(system)
    for batch in _differences(system):
        for place, value, error in zip(*check(batch), strict=True):
            weights, size = batch.weights[place], int(batch.sizes[place])
            if size == 1 or repeats.risk(value, error, size) < SURELY_DIFFERENT:
                rows = np.flatnonzero(weights)
                terms = tuple(scaled(system.terms[row], float(weights[row]) / size) for row in rows)
                yield Finding(
                    value, "guess", "peel", party=system.party, terms=terms, error_bound=error
                )


def _differences(system: System) -> Iterator[Combinations]:
    """Without a grid, copies of a record cannot be told from the mean of different ones."""
    filled = np.flatnonzero(system.counts > 0)
    rows = filled[np.unique(system.sums[filled], axis=0, return_index=True)[1]]
    counts = np.append(system.counts[rows], 0)  # the last stands for no row
    moments = np.append(system.cells.round_of[rows], -1)
    most = FEW_COPIES if np.isfinite(system.domain.step).any() else 1
    lower, higher = near_counts(counts, most)
    apart = moments[lower] != moments[higher]  # one round's clusters share no record
    for size in range(1, most + 1):
        chosen = apart & (counts[higher] - counts[lower] == size)
        larger, smaller = higher[chosen], lower[chosen]
        step = max(1, _BATCH_CELLS // sum(system.sums.shape))
        for start in range(0, len(larger), step):
            plus, minus = larger[start : start + step], smaller[start : start + step]
            weights = np.zeros((len(plus), len(system.counts)), dtype=np.float32)
            weights[np.arange(len(plus)), rows[plus]] = 1
            real = np.flatnonzero(minus < len(rows))
            weights[real, rows[minus[real]]] = -1
            unranked = np.zeros(len(plus), dtype=int)
            yield Combinations(weights, np.full(len(plus), float(size)), [], unranked, unranked)
