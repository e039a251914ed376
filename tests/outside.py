"""One table, run through the benchmarks' own loop."""

import foreign
import numpy as np
import soundness

ROWS = np.random.default_rng(0).lognormal(0, 0.5, (150, 6))


def study(view, rows=ROWS, header=None, seed=1):
    case = foreign.study("", view, np.random.default_rng(seed), rows, [None], [4], ranged=False)
    case.header = case.header if header is None else header
    return case


def attacked(case, **options):
    """What was right and wrong, the result, and its notes."""
    result = soundness.attacked(case.text(), **options)
    return soundness.graded(result, case.rows), result, " ".join(result.views[0].notes)
