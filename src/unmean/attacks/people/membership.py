"""Whether a person whose whole row is known took part."""

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.system import System
from unmean.attacks.people.linking import SELDOM_BY_CHANCE, coincidence
from unmean.attacks.people.subsets import usable_addends
from unmean.precision import FLOAT64, NEGLIGIBLE

_ERROR_MARGIN = 8
_MOST_MOVERS = 24


def left_over(system: System, members: Floats) -> tuple[Floats, Mask]:
    """Counts and centred sums less the members', and the rounds for which that holds."""
    cells = system.cells
    totals = np.column_stack([system.counts, system.sums - np.outer(system.counts, cells.centre)])
    paths = cells.paths(members, np.zeros_like(members))
    np.subtract.at(totals, paths.rows, units_of(system, members)[:, None])
    whole = np.bincount(cells.round_of, system.counts) == system.size
    return totals, cells.known & whole & ~paths.unsure.any(axis=0)


def units_of(system: System, rows: Floats) -> Floats:
    """What each row adds to those counts and sums."""
    return np.column_stack([np.ones(len(rows)), rows - system.cells.centre])


def slack_of(system: System) -> Floats:
    """For a match with a change of those counts and sums."""
    return _ERROR_MARGIN * np.append(0, system.errors.of(system.counts).max(axis=0)) + NEGLIGIBLE


def ruled_out(system: System, rows: Floats, members: Floats) -> Mask:
    """Which rows cannot be among the records besides `members`. Their cluster is empty; or they
    would change cluster, and alone lose more by keeping the other round's than all records do."""
    cells = system.cells
    totals, usable = left_over(system, members)
    paths = cells.paths(rows, np.zeros_like(rows))
    sure = usable & ~paths.unsure
    absent = (sure & (totals[paths.rows, 0] == 0)).any(axis=1)
    errors = _ERROR_MARGIN * system.errors.of(system.counts)
    for later in np.flatnonzero(system.previous_rows[cells.first_rows] >= 0).tolist():
        if not usable[later - 1 : later + 1].all():
            continue
        new = cells.rows_of(later)
        old, cluster_of = system.previous_rows[new], np.zeros(len(cells), dtype=int)
        cluster_of[new] = cluster_of[old] = np.arange(len(new))
        for here, there in ((new, old), (old, new)):
            own, other = cells.round_of[[here[0], there[0]]]
            centroids = cells.centroids[here] - cells.centre
            prices = np.column_stack([(centroids**2).sum(axis=1), -2 * centroids])
            change = totals[there] - totals[here]
            budget = (prices * change).sum() + (
                np.abs(centroids) * (errors[here] + errors[there])
            ).sum()
            # A record's loss is measured from centroids that are only so exact.
            budget += _ERROR_MARGIN * cells.error * system.size * np.linalg.norm(centroids)
            kept, taken = (prices[cluster_of[paths.rows[:, one]]] for one in (other, own))
            losses = (kept - taken)[:, 0] + ((kept - taken)[:, 1:] * (rows - cells.centre)).sum(
                axis=1
            )
            absent |= (losses > budget) & (budget >= 0) & sure[:, own] & sure[:, other]
    return absent


def keep_to_their_cells(system: System, members: Floats) -> bool:
    """False where some who took part would be ruled out, as under another rule of assignment."""
    totals, usable = left_over(system, members)
    overdrawn = (totals[usable[system.cells.round_of], 0] < 0).any()
    return not (overdrawn or ruled_out(system, members, members[:0]).any())


def accounted_for(system: System, rows: Floats, members: Floats, pool: Floats) -> Mask:
    """Rows that, alone or with others of them, make up a whole cluster or a whole change of one.
    `pool` is a sample of the population."""
    cells = system.cells
    totals, usable = left_over(system, members)
    paths = cells.paths(rows, np.zeros_like(rows))
    errors = slack_of(system)
    mix = np.random.default_rng(0).uniform(1, 2, len(errors)) / errors
    marks = units_of(system, rows) @ mix
    found, slack = np.zeros(len(rows), dtype=bool), float(errors @ mix)
    spread = np.subtract(*np.quantile(pool @ mix[1:], [0.75, 0.25]))
    luck = max(coincidence(pool, errors[1:]), slack / max(spread, slack))
    for row in np.flatnonzero(usable[cells.round_of]):
        inside = paths.rows[:, cells.round_of[row]] == row
        changes = [(inside * 1, totals[row])]
        if (earlier := system.previous_rows[row]) >= 0 and usable[cells.round_of[earlier]]:
            was = paths.rows[:, cells.round_of[earlier]] == earlier
            changes.append((inside * 1 - was, totals[row] - totals[earlier]))
        for signs, target in changes:
            movers = np.flatnonzero(signs)
            found[movers] |= _all_but_one(signs[movers] * marks[movers], target @ mix, slack, luck)
            if not 0 < len(movers) <= _MOST_MOVERS or 2 ** len(movers) * luck > SELDOM_BY_CHANCE:
                continue
            addends = np.outer(signs[movers] * marks[movers], [0, 1]).ravel()
            owners = np.arange(2 * len(movers)) // 2
            usable_ones = usable_addends(owners, addends, target @ mix, slack)
            if usable_ones is not None:
                found[movers] |= usable_ones[1::2] & ~usable_ones[::2]
    return found


def _all_but_one(addends: Floats, target: float, slack: float, luck: float) -> Mask:
    """Those that add up to the target, if all do or all but one. Too many to search can be tried
    so."""
    surplus = addends.sum() - target
    slack += FLOAT64 * np.abs(addends).sum()
    spare = np.abs(addends - surplus) <= slack
    fits = (abs(surplus) <= slack or spare.any()) and len(addends) > _MOST_MOVERS
    return ~spare & (fits and len(addends) * luck <= SELDOM_BY_CHANCE)
