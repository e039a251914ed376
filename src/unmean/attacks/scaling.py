"""Findings are read in the units sent, so they are only as right as `offset` and `scale` are."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.bits import Bits
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.shown import fitted_domain
from unmean.attacks.equations.spelling import FLOAT32_DIGITS, digits_and_decimals
from unmean.attacks.equations.tallies import Series
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import misfit, remark
from unmean.precision import FLOAT32, FLOAT64, Precision
from unmean.transcript import Header, Transcript

_COMPUTED_DIGITS = 4  # constants that someone chose have fewer
_CENTRED_DIGITS = 2  # the same, where rows may be centred on their mean
_AS_USED = Precision(0)
_ROUNDED = (
    "The header's `offset` and `scale` seem to be rounded, and the bounds allow for that. With all "
    "their digits, the rows may come out exactly."
)
_OTHER_SCALING = (
    "Some findings miss the stated grid in most features, and are listed as guesses. Are `offset` "
    "and `scale` the ones that the run used?"
)


@dataclass(frozen=True, eq=False)
class Drift:
    """How far the rounding of the header's scaling can move a row, in the units sent."""

    scaled: Mask
    shift: Floats  # by `offset`
    stretch: Floats  # by `scale`, for each unit

    def of(self, values: Floats) -> Floats:
        return self.shift + self.stretch * np.abs(values)


def drift_of(header: Header, width: int, series: Series) -> Drift:
    offset = np.zeros(width) if header.offset is None else header.offset
    scale = np.ones(width) if header.scale is None else header.scale
    scaled, rounding = (offset != 0) | (scale != 1), _rounding(offset, scale, series)
    shift = rounding.error(np.abs(offset)) * offset.any() / scale
    return Drift(scaled, shift, rounding.error(scale) * (scale != 1) / scale)


def under_stated_scaling(recovery: Recovery, series: Series, transcript: Transcript) -> Recovery:
    """In the units sent."""
    header, width = transcript.header, transcript.n_features
    drift = drift_of(header, width, series)
    if not drift.scaled.any() or not (recovery.records or recovery.groups):
        return recovery
    stated = Domain.of(header, width)
    scaling = _Scaling(stated, fitted_domain(series, stated), drift)
    checked = [scaling.checked(one) for one in recovery.records]
    recovery = replace(
        recovery,
        records=tuple(one for one, _ in checked),
        groups=tuple(map(scaling.widened, recovery.groups)),
    )
    return sum((remarks for _, remarks in checked if remarks.notes), recovery)


def _rounding(offset: Floats, scale: Floats, series: Series) -> Precision:
    """Short numbers may be the very ones that were used. They were not if the rows add up to 0,
    and were if the rows miss 0 by just what a rounded mean leaves. Otherwise their length tells."""
    numbers = np.concatenate([offset[offset != 0], scale[scale != 1]])
    if not (numbers % 1).any():
        return _AS_USED
    digits, decimals = digits_and_decimals(numbers)
    # So few numbers cannot tell significant digits from decimals.
    rounding = Precision(5 * 10.0 ** -digits.max(), 0.5 * 10.0 ** -decimals.max())
    if digits.max() > FLOAT32_DIGITS and Bits(numbers).fits_float32:
        rounding = Precision(FLOAT32)
    if totals := series.get(None):
        first = totals[0]
        missed, n = np.abs(first.sums.sum(axis=0)), first.counts.sum()
        roundoff = n * FLOAT64 * (1 + np.abs(offset / scale))
        if (missed <= first.error.sum(axis=0) + roundoff).all():
            return rounding
        if (missed * scale <= n * rounding.error(np.abs(offset))).all():
            return _AS_USED
    parts = np.split(digits, [np.count_nonzero(offset)])  # a mean may end early, as one of 100 does
    fewest = _CENTRED_DIGITS if _may_be_centred(series, offset != 0) else _COMPUTED_DIGITS
    computed = any(np.median(part) >= fewest for part in parts if part.size)
    return rounding if computed else _AS_USED


def _may_be_centred(series: Series, shifted: Mask) -> bool:
    """Sums fall below 0, as they would not from a feature's minimum, and no total tells: one that
    was inferred may lack some clusters."""
    if (totals := series.get(None)) and not totals[0].inferred:
        return False
    return any((tally.sums[:, shifted] < 0).any() for some in series.values() for tally in some)


@dataclass(frozen=True, eq=False)
class _Scaling:
    stated: Domain
    fitted: Domain
    drift: Drift

    def checked(self, finding: Finding) -> tuple[Finding, Recovery]:
        values, bound = finding.values, finding.error_bound
        if bound is None or finding.grade == "guess":
            return finding, Recovery()
        # Only the right scaling puts a row on a grid, unless that is as fine as its own digits.
        drift = self.drift.of(values)
        drift *= self.fitted.off_grid(values, 1, np.zeros(1)) | ~self.fitted.resolves(bound + drift)
        finding = replace(finding, error_bound=bound + drift)
        if self._misses_the_grid(values, bound + drift):
            return replace(finding, grade="guess"), misfit(_OTHER_SCALING)
        roundoff = 2 * FLOAT32 * (1 + np.abs(values) + np.abs(self.stated.origin))
        if (drift > np.maximum(bound, roundoff)).any():
            return replace(finding, exact=False), remark(_ROUNDED)
        return finding, Recovery()

    def widened(self, group: GroupSum) -> GroupSum:
        if group.lower is None or group.upper is None:
            return group
        loose = np.isnan(self.fitted.step)
        loose[group.shared_features] = False  # they share it, whatever its last digits are
        drift = self.drift.of(group.mean) * loose
        return replace(group, lower=group.lower - drift, upper=group.upper + drift)

    def _misses_the_grid(self, values: Floats, bound: Floats) -> bool:
        """The sums miss it in all features. A row with filled-in values does in a few only."""
        gridded = self.drift.scaled & self.stated.declared
        missed = self.stated.off_grid(values, 1, bound)[gridded]
        shows_none = np.isnan(self.fitted.step[self.drift.scaled]).all()
        return bool(2 * missed.sum() > len(missed) and shows_none)
