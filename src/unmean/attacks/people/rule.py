"""How far a transcript bears out that rows go to their nearest centroid.

Most absences are of people near a boundary, whose rows would have crossed it and did not. Under
another distance, or capped sizes, members look just the same.
"""

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.system import System
from unmean.attacks.people.membership import left_over, slack_of, units_of
from unmean.findings import Grade

_MOVERS_NEEDED = 8
_FAR = 2  # times the distance to the nearest centroid


def trust_in_cells(members: dict[System, Floats]) -> Grade:
    """The best grade that may rest on a boundary: members who keep to the rule do not prove that
    all do. All senders run one program."""
    movers = {row.tobytes() for one, own in members.items() for row in own[_move(one, own)]}
    return "likely" if len(movers) >= _MOVERS_NEEDED else "guess"


def far_from_any_room(system: System, rows: Floats, members: Floats) -> Mask:
    """Rows that no likely rule puts into a cluster which holds anyone besides `members`."""
    cells = system.cells
    totals, usable = left_over(system, members)
    squared, far = cells.squared_distances(rows), np.zeros(len(rows), dtype=bool)
    for moment in np.flatnonzero(usable).tolist():
        room = np.flatnonzero(totals[cells.rows_of(moment), 0] > 0)
        nearest = squared[:, moment].min(axis=1)
        far |= squared[:, moment, room].min(axis=1, initial=np.inf) > _FAR**2 * nearest
    return far


def _move(system: System, members: Floats) -> Mask:
    """Those that change cluster from one round to the next."""
    paths = system.cells.paths(members, np.zeros_like(members))
    came_from = system.previous_rows[paths.rows[:, 1:]]
    sure = ~(paths.unsure[:, 1:] | paths.unsure[:, :-1])
    return (sure & (came_from >= 0) & (came_from != paths.rows[:, :-1])).any(axis=1)


def has_a_stray(system: System, rows: Floats, members: Floats) -> bool:
    """Whether a sum changed by exactly a known row, which by the cells did not move so."""
    cells = system.cells
    totals, usable = left_over(system, members)
    paths, slack = cells.paths(rows, np.zeros_like(rows)), slack_of(system)
    units = units_of(system, rows)
    for later in np.flatnonzero(system.previous_rows >= 0):
        pair = np.array([later, system.previous_rows[later]])
        change, moments = np.subtract(*totals[pair]), cells.round_of[pair]
        if abs(change[0]) == 1 and usable[moments].all():
            equal = (np.abs(units - change[0] * change) <= slack).all(axis=1)
            equal &= ~paths.unsure[:, moments].any(axis=1)
            if ((paths.rows[equal][:, moments] == pair) @ [1, -1] != change[0]).any():
                return True
    return False
