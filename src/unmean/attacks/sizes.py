"""The `means` view: cluster sizes from centroids alone, after which sums are sizes times means.

Two facts give the sizes away. On a grid, size times mean is a grid point in every feature. And in
every round the sizes add up to n, and the sums to one and the same total.
"""

from dataclasses import replace
from itertools import combinations_with_replacement, islice

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.domain import Domain
from unmean.attacks.precision import Precision
from unmean.attacks.round_means import RoundMeans, means_by_party
from unmean.attacks.tallies import Tally
from unmean.findings import Recovery
from unmean.transcript import Transcript

MOST_RECORDS = 200_000  # sizes tried when n is not known
_FEATURES = 96  # more add nothing but time
_LEAST_EVIDENCE = 7  # nats by which a fit must beat chance
_MOST_MULTIPLES = 20_000
_SCALE_BITS = 8
_JOINT_ROUNDS = 6


def tallies_from_means(
    transcript: Transcript, precision: Precision
) -> tuple[dict[str | None, list[Tally]], Recovery]:
    series, said = {}, Recovery()
    sizes = {m.party: m.n_records for m in transcript.messages if m.n_records is not None}
    for party, outcomes in means_by_party(transcript).items():
        n = sizes.get(party, transcript.header.n_records if party is None else None)
        solver = _Solver(outcomes, n, transcript, precision)
        solver.solve()
        sure = solver.scale_is_sure(outcomes)
        series[party] = [
            Tally(
                o.run,
                o.round,
                party,
                o.counts,
                o.counts[:, None] * np.nan_to_num(o.means),
                o.centroids,
                o.source,
                o.basis,
                counts_sure=sure,
            )
            for o in outcomes
            if o.counts is not None
        ]
        if any(o.counts is None and not o.may_be_start for o in outcomes):
            note = (
                "Some rounds' cluster sizes could not be worked out from the centroids, so "
                "they were not attacked."
            )
            said += Recovery(notes=(note,), complete=False)
    return series, said


class _Solver:
    def __init__(
        self,
        outcomes: list[RoundMeans],
        n: int | None,
        transcript: Transcript,
        precision: Precision,
    ) -> None:
        self._outcomes, self._n = [o for o in outcomes if not o.may_be_start] or outcomes, n
        self._possible_starts = [o for o in outcomes if o.may_be_start]
        self._most = min(n or transcript.header.n_records or MOST_RECORDS, 10 * MOST_RECORDS)
        every = np.concatenate([outcome.means for outcome in outcomes])
        every = every[np.isfinite(every).all(axis=1)]
        error = 2 * precision.error(np.abs(every).max(axis=0, initial=0)) + np.finfo(float).tiny
        sharpness = every.std(axis=0) / error if len(every) else np.zeros_like(error)
        self._features = np.argsort(-sharpness, kind="stable")[
            : min(_FEATURES, (sharpness > 4).sum())
        ]
        self._error = error[self._features]
        self._centre = every[:, self._features].mean(axis=0) if len(every) else self._error
        domain = Domain.of(transcript.header, every.shape[1])
        self._domain = Domain(*(entry[self._features] for entry in vars(domain).values()))
        scale = transcript.header.scale
        self._scale = None if scale is None else scale[self._features]
        self._scaled_by_n = False
        self._denominators: dict[bytes, int] = {}
        self._total: Floats | None = None  # [n, sum of all records], as _design scales them

    def solve(self) -> None:
        if not len(self._features):
            return
        guesses = (
            self._from_grid,
            self._from_shared_mean,
            self._from_neighbours,
            self._from_any_grid,
        )
        for _ in range(3):  # a client that missed rounds makes for more than one total
            if not any(guess() for guess in guesses):
                return
            while self._extend():
                pass
            for outcome in self._possible_starts:
                outcome.counts = (
                    self._counts_of(outcome) if outcome.counts is None else outcome.counts
                )
            if all(outcome.counts is not None for outcome in self._outcomes):
                return
            self._outcomes = [outcome for outcome in self._outcomes if outcome.counts is None]
            self._n = None

    def scale_is_sure(self, outcomes: list[RoundMeans]) -> bool:
        """The smallest whole sizes are wrong if the true ones share a factor. Each size that is
        free to be odd halves that chance, and again for each feature on a grid."""
        solved = {o.means.tobytes(): o for o in outcomes if o.counts is not None}.values()
        clusters = [
            (mean.tobytes(), count, mean)
            for o in solved
            for mean, count in zip(o.means, () if o.counts is None else o.counts, strict=True)
            if count
        ]
        if self._scaled_by_n or not clusters:
            return True
        _, counts, means = (
            np.array(part) for part in zip(*{c[0]: c for c in clusters}.values(), strict=True)
        )
        errors = counts[:, None] * self._error
        domain, _ = self._domain.fitted_to(
            means[:, self._features] * counts[:, None], counts, errors, self._scale
        )
        free = len(set(counts)) - (len(solved) - 1)
        return (
            max(free, len(set(counts)) // 2) * (1 + np.isfinite(domain.step).sum()) >= _SCALE_BITS
        )

    def _design(self, outcome: RoundMeans) -> Floats:
        """(1 + d, k): counts times this is the total. A unit is one record's worth of error."""
        scaled = (outcome.means[:, self._features] - self._centre) / self._error
        weight = np.nanmax(np.abs(scaled), initial=1)
        return (
            np.nan_to_num(np.vstack([np.where(np.isnan(scaled[:, 0]), 0, 1.0), scaled.T / weight]))
            * np.append(1, np.full(len(self._error), weight))[:, None]
        )

    def _fits(self, outcome: RoundMeans, counts: Floats, total: Floats) -> bool:
        if (counts < np.where(outcome.maybe_empty, 0, 1)).any() or counts.sum() != total[0]:
            return False
        return bool((np.abs(self._design(outcome) @ counts - total) <= 2 * total[0]).all())

    def _adopt(self, outcome: RoundMeans, counts: Floats) -> bool:
        """Take one round's counts as the key to all, if a different round can be solved by them."""
        self._total = self._design(outcome) @ counts
        if not self._fits(outcome, counts, self._total) or (self._n and counts.sum() != self._n):
            return False
        others = [
            o for o in self._outcomes if not np.array_equal(o.means, outcome.means, equal_nan=True)
        ]
        outcome.counts = counts
        others.sort(key=lambda other: (other.run != outcome.run, abs(other.round - outcome.round)))
        if any(self._counts_of(other) is not None for other in others[:4]):
            return True
        if self._n and not others:
            return True
        outcome.counts = None
        return False

    def _extend(self) -> bool:
        progress = False
        for outcomes in (self._outcomes, self._outcomes[::-1]):
            for outcome in outcomes:
                if outcome.counts is None:
                    outcome.counts = self._counts_of(outcome)
                    progress |= outcome.counts is not None
        solved = [
            (o.counts, o.means[:, self._features]) for o in self._outcomes if o.counts is not None
        ]
        if len(solved) < len(self._outcomes) and np.isnan(self._domain.step).any():
            counts, means = (np.concatenate(part) for part in zip(*solved, strict=True))
            counts, means = counts[counts > 0], means[counts > 0]
            errors = counts[:, None] * self._error
            before = np.isfinite(self._domain.step).sum()
            self._domain, _ = self._domain.fitted_to(
                means * counts[:, None], counts, errors, self._scale
            )
            self._denominators.clear()
            progress |= np.isfinite(self._domain.step).sum() > before
        return progress and len(solved) < len(self._outcomes)

    def _counts_of(self, outcome: RoundMeans) -> Floats | None:
        """Given the total: by linear algebra, with as much else taken as known as it needs."""
        assert self._total is not None
        design, k = self._design(outcome), len(outcome.means)
        nothing = np.full(k, np.nan)
        absent = np.where(np.isnan(outcome.means).any(axis=1), 0, nothing)
        if (counts := self._complete(outcome, design, absent)) is not None:
            return counts
        seen = {
            mean.tobytes(): count
            for other in self._outcomes
            if other.counts is not None
            and other.run == outcome.run
            and abs(other.round - outcome.round) <= 2
            for mean, count in zip(other.means, other.counts, strict=True)
        }
        unchanged = np.array([seen.get(mean.tobytes(), np.nan) for mean in outcome.means])
        least = self._least_counts(outcome)
        for known in (
            unchanged,
            np.where(outcome.maybe_empty, 0, unchanged),
            np.where(least == 0, 0, unchanged),
        ):
            if (counts := self._complete(outcome, design, np.fmin(known, absent))) is not None:
                return counts
        return self._multiples(outcome, least)

    def _complete(self, outcome: RoundMeans, design: Floats, known: Floats) -> Floats | None:
        assert self._total is not None
        free = np.isnan(known)
        counts = np.nan_to_num(known)
        if free.sum() > len(design):
            return None
        if free.any():
            weights = np.append(np.abs(design).max(), np.ones(len(design) - 1))[:, None]
            inverse = np.linalg.pinv(design[:, free] * weights, rcond=1e-15) * weights.T
            blur = np.linalg.norm(inverse[:, 1:], axis=1) * self._total[0]
            if blur.max() > 1 or np.linalg.matrix_rank(design[:, free] * weights) < free.sum():
                return None
            counts[free] = np.round(inverse @ (self._total - design @ counts))
        return counts if self._fits(outcome, counts, self._total) else None

    def _multiples(self, outcome: RoundMeans, least: Floats) -> Floats | None:
        """Each count is a multiple of its mean's denominator; try the smallest multiples."""
        assert self._total is not None
        base = np.where(outcome.maybe_empty, 0, least)
        spare = self._total[0] - base.sum()
        usable = np.flatnonzero(least)
        if np.isnan(least).any() or spare < 0 or not usable.size:
            return None
        tried, matches = 0, []
        for extra in range(int(spare // least[usable].min()) + 1):
            picks = list(islice(combinations_with_replacement(usable, extra), _MOST_MULTIPLES))
            chosen = np.array(picks, dtype=int).reshape(len(picks), extra)
            for pick in chosen[least[chosen].sum(axis=1) == spare]:
                counts = base + np.bincount(pick, minlength=len(least)) * least
                if self._fits(outcome, counts, self._total):
                    matches.append(counts)
            tried += len(picks)
            if tried >= _MOST_MULTIPLES or len(matches) > 1:
                break
        return matches[0] if len(matches) == 1 else None

    def _least_counts(self, outcome: RoundMeans) -> Floats:
        """Each mean's denominator; 0 if it has none and may be empty, NaN if it cannot be told."""
        least = np.array([self._denominator(mean[self._features]) for mean in outcome.means], float)
        return np.where((least == 0) & ~outcome.maybe_empty, np.nan, least)

    def _denominator(self, mean: Floats) -> int:
        key = mean.tobytes()
        if key not in self._denominators:
            self._denominators[key] = 0
            step = self._domain.step
            order = np.argsort(self._error / step)[: np.isfinite(step).sum()]
            start = 1
            while order.size and np.isfinite(mean).all() and start <= self._most:
                sizes = np.arange(start, min(8 * start + 255, self._most) + 1, dtype=float)
                start = int(sizes[-1]) + 1
                for feature in order:
                    units = sizes * ((mean[feature] - self._domain.origin[feature]) / step[feature])
                    slack = sizes * (self._error[feature] / step[feature])
                    sizes = sizes[np.abs(units - np.round(units)) <= slack + 1e-15 * np.abs(units)]
                    if not sizes.size:
                        break
                if sizes.size:
                    chance = np.minimum(2 * sizes[0] * self._error[order] / step[order], 1)
                    if -np.log(chance).sum() > np.log(sizes[0]) + _LEAST_EVIDENCE / 2:
                        self._denominators[key] = int(sizes[0])
                    break
        return self._denominators[key]

    def _from_grid(self) -> bool:
        if np.isnan(self._domain.step).all():
            return False
        sample = self._outcomes[:: 1 + len(self._outcomes) // 40]
        options = [(outcome, self._least_counts(outcome)) for outcome in sample]
        options = [
            (outcome, least)
            for outcome, least in options
            if np.isfinite(least).all() and least.any()
        ]
        options.sort(key=lambda option: (option[0].maybe_empty.any(), -option[1].sum()))
        for outcome, least in options[:12]:
            factor = self._n / least.sum() if self._n else 1.0
            if factor.is_integer() and self._adopt(outcome, least * factor):
                self._scaled_by_n = bool(self._n)
                return True
        return False

    def _from_any_grid(self) -> bool:
        """No grid was declared: try the decimal ones."""
        declared = self._domain
        if np.isfinite(declared.step).any():
            return False
        for places in range(4):
            step = np.full(len(self._features), 10.0**-places) / (
                1 if self._scale is None else self._scale
            )
            self._domain, self._denominators = replace(declared, step=step), {}
            if self._from_grid():
                return True
        self._domain, self._denominators = declared, {}
        return False

    def _from_shared_mean(self) -> bool:
        """The mean of all records lies in the affine hull of every round's means."""
        narrow = [o for o in self._outcomes if len(o.means) <= len(self._features)]
        distinct = list({o.means.tobytes(): o for o in narrow}.values())
        distinct = distinct[:: 1 + len(distinct) // 12]
        return len(distinct) > 1 and self._from_null_space(distinct, share=False)

    def _from_neighbours(self) -> bool:
        """Late in a run few clusters change, and those that do not keep their counts."""
        for run in list(dict.fromkeys(outcome.run for outcome in self._outcomes))[:10]:
            distinct = list({o.means.tobytes(): o for o in self._outcomes if o.run == run}.values())
            if len(distinct) > 1 and any(
                self._from_null_space(distinct[-span:], share=True)
                for span in (2, _JOINT_ROUNDS, 3 * _JOINT_ROUNDS)
            ):
                return True
        return False

    def _from_null_space(self, outcomes: list[RoundMeans], share: bool) -> bool:
        """Counts under which these rounds have equal totals. With `share`, equal means are taken
        to have equal counts; a mean that never changes is then left out, as empty."""
        unknowns: dict[bytes | tuple[int, int], int] = {}
        everywhere = set.intersection(*({mean.tobytes() for mean in o.means} for o in outcomes))
        places = []
        for index, outcome in enumerate(outcomes):
            keys = [
                mean.tobytes() if share else (index, cluster)
                for cluster, mean in enumerate(outcome.means)
            ]
            used = [
                mean.tobytes() not in everywhere and np.isfinite(mean).all()
                for mean in outcome.means
            ]
            places.append(
                np.array(
                    [
                        unknowns.setdefault(key, len(unknowns)) if use else -1
                        for key, use in zip(keys, used, strict=True)
                    ]
                )
            )
        totals = np.zeros((len(outcomes), 1 + len(self._features), len(unknowns) + 1))
        for total, outcome, place in zip(totals, outcomes, places, strict=True):
            total[:, place] = self._design(outcome)
        totals[:, 0] *= np.abs(totals).max()
        system = (
            np.diff(totals[:, :, :-1], axis=0).reshape(-1, len(unknowns) or 1)
            if unknowns
            else np.zeros((0, 1))
        )
        if len(unknowns) < 2 or len(system) < len(unknowns) - 1:
            return False
        _, strengths, directions = np.linalg.svd(
            np.vstack([system, np.zeros(len(unknowns))]), full_matrices=False
        )
        noise = 2 * np.sqrt(len(system)) + strengths[0] * 1e-15
        if strengths[-1] > noise or strengths[-2] < 10 * noise:
            return False
        shares = np.append(directions[-1], 0)[places[-1]]
        if not shares.sum():
            return False
        blur = (strengths[-1] + noise / 4) / strengths[-2] / abs(shares.sum())
        everything = np.append(directions[-1], 0) / shares.sum()
        settled = bool((places[-1] < 0).any())  # clusters that never change may hold some of n
        for moving in self._sizes_for(everything, blur, whole=not settled):
            counts = np.round(everything * moving)[places[-1]]
            if self._n and (places[-1] < 0).sum() == 1:
                counts[places[-1] < 0] = self._n - counts.sum()
            if self._adopt_part(outcomes[-1], counts, places[-1] < 0):
                self._scaled_by_n = moving == self._n
                return True
        return False

    def _sizes_for(self, shares: Floats, blur: float, whole: bool) -> list[int]:
        """Totals at which these shares are whole numbers, smallest first."""
        if self._n and whole:
            return [self._n]
        sizes = np.arange(1, min(self._most, int(0.2 / blur) + 1) + 1)
        for share in shares:
            sizes = sizes[np.abs(sizes * share - np.round(sizes * share)) <= 4 * sizes * blur]
        return ([self._n] if self._n else []) + sizes[:1].tolist()

    def _adopt_part(self, outcome: RoundMeans, counts: Floats, unchanging: Mask) -> bool:
        """Clusters that never change cancel in every difference, so any count will do for them
        if the true one cannot be had: they are then treated as empty."""
        if self._adopt(outcome, counts):
            return True
        n, self._n = self._n, None
        if unchanging.any() and self._adopt(outcome, np.where(unchanging, 0, counts)):
            return True
        self._n = n
        return False
