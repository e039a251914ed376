"""Rows that were scaled to length 1, as in spherical k-means."""

from dataclasses import replace
from itertools import chain

import numpy as np

from unmean.attacks.equations.tallies import Series, Tally
from unmean.attacks.merging import joined
from unmean.attacks.reading import Reading
from unmean.attacks.senders import solved
from unmean.attacks.solving import Context
from unmean.attacks.variants import Variant
from unmean.findings import Finding, Recovery
from unmean.findings.model import misfit, remark
from unmean.precision import FLOAT32

_NOT_UNIT = "no row if all rows have length 1"


def with_unit_rows(plain: Recovery, series: Series, reading: Reading, context: Context) -> Recovery:
    """A length of 1 confirms a row; where it is declared, any other length makes one a guess."""
    if context.variant.unit_rows and any(map(_has_longer_rows, chain(*series.values()))):
        return plain + misfit("Some rows are longer than 1, though the protocol says otherwise.")
    unit, _ = solved(series, reading, replace(context, variant=Variant(unit_rows=True)))
    confirmed = Recovery(tuple(one for one in unit.records if one.grade != "guess"))
    if not context.variant.unit_rows:
        return joined(plain, confirmed) + remark(
            "The centroids have length 1, as in spherical k-means."
        )
    possible = (
        one if _may_have_length_1(one) else replace(one, grade="guess", reason=_NOT_UNIT)
        for one in plain.records
        if one.grade != "guess" or _may_have_length_1(one)
    )
    return joined(replace(plain, records=tuple(possible)), confirmed)


def _has_longer_rows(tally: Tally) -> bool:
    """With one row's length to spare, for sums that were rounded."""
    least = np.linalg.norm(tally.sums, axis=1) - 2 * np.linalg.norm(tally.error, axis=1)
    return tally.counts_sure and bool((least > tally.counts + 1).any())


def _may_have_length_1(one: Finding) -> bool:
    if one.error_bound is None or one.grade == "proven":
        return True
    slack = np.linalg.norm(one.error_bound) + 8 * FLOAT32
    return bool(abs(np.linalg.norm(one.values) - 1) <= slack)
