"""When a combination of rows is certain to hold records, and none of them negatively."""

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.peel.residual import Residual


def holding_row(residual: Residual, combination: Floats, uses: Floats) -> int | None:
    """Proves that a combination takes no record negatively, by being one row, or one row
    less another that is nested in it. Returns that row."""
    system = residual.system
    rows = np.flatnonzero(combination)
    signs = sorted(combination[rows])
    if not system.provable or signs not in ([1], [-1, 1]):
        return None
    if not all(residual.records[used].proven for used in np.flatnonzero(uses)):
        return None
    outer = int(combination.argmax())
    if uses.any() or len(rows) > 1:
        if residual.doubted_rows(combination, uses).size or not system.stated[rows].all():
            return None
        if len(rows) > 1 and not system.cells.nested(
            int(combination.argmin()), outer, system.domain
        ):
            return None
    return outer
