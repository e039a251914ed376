"""Searching a whole system: window by window, and again while that finds more."""

from unmean import clock
from unmean.arrays import Floats
from unmean.attacks.equations.system import System
from unmean.attacks.peel.leftovers import Leftover, leftovers_of
from unmean.attacks.peel.links import Links
from unmean.attacks.peel.repeats import Repeats
from unmean.attacks.peel.residual import Peeled
from unmean.attacks.peel.risk import Judge
from unmean.attacks.peel.search import Search, Watch
from unmean.precision import SAME_DECIMALS

WINDOW_ROWS = 3600  # pairs of rows grow as their square, so a longer system is searched in pieces
_LONG = 2 * WINDOW_ROWS
_CROWDED = 20  # records a row, above which a fresh start adds about one in a hundred
_AVALANCHE = 0.2  # of the records found in one pass, with as many still left
_FRESH_STARTS = 4
_WORTH_FRESH_STARTS = range(150, 1000)  # rows: fewer never get stuck, and more are slow
_MOST_RISK = 0.03  # of a record that the next search may build on


def search_all(
    system: System,
    row_errors: Floats,
    known: list[Peeled],
    deadline: float,
    min_size: int,
    judge: Judge,
    watch: Watch | None = None,
    links: Links | None = None,
) -> tuple[list[Peeled], list[Leftover], bool]:
    """The records found, what is left, and whether the search ended in time. Other windows'
    records unlock rows, and a reduction that got stuck often gets further from a fresh start."""
    is_long, windows = len(system.counts) > _LONG, system.windows(WINDOW_ROWS)
    leftovers: dict[int, list[Leftover]] = {}
    doubtful: dict[bytes, Peeled] = {}
    repeats = Repeats(system)  # what one search learns of copies holds for the next
    in_time = True
    for draw in range(_FRESH_STARTS if len(windows) == 1 or is_long else 2):
        before = len(known)
        for index, window in enumerate(windows):
            if not in_time or sum(record.copies for record in known) >= system.size:
                break
            clock.now_doing(f"searching part {index + 1} of {len(windows)}, {len(known):,} found")
            search = Search(window, row_errors, known, judge, repeats, min_size, draw, watch)
            in_time = search.run(deadline)
            if links:
                links.observe(search.residual, search.basis.relations)
            leftovers[index] = leftovers_of(search.left, search.residual, min_size, _MOST_RISK)
            # A doubtful record may be false, and would then block the next search.
            known = []
            for record in search.residual.records:
                if record.risk <= _MOST_RISK:
                    known.append(record)
                else:
                    doubtful[_key(record.value)] = record
        gained, left_over = len(known) - before, system.size - len(known)
        if is_long or system.size > _CROWDED * len(system.counts):
            go_on: object = gained > _AVALANCHE * system.size
        elif len(system.counts) in _WORTH_FRESH_STARTS:
            go_on = gained or (known and not draw)
        else:  # a long search is repeated only for the other windows, or amid an avalanche
            avalanche = min(gained, left_over) > _AVALANCHE * system.size
            go_on = len(system.counts) > _WORTH_FRESH_STARTS.start and (
                avalanche or (gained and len(windows) > 1)
            )
        if not go_on:
            break
    taken = {_key(record.value) for record in known}
    found = [record for record in known if not record.is_seed]
    found += [record for key, record in doubtful.items() if key not in taken]
    for record in found:
        if record.may_be_a_mean:
            error, copies = record.unsnapped_error, round(record.copies)
            record.repeat_risk = repeats.final_risk(record.value, error, copies)
    if sum(record.copies for record in known) >= system.size:
        return found, [], in_time
    taken |= set(doubtful)
    left = {_key(leftover.mean): leftover for part in leftovers.values() for leftover in part}
    return found, [leftover for key, leftover in left.items() if key not in taken], in_time


def _key(value: Floats) -> bytes:
    return (value.round(SAME_DECIMALS) + 0.0).tobytes()
