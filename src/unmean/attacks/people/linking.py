"""Whose row a recovered record is, and who is in a group whose sum is determined."""

from collections import defaultdict
from dataclasses import replace
from math import comb

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints
from unmean.attacks.people.beliefs import Beliefs, Setting
from unmean.attacks.people.choices import Choices, Contradiction, possible
from unmean.attacks.people.odds import chances
from unmean.attacks.people.subsets import Subsets
from unmean.findings import Finding, Grade, GroupSum
from unmean.findings.model import weakest
from unmean.notices import Notice
from unmean.precision import FLOAT32, NEGLIGIBLE, SAME
from unmean.text import plural
from unmean.transcript.knowledge import People

SELDOM_BY_CHANCE = 0.01
_NEVER_BY_CHANCE = 0.00001
_SELDOM_ANY_TWINS = 0.1
_INDEPENDENCE = 0.75  # features go together, so all but the most telling count only in part
_MOST_SUBSETS = 2000  # of one group
_LARGEST_GROUP = 9


def coincidence(known: Floats, widths: Floats | float = 0.0) -> float:
    """The chance that two people agree, to within `widths`, in all that is known of them."""
    # Equal rows that were projected or scaled together can differ by round-off.
    unit = SAME * (np.nan_to_num(np.abs(known)).max(axis=0, initial=0) + SAME)
    known = np.round(known / unit) * unit
    odds: list[float] = []
    for column, width in zip(known.T, np.broadcast_to(widths, known.shape[1]), strict=True):
        values = np.sort(column[~np.isnan(column)])
        distinct, repeats = np.unique(values, return_counts=True)
        if len(distinct) < 2:
            continue
        seen = repeats @ (repeats - 1) / len(values) / (len(values) - 1)
        # Of n random values, the closest two lie about n^2 times closer than any two.
        finest = max(np.diff(distinct).min(), 2 * width)
        odds.append(min(1.0, float(max(seen, finest / (3.5 * values.std())))))
    best, *rest = sorted(odds) or [1.0]
    twins = len(known) - len(np.unique(np.nan_to_num(known), axis=0))
    return float(max(best * np.prod(rest) ** _INDEPENDENCE, twins / len(known) ** 2))


def each_once(people: People) -> tuple[People, tuple[Notice, ...]]:
    """Lines that agree in more than two people would are one person, who is subtracted once."""
    sites = np.zeros(len(people.values)) if people.parties is None else people.parties.astype(str)
    lines = np.column_stack([people.values, np.unique(sites, return_inverse=True)[1]])
    first = np.sort(np.unique(lines, axis=0, return_index=True)[1])
    if people.everyone or len(first) == len(lines):
        return people, ()
    if coincidence(people.values[first]) * comb(len(first), 2) > _SELDOM_ANY_TWINS:
        return people, ()
    repeats = np.delete(people.numbers, first)
    notice = Notice(
        f"--known: row {repeats[0]} only repeats another, and was left out "
        f"({plural(len(repeats), 'row')} in all)."
    )
    parties = None if people.parties is None else people.parties[first]
    kept = replace(people, values=people.values[first], numbers=people.numbers[first])
    return replace(kept, parties=parties), (notice,)


def is_among(known: Floats, values: Floats, error: Floats) -> Ints:
    slack = error + NEGLIGIBLE * (1 + np.abs(values))
    return np.flatnonzero(~(np.abs(known - values) > slack).any(axis=1))


def with_strangers(known: Floats, records: tuple[Finding, ...]) -> Floats:
    """A sample of the population: a known person's own row is no second person who agrees."""
    strangers = (
        one.values
        for one in records
        if one.exact and one.grade != "guess" and one.error_bound is not None
        if not len(is_among(known, one.values, one.error_bound))
    )
    return np.where(np.isnan(known).all(axis=0), np.nan, np.vstack([known, *strangers]))


def linked_rows(
    records: tuple[Finding, ...], size: float, setting: Setting, beliefs: Beliefs
) -> tuple[tuple[Finding, ...], dict[int, Finding]]:
    """The records, each with its person if only one fits; and by person, the record that shows
    them. `size` is the number of rows in the study."""
    people, known, named = setting.people, setting.known, list(records)
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        if record.grade != "guess" and record.error_bound is not None:
            fitting = is_among(known, record.values, record.error_bound)
            alike[tuple(fitting[people.at(record.party)[fitting]].tolist())].append(index)
    pool = with_strangers(known, records)
    exactly = coincidence(pool)
    shown: dict[int, Finding] = {}
    for persons, indices in alike.items():
        own = [records[index] for index in indices]
        if not persons or len(own) < len(persons) or (len(persons) > 1 and not own[0].exact):
            continue
        bounds = np.array(
            [np.zeros(len(one.values)) if one.exact else one.error_bound for one in own]
        )
        grade = weakest(*(one.grade for one in own))
        if not people.everyone:  # a stranger may have the same known values
            luck = coincidence(pool, bounds.max(axis=0)) if bounds.any() else exactly
            luck *= max(size, len(known))
            if luck > SELDOM_BY_CHANCE or len(own) > len(persons):
                grade = "guess"
            elif luck > _NEVER_BY_CHANCE or np.isnan(known[list(persons)]).any() or bounds.any():
                grade = "likely"
        elif len(own) > len(persons):
            continue
        values = np.array([one.values for one in own])
        lower, upper = (values - bounds).min(axis=0), (values + bounds).max(axis=0)
        evidence = f"their row is {own[0].evidence}"
        beliefs.offer(np.array(persons), lower, upper, grade, own[0].party, evidence)
        shown |= dict.fromkeys(persons, replace(own[0], grade=grade))
        if len(persons) == 1 and grade != "guess":
            named[indices[0]] = replace(own[0], person=int(people.numbers[persons[0]]))
    return tuple(named), shown


def linked_groups(
    groups: tuple[GroupSum, ...],
    disjoint: bool,
    setting: Setting,
    beliefs: Beliefs,
    deadline: float,
) -> tuple[tuple[GroupSum, ...], dict[int, GroupSum]]:
    """The same for groups. `disjoint` says that no one is in two."""
    given = ~np.isnan(setting.known).any(axis=0)
    named, shown, error = list(groups), {}, setting.error
    if not given.any():
        return groups, {}
    luck = coincidence(setting.known[:, given], error[given])
    for party in dict.fromkeys(group.party for group in groups):
        persons = np.flatnonzero(setting.people.at(party))
        subsets = Subsets(setting.known[persons][:, given], error[given])
        found: dict[int, tuple[Ints, Grade]] = {}
        for index, group in enumerate(groups):
            if group.party != party or group.grade == "guess" or group.size > _LARGEST_GROUP:
                continue
            fitting, all_tried = subsets.adding_up_to(group.size, group.mean[given], deadline)
            # A sum of m people spreads root m times as widely in each telling feature.
            by_chance = (
                comb(len(persons), group.size) * luck / group.size ** min(2, given.sum() / 2)
            )
            sure = setting.people.everyone and all_tried and (disjoint or group.grade == "proven")
            if 0 < len(fitting) <= _MOST_SUBSETS and (sure or by_chance <= SELDOM_BY_CHANCE):
                found[index] = persons[fitting], group.grade if sure else "likely"
        for person, indices, grade in _placed(found, groups, disjoint, setting, deadline):
            own = [groups[index] for index in indices]
            _offer(person, own, grade, setting, beliefs)
            if len(own) == 1:
                shown[person] = replace(own[0], grade=grade)
                if grade != "guess":
                    members = (*named[indices[0]].people, int(setting.people.numbers[person]))
                    named[indices[0]] = replace(own[0], people=members)
    return tuple(named), shown


def _placed(
    found: dict[int, tuple[Ints, Grade]],
    groups: tuple[GroupSum, ...],
    disjoint: bool,
    setting: Setting,
    deadline: float,
) -> list[tuple[int, list[int], Grade]]:
    """People with the groups of which they are in one."""
    placed = [
        (person, [index], grade)
        for index, (fitting, grade) in found.items()
        for person, times in zip(*np.unique(fitting, return_counts=True), strict=True)
        if times == len(fitting)
    ]
    if not disjoint or all(len(fitting) == 1 for fitting, _ in found.values()):
        return placed
    choices, persons, spreads = _cover(found, groups, setting)
    try:
        alive = possible(choices, deadline)
    except Contradiction:  # one of the groups is false
        return placed
    shares = np.zeros(len(alive))
    shares[alive] = chances(choices.only(alive), -spreads[alive], deadline)
    indices, done = list(found), {person for person, _, _ in placed}
    holding = sparse.csc_array(choices.member)
    for place, person in enumerate(persons.tolist()):
        options = holding.indices[slice(*holding.indptr[place : place + 2])]
        options = options[alive[options]]
        owners, odds = choices.owners[options], shares[options]
        if person in done or not len(owners):
            continue
        if owners.max() < len(indices):
            placed.append((person, [indices[owner] for owner in np.unique(owners)], "likely"))
        totals = np.bincount(owners, odds)
        if len(set(owners)) > 1 and totals.argmax() < len(indices):
            placed.append((person, [indices[totals.argmax()]], "guess"))
    return placed


def _cover(
    found: dict[int, tuple[Ints, Grade]], groups: tuple[GroupSum, ...], setting: Setting
) -> tuple[Choices, Ints, Floats]:
    """Each group takes one of its subsets, and each person is taken once: if by no group, then by
    an owner of their own. Also how widely each subset spreads, since groups are of similar rows."""
    fittings = [fitting for fitting, _ in found.values()]
    persons = np.unique(np.concatenate([fitting.ravel() for fitting in fittings]))
    subsets = [np.searchsorted(persons, subset) for fitting in fittings for subset in fitting]
    owners = np.repeat(np.arange(len(fittings)), [len(fitting) for fitting in fittings])
    points = np.nan_to_num(setting.known[persons])
    spreads = np.array([points[subset].var(axis=0).sum() for subset in subsets])
    typical = np.median(np.minimum.reduceat(spreads, np.flatnonzero(np.diff(owners, prepend=-1))))
    spreads /= typical + SAME
    if sum(groups[index].size for index in found) < len(persons):
        subsets += [
            subset for place in range(len(persons)) for subset in (np.empty(0, int), [place])
        ]
        owners = np.append(owners, len(fittings) + np.arange(2 * len(persons)) // 2)
        spreads = np.append(spreads, np.zeros(2 * len(persons)))
    starts = np.cumsum([0, *map(len, subsets)])
    member = sparse.csr_array(
        (np.ones(starts[-1]), np.concatenate(subsets), starts), (len(subsets), len(persons))
    )
    ones = np.ones((len(persons), 1))
    return Choices(owners, member, np.ones((len(owners), 1)), ones, SAME * ones), persons, spreads


def _offer(
    person: int, own: list[GroupSum], grade: Grade, setting: Setting, beliefs: Beliefs
) -> None:
    persons, first, domain = np.array([person]), own[0], setting.domain
    where = f"the group whose mean is {first.evidence}" if first.terms else "a determined group"
    evidence = f"they are in {where}" if len(own) == 1 else f"they are in one of {len(own)} groups"
    lower = np.min([domain.lower if one.lower is None else one.lower for one in own], axis=0)
    upper = np.max([domain.upper if one.upper is None else one.upper for one in own], axis=0)
    beliefs.offer(persons, lower, upper, grade, first.party, evidence)
    two = domain.two_valued
    share = np.mean([(one.mean - domain.lower) / domain.step for one in own], axis=0)
    value = np.where(share > 0.5, domain.upper, domain.lower)
    # Where the header has no range, a mean of 0 or 1 only seems to be at its end.
    uniform = two & (np.minimum(share, 1 - share) < FLOAT32)
    sure, guessed = np.where(uniform, value, np.nan), np.where(two, value, np.nan)
    beliefs.offer(persons, sure, sure, weakest(grade, "likely"), first.party, evidence)
    if grade != "guess":
        beliefs.offer(persons, guessed, guessed, "guess", first.party, evidence)
