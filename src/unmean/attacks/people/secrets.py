"""Every value that a person's secret columns can have, as options that add to the sums."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.cells import Cells
from unmean.attacks.equations.domain import Domain
from unmean.attacks.people.choices import Choices
from unmean.precision import FLOAT64, GRID_SLACK, NEGLIGIBLE

_MOST_LEVELS = 12  # of a column; one with more is a number, and gets bounds
_MOST_VALUES = 256  # of all the secret columns together
_MOST_CELLS = 30_000_000  # options times rows
_CHUNK = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Ledger:
    """Rows of counts and sums over the same people."""

    cells: Cells
    previous: Ints  # the row of the same cluster one round earlier, or -1
    usable: Mask
    totals: Floats  # (rows, 1 + d): counts and sums
    errors: Floats  # the same shape

    def last(self, rounds: int) -> "Ledger":
        cells = self.cells
        if rounds == len(cells.first_rows):
            return self
        first = cells.first_rows[-rounds]
        centroids = np.split(cells.centroids, cells.first_rows[-rounds:])[1:]
        return Ledger(
            cells=Cells(centroids, cells.known[-rounds:], cells.precision),
            previous=np.maximum(self.previous[first:] - first, -1),
            usable=self.usable[first:],
            totals=self.totals[first:],
            errors=self.errors[first:],
        )


@dataclass(frozen=True, eq=False)
class Options:
    """In the units sent. Where `lower` and `upper` differ, all between have one trajectory."""

    owners: Ints
    lower: Floats
    upper: Floats

    def only(self, kept: Mask) -> "Options":
        return Options(self.owners[kept], self.lower[kept], self.upper[kept])


def categories(features: tuple[str, ...], domain: Domain) -> list[Ints]:
    """The sets of features that `--one-hot` made of one column."""
    two = domain.two_valued
    names = np.array([name.partition("=")[0] if "=" in name else "" for name in features])
    sets = [np.flatnonzero(names == name) for name in dict.fromkeys(names) if name]
    return [columns for columns in sets if len(columns) > 1 and two[columns].all()]


def options_for(known: Floats, domain: Domain, sets: list[Ints], cells: Cells) -> Options | None:
    """`known` has NaN for a secret. None if there are too many, or several secret numbers."""
    patterns, pattern_of = np.unique(np.isnan(known), axis=0, return_inverse=True)
    parts = []
    for index, secret in enumerate(patterns):
        people = np.flatnonzero(pattern_of.ravel() == index)
        values = _values(secret, domain, sets)
        if values is None or len(people) * len(values) * len(cells) > _MOST_CELLS:
            return None
        points = np.where(secret, values, known[people, None]).reshape(-1, len(secret))
        part = Options(np.repeat(people, len(values)), points, points)
        for column in np.flatnonzero(np.isnan(values[0])).tolist():
            part = _by_interval(part, column, domain, cells)
        parts.append(part)
    owners = np.concatenate([part.owners for part in parts])
    if len(owners) * len(cells) > _MOST_CELLS:
        return None
    order = np.argsort(owners, kind="stable")
    lower, upper = (np.vstack([getattr(one, end) for one in parts]) for end in ("lower", "upper"))
    return Options(owners[order], lower[order], upper[order])


def _values(secret: Mask, domain: Domain, sets: list[Ints]) -> Floats | None:
    """All combinations of the columns with few levels, with NaN for the one number."""
    whole = [columns for columns in sets if secret[columns].all()]
    factors: list[tuple[Ints, Floats]] = [
        (columns, domain.lower[columns] + np.eye(len(columns)) * domain.step[columns])
        for columns in whole
    ]
    for column in np.setdiff1d(np.flatnonzero(secret), np.concatenate([[], *whole])):
        factors.append((np.array([column]), levels(domain, column)[:, None]))
    numbers = [columns[0] for columns, values in factors if np.isnan(values).any()]
    too_many = np.prod([float(len(values)) for _, values in factors]) > _MOST_VALUES
    if too_many or len(numbers) > 1 or not domain.bounded[numbers].all():
        return None
    combined = np.zeros((1, len(secret)))
    for columns, values in factors:
        combined = np.repeat(combined, len(values), axis=0)
        combined[:, columns] = np.tile(values, (len(combined) // len(values), 1))
    return combined


def levels(domain: Domain, column: int) -> Floats:
    """A column's values if they are few, and otherwise one NaN."""
    lower, upper, step, origin = (
        entry[column] for entry in (domain.lower, domain.upper, domain.step, domain.origin)
    )
    if lower == upper:
        return np.array([lower])
    if not (upper - lower) / step < _MOST_LEVELS:
        return np.array([np.nan])
    first = np.ceil((lower - origin) / step - GRID_SLACK)
    return origin + np.arange(first, np.floor((upper - origin) / step + GRID_SLACK) + 1) * step


def _by_interval(options: Options, column: int, domain: Domain, cells: Cells) -> Options:
    """Parts each option where, as its number grows, it changes cluster in some round."""
    low, high, count = domain.lower[column], domain.upper[column], len(options.owners)
    points = np.where(np.isnan(options.lower), cells.centre, options.lower)
    reach = np.linalg.norm(points - cells.centre, axis=1).max() + high - low
    owners, places = [np.arange(count)] * 2, [np.full(count, low), np.full(count, high)]
    blurs = [np.zeros(count)] * 2
    for moment in np.flatnonzero(cells.known).tolist():
        centroids = cells.centroids[cells.rows_of(moment)] - cells.centre
        # A squared distance is a line in the number, but for a term that all clusters share.
        heights = (centroids**2).sum(axis=1) - 2 * (points - cells.centre) @ centroids.T
        slopes = -2 * centroids[:, column]
        size = reach + np.linalg.norm(centroids, axis=1).max()
        blur = 4 * cells.error * size + 8 * cells.precision.relative * size**2
        for one, other in combinations(range(len(centroids)), 2):
            if not (gap := slopes[one] - slopes[other]):
                continue
            shift = (heights[:, other] - heights[:, one]) / gap
            lines, place = heights + np.outer(shift, slopes), shift + cells.centre[column]
            nearest = lines[:, one] <= lines.min(axis=1) + blur
            crossing = np.flatnonzero(nearest & (place > low) & (place < high))
            owners.append(crossing)
            places.append(place[crossing])
            blurs.append(np.full(len(crossing), blur / abs(gap)))
    owner, place, margin = map(np.concatenate, (owners, places, blurs))
    order = np.lexsort((place, owner))
    owner, place, margin = owner[order], place[order], margin[order]
    starts = np.flatnonzero((owner[1:] == owner[:-1]) & (place[1:] > place[:-1]))
    widest = np.zeros(count)
    np.maximum.at(widest, owner, margin)
    # Widened evenly, so that the middle keeps its trajectory.
    ends = place[starts] - widest[owner[starts]], place[starts + 1] + widest[owner[starts]]
    if domain.declared[column]:
        first, last = ((end - domain.origin[column]) / domain.step[column] for end in ends)
        filled = np.ceil(first - GRID_SLACK) <= np.floor(last + GRID_SLACK)
        starts, ends = starts[filled], (ends[0][filled], ends[1][filled])
    lower, upper = points[owner[starts]], points[owner[starts]]
    lower[:, column], upper[:, column] = ends
    return Options(options.owners[owner[starts]], lower, upper)


def as_choices(options: Options, ledger: Ledger) -> Choices:
    """The options, and after them an owner of its own for each way across a boundary that an
    option lies on. A secret number's own sums are left out."""
    cells, points = ledger.cells, (options.lower + options.upper) / 2
    member, crossers, crossings = _membership(points, cells)
    rows = np.flatnonzero(ledger.usable)
    # Changes from round to round span the same equations, and are far sparser.
    earlier = ledger.previous[rows]
    later = np.flatnonzero((earlier >= 0) & ledger.usable[earlier])
    changes = sparse.csr_array(
        (
            np.repeat([1.0, -1.0], [len(rows), len(later)]),
            (np.append(np.arange(len(rows)), later), np.append(rows, earlier[later])),
        ),
        (len(rows), len(cells)),
    )
    summed = (options.lower == options.upper).all(axis=0)
    centre, spread = points.min(axis=0), points.std(axis=0)
    centre = np.where(np.ptp(points, axis=0) < 3 * spread, centre, points.mean(axis=0))
    spread = np.where(spread > NEGLIGIBLE * np.abs(centre), spread, np.maximum(np.abs(centre), 1))
    units = np.column_stack([np.ones(len(points)), (points - centre) / spread])
    counts, sums = ledger.totals[:, :1], ledger.totals[:, 1:]
    roundoff = 8 * FLOAT64 * np.abs(points).max(axis=0) * np.abs(counts)
    errors = ledger.errors[:, 1:] + ledger.errors[:, :1] * np.abs(centre) + roundoff
    columns = np.append(True, summed)
    target = np.column_stack([counts, (sums - counts * centre) / spread])
    error = np.column_stack([ledger.errors[:, :1], errors / spread])
    error += NEGLIGIBLE * (1 + np.abs(counts))
    extra = options.owners[-1] + 1 + np.arange(len(crossers))
    staying = sparse.csr_array(crossings.shape)
    pairs = sparse.vstack([staying, crossings], "csr")[np.argsort(np.tile(extra, 2), kind="stable")]
    member = sparse.csr_array(sparse.vstack([member, pairs]) @ changes.T)
    member.eliminate_zeros()
    return Choices(
        np.append(options.owners, np.repeat(extra, 2)),
        member,
        np.vstack([units, np.repeat(units[crossers], 2, axis=0)])[:, columns],
        (changes @ target)[:, columns],
        (abs(changes) @ error)[:, columns],
    )


def _membership(points: Floats, cells: Cells) -> tuple[sparse.csr_array, Ints, sparse.csr_array]:
    """Each point's rows; and for each other cell that a point may be in, the move there."""
    own, crossers, targets = [], [], []
    for start in range(0, len(points), _CHUNK):
        squared = cells.squared_distances(points[start : start + _CHUNK])
        nearest, least = squared.argmin(axis=2), squared.min(axis=2, keepdims=True)
        size = np.sqrt(least) + np.linalg.norm(cells.centroids - cells.centre, axis=1).max()
        close = squared <= least + 4 * cells.error * size + 8 * cells.precision.relative * size**2
        np.put_along_axis(close, nearest[..., None], False, axis=2)
        point, moment, slot = np.nonzero(close & cells.known[:, None])
        own.append(cells.first_rows + nearest)
        crossers.append(start + point)
        targets.append(cells.first_rows[moment] + slot)
    rows, crosser, target = np.vstack(own), np.concatenate(crossers), np.concatenate(targets)

    def ones(columns: Ints) -> sparse.csr_array:
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        shape = (len(columns), len(cells))
        return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape)

    origin = rows[crosser, cells.round_of[target]]
    return ones(rows), crosser, ones(target[:, None]) - ones(origin[:, None])
