"""What a defence changes in a scientist's terms, beside what a mere other start changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.precision import SAME_DECIMALS
from unmean.scoring.clustering import Clustering

FEWEST_SHOWN = 10  # members of a cluster whose profile is shown
_FEATURES_SHOWN = 7
_MARKED = 0.1  # of the rows, beyond those that another start moves
_SILHOUETTE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Profiles:
    """Axis 0: without the defence, with it, and without it from another start."""

    features: tuple[str, ...]  # those in which the clusters differ most
    yes_no: tuple[bool, ...]
    sizes: Ints  # (3, k)
    means: Floats  # (3, k, features) in the user's units; NaN for a cluster of very few


@dataclass(frozen=True, kw_only=True)
class Effect:
    defence: str
    k: int
    moved: float  # share of rows in another cluster than without the defence
    moved_by_seed: float  # the same between two undefended runs
    tried: tuple[int, ...]  # values of k
    chosen: tuple[int, ...]  # by silhouette, in each defended run
    chosen_undefended: tuple[int, ...]
    profiles: Profiles | None = field(repr=False, compare=False)

    @property
    def is_marked(self) -> bool:
        return self.moved > self.moved_by_seed + _MARKED


def lined_up(labels: Ints, reference: Ints, k: int) -> Ints:
    """Clusters renumbered so that as many rows as possible keep their number."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    shared = np.bincount(labels.astype(int) * k + reference, minlength=k * k).reshape(k, k)
    return linear_sum_assignment(shared, maximize=True)[1][labels]


def share_moved(labels: Ints, reference: Ints, k: int) -> float:
    """
    >>> share_moved(np.array([1, 1, 0, 1]), np.array([0, 0, 1, 1]), 2)
    0.25
    """
    return float(np.mean(lined_up(labels, reference, k) != reference))


def between_seeds(ours: Sequence[Ints], theirs: Sequence[Ints], k: int) -> float:
    """Entry i of each is from seed i. Only runs from different seeds are compared."""
    pairs = product(enumerate(ours), enumerate(theirs))
    return float(np.mean([share_moved(one, other, k) for (i, one), (j, other) in pairs if i != j]))


def best_ks(clusterings: Sequence[Clustering], rows: Floats) -> tuple[int, ...]:
    from sklearn.metrics import pairwise_distances, silhouette_score  # slow to import

    some = np.random.default_rng(0).permutation(len(rows))[:_SILHOUETTE_ROWS]
    distances = pairwise_distances(rows[some])

    def score(labels: Ints) -> float:
        is_split = 1 < len(set(labels)) < len(labels)
        return silhouette_score(distances, labels, metric="precomputed") if is_split else -1

    return tuple(max(one, key=lambda k: score(one[k].labels[some])) for one in clusterings)


def commonest(ks: Sequence[int]) -> int:
    return Counter(ks).most_common(1)[0][0]


def profiles(
    values: Floats, names: Sequence[str], plain: Sequence[Ints], defended: Sequence[Ints], k: int
) -> Profiles:
    """Of the first of the undefended runs, and of the typical one among the others of each kind."""
    first, *others = plain

    def typical(runs: Sequence[Ints]) -> Ints:
        ranked = sorted(runs, key=lambda labels: share_moved(labels, first, k))
        return lined_up(ranked[len(ranked) // 2], first, k)

    members = (
        np.array([first, typical(defended), typical(others)])[:, None] == np.arange(k)[:, None]
    )
    sizes = members.sum(axis=2)
    means = members @ values / np.maximum(sizes, 1)[:, :, None]
    spread = values.var(axis=0)
    between = (
        sizes[0] @ (means[0] - values.mean(axis=0)) ** 2 / np.where(spread > 0, spread, np.inf)
    )
    by_column: dict[str, int] = {}  # one category of each text column
    for feature in np.argsort(-between.round(SAME_DECIMALS)[::-1], kind="stable"):
        place = len(names) - 1 - int(feature)  # of "no" and "yes", which tie, the later
        by_column.setdefault(names[place].partition("=")[0], place)
    shown = list(by_column.values())[:_FEATURES_SHOWN]
    means[sizes < FEWEST_SHOWN] = np.nan
    yes_no = (bool(np.isin(values[:, j], (0, 1)).all()) for j in shown)
    return Profiles(tuple(names[j] for j in shown), tuple(yes_no), sizes, means[:, :, shown])
