"""Which runs are seen to be over the same rows, where their totals cannot tell.

Folds or imputations that are each standardized all add up to 0, and a difference between two of
them is no row. But only runs over the same rows have a part in one relation.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from unmean.attacks.equations.system import System
from unmean.attacks.peel.residual import Residual
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import as_guesses, unfinished

_UNLINKED = (
    "The runs add up alike only because their rows are centred or ranked, so they may be over "
    "different rows. What rests on two such runs is a guess. If all had one scaling, give it as "
    "the header's `offset` and `scale`."
)
_MARGIN = 4


class Links:
    def __init__(self, system: System, seeds: Sequence[Finding]) -> None:
        runs = [term.run for term in (*system.terms, *(seed.terms[0] for seed in seeds))]
        self._places = {run: place for place, run in enumerate(dict.fromkeys(runs))}
        self._sets = np.arange(len(self._places))  # equal for runs that are linked
        feature = np.ptp(system.means, axis=0).argmax()
        counts = np.append(system.counts, np.ones(len(seeds)))
        sums = np.append(system.sums[:, feature], [seed.values[feature] for seed in seeds])
        # About the mean, a run's total is 0, and so links nothing.
        offsets = sums - counts * system.sums[:, feature].sum() / system.counts.sum()
        where = np.arange(len(runs)), [self._places[run] for run in runs]
        self._offsets = sparse.csr_array((offsets, where))
        self._errors = sparse.csr_array((_MARGIN * system.errors.of(counts)[:, feature], where))

    def observe(self, residual: Residual, relations: Any) -> None:
        """`relations` are combinations of the residual's rows with nothing left in them."""
        first, uses = residual.system.first_row, residual.uses(relations)
        own = slice(first, first + len(residual.counts))
        of_records = np.zeros((2, len(residual.records), len(self._sets)))
        for place, record in enumerate(residual.records):
            rows, weights = record.evidence
            of_records[0, place] = weights @ self._offsets[rows]
            of_records[1, place] = np.abs(weights) @ self._errors[rows]
        parts = relations @ self._offsets[own].toarray() - uses @ of_records[0]
        errors = abs(relations) @ self._errors[own].toarray() + np.abs(uses) @ of_records[1]
        for runs in np.unique(np.abs(parts) > errors, axis=0):
            joined = np.isin(self._sets, self._sets[runs])
            self._sets[joined] = joined.argmax()

    def within(self, found: Recovery) -> Recovery:
        everything: tuple[Finding | GroupSum, ...] = (*found.records, *found.groups)
        if not any(one.grade != "guess" and self._spans(one) for one in everything):
            return found
        return as_guesses(found, self._spans) + unfinished(_UNLINKED)

    def _spans(self, found: Finding | GroupSum) -> bool:
        return len({self._sets[self._places[term.run]] for term in found.terms}) > 1
