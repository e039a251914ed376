"""A cluster of one is a record, whatever a search makes of its cell or of how unusual it is."""

import numpy as np

from unmean.arrays import Ints
from unmean.attacks.equations.squares import squares_of
from unmean.attacks.equations.system import System
from unmean.attacks.merging import joined
from unmean.attacks.peel.grading import as_finding, grade_of
from unmean.findings import Finding, Grade, Recovery


def lone_rows(system: System) -> Ints:
    """One for each value, since a record may be alone in many rounds."""
    rows = np.flatnonzero(system.counts == 1)
    mixture = np.random.default_rng(0).uniform(1, 2, system.sums.shape[1])
    rows = rows[np.argsort(system.sums[rows] @ mixture, kind="stable")]
    steps = np.diff(system.sums[rows], axis=0, prepend=np.inf)
    return np.sort(rows[(np.abs(steps) > 2 * system.errors.of(np.ones(1))).any(axis=1)])


def read_alone(system: System, row: int, grade: Grade, method: str) -> Finding:
    value, error = system.domain.snap(system.sums[row], system.sum_errors[row])
    return as_finding(system, value, error, grade, method, (system.terms[row],))


def with_lone_rows(system: System, found: Recovery) -> Recovery:
    """The search's own grades stand where the sums are in doubt, or where sizes are inferred and
    it could test them against squares."""
    if not (system.provable or (system.sums_hold and squares_of(system) is None)):
        return found
    grade = grade_of(system.provable, trust=True)
    alone = (read_alone(system, row, grade, "peel") for row in lone_rows(system).tolist())
    return joined(found, Recovery(tuple(alone)))
