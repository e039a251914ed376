"""Inferences held against the data, and counted beside what guessing would give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.data import Table
from unmean.findings import Inference
from unmean.precision import FLOAT32
from unmean.transcript.knowledge import People

_MOST_LEVELS = 12
_SLACK = 16 * FLOAT32


class Secrets(NamedTuple):
    """What one observer learns of the people that it knows. Over repeats, each is a mean."""

    people: float
    told: float  # people of whom a secret value is `proven` or `likely`
    proven: float  # inferences
    likely: float
    took_part: float  # people
    absent: float
    guessable: float | None  # the share of those inferences that a guess from the population hits
    # With the data. The last four count people, by all their secrets of few values together.
    wrong: float = 0
    pinned: float | None = None  # proven
    ceiling: float | None = None  # pinned by the linear program, given the truth
    right: float | None = None  # guesses included
    control: float | None = None  # by guessing the commonest values


def mean_of(repeats: Sequence[Secrets]) -> Secrets | None:
    given = [[one for one in column if one is not None] for column in zip(*repeats, strict=True)]
    return (
        Secrets._make(float(np.mean(some)) if some else None for some in given) if given else None
    )


def counted(inferences: Sequence[Inference], people: People) -> Secrets:
    told = [one for one in inferences if one.is_leak]
    grades, chances = [one.grade for one in told], [one.chance for one in told]
    membership = [one.value for one in told if one.feature is None]
    rated = [chance for chance in chances if chance is not None]
    return Secrets(
        people=len(people.values),
        told=len({one.person for one in told if one.feature is not None}),
        proven=grades.count("proven"),
        likely=grades.count("likely"),
        took_part=membership.count(True),
        absent=membership.count(False),
        guessable=float(np.mean(rated)) if rated else None,
        wrong=sum(one.grade != "guess" and one.right is False for one in inferences),
    )


def judged(
    inferences: Sequence[Inference],
    people: People,
    features: tuple[str, ...],
    table: Table,
    places: Ints | None,
) -> tuple[tuple[Inference, ...], Secrets]:
    """Without their `places` in the table, people are any row that has their known values."""
    values, index = table.values, {int(n): place for place, n in enumerate(people.numbers)}
    slack = _SLACK * np.maximum(values.std(axis=0), np.abs(values.mean(axis=0)))
    own: list[Ints] = (
        list(places[:, None])
        if places is not None
        else [np.flatnonzero(~(np.abs(values - one) > slack).any(axis=1)) for one in people.values]
    )
    members = np.mean([len(rows) > 0 for rows in own])
    columns = {name: column for column, name in enumerate(features)}
    ordered = np.sort(values, axis=0)
    commonest = [np.unique(column, return_counts=True) for column in values.T]
    usual = np.array([distinct[counts.argmax()] for distinct, counts in commonest])
    shares = values.mean(axis=0)
    for column, name in enumerate(features):
        if "=" in name:
            usual[column] = (shares * _siblings(name, features)).argmax() == column
    scored = []
    for one in inferences:
        rows = own[index[one.person]]
        if one.feature is None:
            chance = float(bool(len(rows)) == (members >= 0.5))
            scored.append(replace(one, right=bool(len(rows)) == one.value, chance=chance))
            continue
        column = columns[one.feature]
        low = (
            next(end for end in (one.value, one.lower, -np.inf) if end is not None) - slack[column]
        )
        high = (
            next(end for end in (one.value, one.upper, np.inf) if end is not None) + slack[column]
        )
        truth = values[rows, column]
        if one.value is None:
            chance = float(
                np.diff(np.searchsorted(ordered[:, column], [low, high]))[0] / len(values)
            )
        else:
            chance = float(abs(usual[column] - one.value) <= slack[column])
        right = bool(((truth >= low) & (truth <= high)).any())
        scored.append(replace(one, right=right, chance=chance))
    few = np.array([1 < len(distinct) <= _MOST_LEVELS for distinct, _ in commonest])
    secret = few & np.isnan(people.values).any(axis=0)
    summary = counted(scored, people)
    if secret.any() and all(map(len, own)):
        truth = values[[rows[0] for rows in own]]
        summary = _with_rates(summary, scored, index, truth, secret, features, slack)
    return tuple(scored), summary


def _siblings(name: str, features: tuple[str, ...]) -> Mask:
    """The features of one category column; none if it is not one."""
    stem, is_category, _ = name.partition("=")
    return np.array([bool(is_category) and one.startswith(f"{stem}=") for one in features])


def _with_rates(
    summary: Secrets,
    inferences: list[Inference],
    index: dict[int, int],
    truth: Floats,
    secret: Mask,
    features: tuple[str, ...],
    slack: Floats,
) -> Secrets:
    combinations, counts = np.unique(truth[:, secret], axis=0, return_counts=True)
    guessed, proven = truth.copy(), np.zeros(truth.shape, dtype=bool)
    guessed[:, secret] = combinations[counts.argmax()]
    places = {
        name: (column, _siblings(name, features))
        for column, name in enumerate(features)
        if secret[column]
    }
    for one in inferences:
        if one.feature in places and one.value is not None:
            person, (column, siblings) = index[one.person], places[one.feature]
            guessed[person, siblings & secret], guessed[person, column] = 0, one.value
            proven[person, siblings] = proven[person, column] = one.grade == "proven"
    right = (np.abs(guessed - truth) <= slack)[:, secret].all(axis=1)
    return summary._replace(
        pinned=int((right & proven[:, secret].all(axis=1)).sum()),
        right=int(right.sum()),
        control=int(counts.max()),
    )
