"""On a grid, size times mean is a grid point in every feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import SOLVER_ROUNDOFF
from unmean.transcript import Header

_MOST_RECORDS = 200_000  # sizes tried when n is not known
_LEAST_EVIDENCE = 3.5  # nats by which a fit must beat chance


@dataclass(frozen=True, eq=False)
class Grid:
    """In the frame's features."""

    frame: Frame
    domain: Domain
    most: int  # the largest size to try
    _denominators: dict[bytes, int] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, frame: Frame, header: Header, width: int, n: int | None) -> "Grid":
        most = min(n or header.n_records or _MOST_RECORDS, 10 * _MOST_RECORDS)
        return cls(frame, Domain.of(header, width).only(frame.features), most)

    @property
    def n_steps(self) -> int:
        return int(np.isfinite(self.domain.step).sum())

    def decimal(self, places: int) -> "Grid":
        return replace(self, domain=replace(self.domain, step=10.0**-places / self.domain.scale))

    def fitted_to(self, solved: Mapping[RoundMeans, Floats]) -> "Grid":
        """With the steps that these rounds show, and without those that they contradict."""
        counts = np.concatenate(list(solved.values()))
        means = np.concatenate([one.means[:, self.frame.features] for one in solved])
        counts, means = counts[counts > 0], means[counts > 0]
        if not len(counts):
            return self
        sums, errors = means * counts[:, None], counts[:, None] * self.frame.error
        return replace(self, domain=self.domain.fitted_to(sums, counts, errors)[0])

    def excludes(self, mean: Floats) -> bool:
        """Whether this is no single record, not even one with a value or two off the grid."""
        off = self.domain.off_grid(mean[self.frame.features], 1, self.frame.error)
        return bool(2 * off.sum() > self.n_steps)

    def least_counts(self, one: RoundMeans) -> Floats:
        """Each mean's denominator; 0 if it has none and may be empty, NaN if it cannot be told."""
        least = np.zeros(len(one.means))
        for cluster, mean in enumerate(one.means[:, self.frame.features]):
            if (key := mean.tobytes()) not in self._denominators:
                self._denominators[key] = self._denominator(mean)
            least[cluster] = self._denominators[key]
        return np.where((least == 0) & ~one.maybe_empty, np.nan, least)

    def _denominator(self, mean: Floats) -> int:
        steps = (mean - self.domain.origin) / self.domain.step
        blur = self.frame.error / self.domain.step
        order = np.argsort(blur)[: self.n_steps]
        start = 1
        while order.size and np.isfinite(mean).all() and start <= self.most:
            sizes = np.arange(start, min(8 * start + 255, self.most) + 1, dtype=float)
            start = int(sizes[-1]) + 1
            for feature in order:
                units = sizes * steps[feature]
                slack = sizes * blur[feature] + SOLVER_ROUNDOFF * np.abs(units)
                sizes = sizes[np.abs(units - np.round(units)) <= slack]
                if not sizes.size:
                    break
            if sizes.size:
                chance = np.minimum(2 * sizes[0] * blur[order], 1)
                convincing = -np.log(chance).sum() > np.log(sizes[0]) + _LEAST_EVIDENCE
                return int(sizes[0]) if convincing else 0
        return 0
