"""One sender's lines of a soft run, as moments of its rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.tallies import used_centroids
from unmean.attacks.soft.fitting import Whitening
from unmean.memberships import (
    FuzzyMemberships,
    Memberships,
    Moments,
    Responsibilities,
    most_telling,
)
from unmean.precision import NEGLIGIBLE, Precision
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import runs_of

_PROBES, _WIDE_SHARE = 3000, 0.1
_LEAST_FLOOR = NEGLIGIBLE / 10
_SHAKES = 6
_RANGE_TO_SPREAD = 5.5
_FOR_THE_SIZE = 900  # features that the number of rows is estimated from


def lines_by_sender(transcript: Transcript, mixture: bool) -> dict[str | None, list[Message]]:
    """Each with the state that it answers. The totals count only where no party has a line."""
    senders: dict[str | None, dict[object, list[Message]]] = {}
    for run, rounds in runs_of(transcript).items():
        for previous, one in zip([None, *rounds], rounds, strict=False):
            own = [line for line in one.parties if line.counts is not None]
            for line in own or [one.overall]:
                centroids, _ = used_centroids(line, one, previous, None)
                line = replace(line, run=run, release=None, centroids=centroids)
                if mixture and line.variances is None:
                    line = replace(
                        line, variances=one.overall.variances, weights=one.overall.weights
                    )
                needed = [line.counts, line.outcome_sums, centroids]
                needed += [line.squares, line.variances, line.weights] * mixture
                if (
                    all(part is not None and not np.isnan(part).any() for part in needed)
                    and len({len(part) for part in needed if part is not None}) == 1
                ):
                    senders.setdefault(line.party, {}).setdefault(run, []).append(line)
    return {party: most_telling(list(runs.values())) for party, runs in senders.items()}


@dataclass(frozen=True, eq=False)
class Lines:
    lines: list[Message]
    fuzzifier: float | None  # None for a mixture
    domain: Domain
    precision: Precision

    def _stacked(self, key: str) -> Floats:
        return np.concatenate([getattr(line, key) for line in self.lines])

    @cached_property
    def counts(self) -> Floats:
        return self._stacked("counts")

    @cached_property
    def _means(self) -> Floats:
        return self._stacked("outcome_sums") / np.maximum(self.counts, NEGLIGIBLE)[:, None]

    @cached_property
    def moments(self) -> Moments:
        odds, domain = np.maximum(self.counts, NEGLIGIBLE), self.domain
        centre = np.average(self._means, axis=0, weights=odds)
        if self.fuzzifier is None:
            scale = np.sqrt(
                np.maximum(self._stacked("squares").sum(axis=0) / odds.sum() - centre**2, 0)
            )
        else:
            scale = 2 * np.sqrt(np.average((self._means - centre) ** 2, axis=0, weights=odds))
            scale = np.maximum(scale, np.median(scale) / 2)
            scale = np.where(
                domain.bounded, (domain.upper - domain.lower) / _RANGE_TO_SPREAD, scale
            )
        scale = np.where(
            scale > NEGLIGIBLE**0.5 * (1 + np.abs(centre)), scale, np.median(scale) or 1
        )
        return Moments(self._memberships(self.lines), centre, scale)

    def _memberships(self, states: list[Message]) -> Memberships:
        if self.fuzzifier is None:
            return Responsibilities(states)
        return FuzzyMemberships(states, self.fuzzifier)

    def state_errors(self, points: Floats, masses: Floats) -> Floats:
        """(R, p): how far those points' moments move with the last digit of the server's state."""
        rng, moved = np.random.default_rng(0), []

        def shaken(values: Floats | None) -> Floats | None:
            if values is None:
                return None
            reach = np.minimum(self.precision.error(np.abs(values)), np.abs(values) / 2)
            return values + reach * rng.choice([-1, 1], values.shape)

        for _ in range(_SHAKES):
            states = [
                replace(
                    line,
                    centroids=shaken(line.centroids),
                    variances=shaken(line.variances),
                    weights=shaken(line.weights),
                )
                for line in self.lines
            ]
            other = replace(self.moments, memberships=self._memberships(states))
            moved.append(other.of(points, masses))
        return np.sqrt(np.mean((np.array(moved) - self.moments.of(points, masses)) ** 2, axis=0))

    @cached_property
    def target(self) -> Floats:
        squares = self._stacked("squares") if self.fuzzifier is None else None
        return self.moments.from_sums(self.counts, self._stacked("outcome_sums"), squares)

    @property
    def errors(self) -> Floats:
        return self.moments.errors(self.counts, self.precision)

    def scaled(self, points: Floats) -> Floats:
        return (points - self.moments.centre) / self.moments.scale

    @cached_property
    def probes(self) -> Floats:
        """Points where rows may be."""
        rng, odds = np.random.default_rng(0), np.maximum(self.counts, NEGLIGIBLE)
        around = self.scaled(self._means[rng.choice(len(odds), _PROBES, p=odds / odds.sum())])
        widths = np.where(np.arange(_PROBES) > (1 - _WIDE_SHARE) * _PROBES, 1.5, 0.8)[:, None]
        points = around + widths * rng.standard_normal(around.shape)
        return np.clip(points, self.scaled(self.domain.lower), self.scaled(self.domain.upper))

    @cached_property
    def _probe_weights(self) -> Floats:
        return self.moments.weights(self.probes)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening.of(self._probe_weights)

    @property
    def floor(self) -> float:
        """Weaker directions are lost in the precision."""
        return float(
            min(
                0.1,
                max(
                    _LEAST_FLOOR, 30 * np.median(self.errors / np.maximum(self.counts, 1)[:, None])
                ),
            )
        )

    @property
    def equations(self) -> int:
        """That are independent at this precision."""
        return int((self.whitening.strengths > self.floor).sum()) * self.target.shape[1]

    def strain(self, floor: float) -> float:
        """How much of the moments lies in directions weaker than `floor`, to the whole. Rows leave
        about that much there; wrong memberships leave far more."""
        strong = self.whitening.directions[:, self.whitening.strengths > floor]
        strong = strong / np.linalg.norm(strong, axis=0)
        outside = self.target - strong @ (strong.T @ self.target)
        return float(np.linalg.norm(outside) / np.linalg.norm(self.target))

    @cached_property
    def size(self) -> int:
        """The number of rows is the sum of the function 1, which the weights nearly span."""
        if self.fuzzifier is None:
            return max(1, round(float(self.counts.sum()) / len(self.lines)))
        powers = self.moments.powers(self.probes)[:, : _FOR_THE_SIZE // 30]
        mixing = self.whitening.down_to(max(self.floor, 0.0001))[
            :, : _FOR_THE_SIZE // powers.shape[1]
        ]
        features = np.einsum("nq,np->nqp", self._probe_weights @ mixing, powers).reshape(
            _PROBES, -1
        )
        gram = features.T @ features
        gram[np.diag_indices(len(gram))] += 0.001 * gram.diagonal().mean()
        seen = (mixing.T @ self.target[:, : powers.shape[1]]).ravel()
        estimate = seen @ np.linalg.solve(gram, features.sum(axis=0))
        least, k = (
            max(one.counts.sum() for one in self.lines if one.counts is not None),
            len(self.counts) / len(self.lines),
        )
        return max(1, round(float(np.clip(estimate, least, least * k ** (self.fuzzifier - 1) + 1))))
