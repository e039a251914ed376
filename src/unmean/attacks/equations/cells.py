"""The Voronoi cells of every round: which disclosed rows any given point would be in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.domain import Domain
from unmean.precision import FLOAT32, FLOAT64, Precision

_PROOF_FEATURES = 64  # a nesting proof costs d^2 for each pair of faces


@dataclass(frozen=True, eq=False)
class Paths:
    """Where C points fall in each of T rounds, as row numbers."""

    rows: Ints  # (C, T)
    runners_up: Ints  # (C, T)
    gaps: Floats  # (C, T) how much farther the runner-up's centroid is
    unsure: Mask  # (C, T) whether rounding leaves the choice between the two open
    distances: Floats  # (C, T) to the own centroid


class Cells:
    """Row r of a system is the cell of `centroids[r]` among those of its round."""

    def __init__(self, rounds: Sequence[Floats], known: Mask, precision: Precision) -> None:
        """`known` is false for a round whose centroids are only an approximation."""
        sizes = np.array([len(centroids) for centroids in rounds])
        self.centroids = np.concatenate(rounds)
        self.known, self.precision = known, precision
        self.first_rows = np.cumsum(sizes) - sizes
        self.round_of = np.repeat(np.arange(len(sizes)), sizes)
        self.centre = np.median([centroids.mean(axis=0) for centroids in rounds], axis=0)
        self._centred = self.centroids - self.centre
        self._lengths = np.append((self._centred**2).sum(axis=1), np.inf)
        slots = np.arange(max(2, sizes.max()))
        self._slots = np.where(slots < sizes[:, None], self.first_rows[:, None] + slots, -1)
        self.error = float(np.linalg.norm(precision.error(np.abs(self.centroids).max(axis=0))))

    def __len__(self) -> int:
        return len(self.centroids)

    @cached_property
    def spacing(self) -> Floats:
        """For each row, the distance from its centroid to the nearest other of its round."""
        spacings = []
        for centroids in np.split(self._centred, self.first_rows[1:]):
            lengths = (centroids**2).sum(axis=1)
            squared = lengths[:, None] + lengths - 2 * centroids @ centroids.T
            squared[squared <= FLOAT64 * lengths.max()] = np.finfo(np.float32).max
            spacings.append(np.sqrt(squared.min(axis=1)))
        return np.concatenate(spacings)

    @cached_property
    def usual_spacing(self) -> float:
        return float(np.median(self.spacing))

    def rows_of(self, round_index: int) -> Ints:
        return self._slots[round_index][self._slots[round_index] >= 0]

    def squared_distances(self, points: Floats) -> Floats:
        """(C, T, k), infinite where a round has fewer clusters."""
        centred = points - self.centre
        squared = (2 * centred @ self._centred.T).take(self._slots, axis=1)
        own = np.einsum("ij,ij->i", centred, centred)[:, None, None]
        np.subtract(own + self._lengths[self._slots], squared, out=squared)
        return np.maximum(squared, 0, out=squared)

    def paths(self, points: Floats, errors: Floats) -> Paths:
        squared = self.squared_distances(points)
        best = squared.argmin(axis=2)[..., None]
        near = np.take_along_axis(squared, best, 2)[..., 0]
        np.put_along_axis(squared, best, np.inf, 2)
        second, far = squared.argmin(axis=2), squared.min(axis=2)
        rows = self.first_rows + best[..., 0]
        runners_up = np.where(np.isfinite(far), self.first_rows + second, rows)
        gaps = np.sqrt(far) - np.sqrt(near)
        unsure = self._are_close(near, far, rows, np.linalg.norm(errors, axis=1)[:, None])
        for point, moment in zip(
            *np.nonzero(far - near <= 8 * FLOAT64 * (near + self._lengths[rows])), strict=True
        ):
            pair = np.sort([rows[point, moment], runners_up[point, moment]])
            exact = ((points[point] - self.centroids[pair]) ** 2).sum(axis=1)
            rows[point, moment], runners_up[point, moment] = pair[np.argsort(exact, kind="stable")]
        return Paths(rows, runners_up, gaps, unsure | ~self.known, np.sqrt(near))

    def _are_close(self, near: Floats, far: Floats, rows: Ints, errors: Floats) -> Mask:
        """Whether rounding leaves open which of two squared distances is the smaller."""
        roundoff = 8 * min(self.precision.relative, 2 * FLOAT32) * (near + self._lengths[rows])
        return (np.sqrt(far) - np.sqrt(near) <= 2 * (errors + self.error)) | (
            far - near <= roundoff
        )

    def counted_in(self, weights: Any, points: Floats, errors: Floats) -> tuple[Floats, Mask]:
        """How often each point counts in its own sparse combination of rows, and whether that is
        in doubt, even after a move by its error."""
        entries = weights.tocoo()
        point, moment, centred = entries.row, self.round_of[entries.col], points - self.centre
        rivals = self._slots[moment]
        products = (centred @ self._centred.T)[point[:, None], rivals]
        own = np.einsum("ij,ij->i", centred, centred)[point, None]
        squared = np.maximum(own + self._lengths[rivals] - 2 * products, 0)
        rows, (near, far) = self.first_rows[moment] + squared.argmin(axis=1), np.sort(squared).T[:2]
        reach = 2 * np.linalg.norm(errors, axis=1)[point]
        unsure = self._are_close(near, far, rows, reach) | ~self.known[moment]
        counted = np.bincount(point, entries.data * (rows == entries.col), len(points))
        return counted.astype(float), np.bincount(point, unsure, len(points)) > 0

    def summed_labels(self, points: Floats, labels: Ints) -> Ints:
        """For each point, the sum of the labels of the rows that it falls in. It is quick for many
        points, and heedless of ties."""
        centred = (points - self.centre).T
        best = np.full((len(self._slots), len(points)), np.inf)
        winners = np.zeros(best.shape, dtype=np.int16)
        for slot, rows in enumerate(self._slots.T):
            rival = (-2 * self._centred[rows]) @ centred
            rival += self._lengths[rows, None]
            np.maximum(winners, (rival < best) * np.int16(slot), out=winners)
            np.minimum(best, rival, out=best)
        return np.take_along_axis(labels[self._slots], winners, axis=1).sum(axis=0)

    def membership(self, rows: Ints) -> Floats:
        """From (C, T) row numbers to C columns of W, as a (C, R) matrix."""
        member = np.zeros((len(rows), len(self)))
        np.put_along_axis(member, rows, 1, axis=1)
        return member

    def faces(self, row: int, domain: Domain) -> tuple[Floats, Floats, Ints]:
        """The cell as half-spaces `normals @ (x - centre) <= limits`, widened by the error of the
        centroids within a bounded domain; and the rival row behind each."""
        rivals = self.rows_of(self.round_of[row])
        rivals = rivals[rivals != row]
        normals = 2 * (self._centred[rivals] - self._centred[row])
        return normals, self._lengths[rivals] - self._lengths[row] + self.blur(row, domain), rivals

    def nested(self, inner: int, outer: int, domain: Domain) -> bool:
        """A proof that every point of the range that is in `inner` is in `outer` too.

        Each face of the outer cell must follow from the range and one face of the inner cell.
        By duality, that holds if some multiple of the inner face can be subtracted so that what
        is left holds on the whole range, and the best multiple cancels one feature.
        """
        moments = self.round_of[[inner, outer]]
        width = len(self.centre)
        if width > _PROOF_FEATURES or not (self.known[moments].all() and domain.bounded.all()):
            return False
        lower, upper = domain.lower - self.centre, domain.upper - self.centre
        given, given_limits, given_rivals = self.faces(inner, domain)
        wanted, limits, rivals = self.faces(outer, domain)
        limits = limits - 2 * self.blur(outer, domain)
        same_centroid = np.array_equal(self.centroids[inner], self.centroids[outer])
        for normal, limit, rival in zip(wanted, limits, rivals, strict=True):
            twins = (self.centroids[given_rivals] == self.centroids[rival]).all(axis=1)
            twins &= (given_rivals > inner) == (rival > outer)  # so that ties break alike
            if (
                same_centroid
                and twins.any()
                and self.precision.relative == FLOAT64
                and not self.precision.absolute
            ):
                continue
            ratios = np.divide(normal, given, out=np.zeros_like(given), where=given != 0)
            multiples = np.clip(ratios, 0, 1 / np.sqrt(FLOAT64))
            rest = normal - multiples[:, :, None] * given[:, None, :]
            peaks = np.maximum(rest * lower, rest * upper).sum(axis=2)
            peaks += multiples * given_limits[:, None]
            alone = np.maximum(normal * lower, normal * upper).sum()
            if peaks.min(initial=alone) >= limit:
                return False
        return True

    def blur(self, row: int, domain: Domain) -> float:
        """How far a difference of squared distances can be off, anywhere in the range."""
        corner = np.maximum(np.abs(domain.lower - self.centre), np.abs(domain.upper - self.centre))
        reach = np.linalg.norm(corner) + np.sqrt(
            self._lengths[self.rows_of(self.round_of[row])].max()
        )
        return float(4 * self.error * reach + 8 * self.precision.relative * reach**2)
