"""Sums that were made as a count times a rounded mean. Taken at their digits, they seem sharper
than they are, and every cluster seems to hold copies of one short row."""

import math

import numpy as np

from unmean.arrays import Floats
from unmean.precision import FLOAT64, NEGLIGIBLE
from unmean.transcript import Transcript

_MOST_DIGITS = 12
_FIRST_LOOK = 8  # features, which rule out a wide table cheaply
_BEYOND_CHANCE = 3  # nats; few, as a false alarm only widens bounds


def multiplied_means(transcript: Transcript) -> Floats | None:
    """All their numbers, if the sums are such. Parties run one program, so they are judged
    together; without them, the totals are."""
    summed = [line for line in transcript.messages if line.sums is not None]
    sizes, means = [], []
    for line in [line for line in summed if line.party is not None] or summed:
        if line.counts is None or line.sums is None or (line.counts % 1).any():
            return None
        filled = line.counts > 0
        quotients = line.sums[filled] / line.counts[filled, None]
        if _if_short(quotients[:, :_FIRST_LOOK]) is None or (short := _if_short(quotients)) is None:
            return None
        sizes.append(np.repeat(line.counts[filled], quotients.shape[1]))
        means.append(short)
    if not means or _evidence(np.concatenate(sizes), np.concatenate(means)) < _BEYOND_CHANCE:
        return None
    return np.concatenate(means)


def _if_short(quotients: Floats) -> Floats | None:
    """In a row and less the round-off of dividing, if all are float32 or all have few digits."""
    quotients = quotients.ravel()
    with np.errstate(over="ignore"):
        narrow = quotients.astype(np.float32).astype(float)
    if np.allclose(narrow, quotients, NEGLIGIBLE, 0):
        return narrow
    short = np.array([float(f"{one:.{_MOST_DIGITS}g}") for one in quotients])
    return short if np.allclose(short, quotients, FLOAT64, 0) else None


def _evidence(sizes: Floats, means: Floats) -> float:
    """Nats against true sums: the mean of 21 short values ends early once in 21 times, and that of
    20 always. A whole mean is that of rows which agree, since no one rounds so far."""
    _, distinct = np.unique(np.abs(means), return_index=True)
    telling = sizes[distinct][means[distinct] % 1 != 0]
    return sum(math.log(size / math.gcd(int(size), 10**_MOST_DIGITS)) for size in telling.tolist())
