"""A server that clusters its clients' means numbers the clusters anew in every round."""

from dataclasses import replace

import foreign
import foreign_means
import numpy as np
import pytest
import soundness

ROWS = np.random.default_rng(0).normal(size=(400, 6))


def _renumbered(case):
    def line_of(line):
        order = np.random.default_rng(line["round"]).permutation(len(line["centroids"]))
        keys = {"centroids", "means", "counts", "sums"} & set(line)
        return line | {key: [np.asarray(line[key][j]).tolist() for j in order] for key in keys}

    return replace(case, lines=list(map(line_of, case.lines)))


def _count_found(case):
    recovered = soundness.attacked(case.text()).views[0].recovered
    assert all(soundness.is_row(one, case.rows) for one in recovered)
    return len(recovered)


@pytest.mark.parametrize("seed", [1, 4])  # runs that are long enough to show the steps
def test_undeclared_steps_give_the_same_rows_in_any_numbering(seed):
    case = foreign_means.study(foreign_means.STEPPED, ROWS, np.random.default_rng(seed))
    case.header.pop("protocol", None)
    assert _count_found(_renumbered(case)) >= 0.9 * _count_found(case) > 0


def test_the_same_people_are_ruled_out_in_any_numbering():
    case = foreign.study("", "totals", np.random.default_rng(1), ROWS[:150], [None], [4], True)
    plain, renumbered = (
        {
            one.person
            for one in soundness.attacked(log.text(), known=ROWS[100:]).views[0].inferred
            if not one.value
        }
        for log in (case, _renumbered(case))
    )
    assert plain == renumbered and len(plain) > 20 and min(plain) >= 50  # the first 50 took part
