"""Whether the known values are the study's own to every digit. If they are not, a member passes for
someone who took no part, and subtracting them leaves rows that no one has."""

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.spelling import apparent_precision
from unmean.attacks.scaling import Drift
from unmean.precision import NEGLIGIBLE
from unmean.transcript import Header

_COARSER = 9  # times the grid
_NATS_BEYOND_CHANCE = 7


def as_sent(
    values: Floats, header: Header, domain: Domain, error: Floats, drift: Drift
) -> tuple[Floats, Mask, Mask]:
    """The values in the units sent, and on the grid where only a float type kept them off it; the
    features in which they are short; and those in which they may be. `error` is that of a sum."""
    known = header.to_sent_units(values)
    doubt = np.column_stack([apparent_precision(one).error(np.abs(one)) for one in values.T])
    doubt = np.where(np.abs(values) > 0, doubt, 0) / (1 if header.scale is None else header.scale)
    error = error + NEGLIGIBLE * (1 + np.abs(known))
    short = _coarser(known, 2 * doubt / domain.step) | (drift.of(known) > error).any(axis=0)
    snapped, _ = domain.without_range().snap(known, doubt)
    return (
        np.where(np.abs(snapped - known) > error, snapped, known),
        short,
        np.isnan(domain.step) & (doubt > error).any(axis=0),
    )


def _coarser(known: Floats, steps: Floats) -> Mask:
    """`steps` is how many of the grid's each value's last place spans. A few end early by luck."""
    odds = np.log(np.where(steps > _COARSER, steps, 1))
    nats = np.array(
        [
            one[np.unique(column, return_index=True)[1]].sum()
            for one, column in zip(odds.T, known.T, strict=True)
        ]
    )
    return (nats > 0) & (nats.sum() > _NATS_BEYOND_CHANCE)
