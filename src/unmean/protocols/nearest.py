"""The nearest centroid of many points, exactly as plain distances would give it."""

import numpy as np

from unmean.arrays import Floats, Ints

_SAMPLE_ROWS = 101


def nearest(points: Floats, centroids: Floats) -> tuple[Ints, Floats]:
    """Each point's nearest centroid (the lower on a tie), and at least how much farther the
    second nearest is."""
    middle = centroids.mean(axis=0)
    shifted, centres = points, centroids
    if middle @ middle > 100 * _squares(centroids - middle).max():  # it would swamp the differences
        shifted, centres = points - middle, centroids - middle
    labels, gaps = _by_products(shifted, _squares(shifted), centres)
    close = np.flatnonzero(gaps == 0)
    if close.size:
        exact = [((points[close] - centroid) ** 2).sum(axis=1) for centroid in centroids]
        labels[close] = np.argmin(exact, axis=0)
    return labels, gaps


class CoarseRows:
    """A large table with a copy in float32, which settles most rows in a third of the time."""

    @np.errstate(over="ignore")
    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        self._middle = np.median(rows[:: 1 + len(rows) // _SAMPLE_ROWS], axis=0)
        self._coarse = np.subtract(rows, self._middle, out=np.empty(rows.shape, np.float32))
        self._squares = _squares(self._coarse)

    def nearest(self, chosen: Ints | slice, centroids: Floats) -> tuple[Ints, Floats]:
        points = self._coarse[chosen] if isinstance(chosen, slice) else self._coarse.take(chosen, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            centres = (centroids - self._middle).astype(np.float32)
            labels, gaps = _by_products(points, self._squares[chosen], centres)
        close, gaps = np.flatnonzero(gaps == 0), gaps.astype(float)
        if close.size:
            rows = close + chosen.start if isinstance(chosen, slice) else chosen[close]
            labels[close], gaps[close] = nearest(self._rows[rows], centroids)
        return labels, gaps


def _by_products(points: Floats, squares: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """The gap is 0 wherever round-off or overflow leaves the label in doubt."""
    lengths, floats = _squares(centres), np.finfo(points.dtype)
    scores = (-2 * centres) @ points.T  # (k, n): squared distance, less the point's own length
    scores += lengths[:, None]
    best, second = scores[0].copy(), np.full_like(squares, np.inf)
    labels = np.zeros(len(points), dtype=np.int16)
    for cluster in range(1, len(centres)):
        np.maximum(labels, (scores[cluster] < best) * np.int16(cluster), out=labels)
        np.minimum(second, np.maximum(best, scores[cluster]), out=second)
        np.minimum(best, scores[cluster], out=best)
    roundoff = (points.shape[1] + 8) * floats.eps * (2 * (squares + lengths.max()) + floats.tiny)
    far, near = np.maximum(second + squares - roundoff, 0), best + squares + roundoff
    return labels, np.fmax(np.sqrt(far) - np.sqrt(near), 0)


def _squares(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)
