"""What changes between two rounds adds up to the same in both. That ties some means' sizes, up to
a factor. Such blocks merge as further rounds are linked, though not always into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from unmean import clock
from unmean.arrays import Floats
from unmean.attacks.equations.renumbering import predecessors
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.relations import relations
from unmean.attacks.sizes.round_means import RoundMeans, Solved
from unmean.attacks.sizes.sized import Clusters

_MOST_UNKNOWNS = 130  # more take too long
_PATIENCE = 3  # failures, beyond as many as there were successes

Name = bytes | None  # of a mean; None for an empty cluster


@dataclass(frozen=True, eq=False)
class Block:
    """The means of clusters that trade rows only with each other."""

    sizes: dict[Name, float]  # the smallest whole ones
    free: int  # how many of them do not follow from the others


class Chain:
    """Rounds over the same rows. A mean that is in no block is the same in all of them."""

    def __init__(self, first: RoundMeans, frame: Frame, most: int) -> None:
        self._frame, self._most, self._last = frame, most, first
        self.names = {first: _names(first)}
        self.blocks: list[Block] = []

    @property
    def still(self) -> Clusters:
        """The clusters that are in no block, round by round."""
        moving = {name for block in self.blocks for name in block.sizes}
        return [
            (one, j) for one in self.names for j in one.filled if self.names[one][j] not in moving
        ]

    def counts(self, block: Block) -> Solved:
        return {
            one: np.array([block.sizes.get(name, 0.0) for name in names])
            for one, names in self.names.items()
        }

    def link(self, one: RoundMeans) -> bool:
        """Whether some sizes give it the same total as the others."""
        before, after = self._frame.design(self._last), self._frame.design(one)
        old, new = self.names[self._last], _names(one)
        # The same rows, added up in another order, give a mean that differs in its last digit.
        for now, mean in enumerate(after.T):
            if (same := np.flatnonzero((np.abs(before.T - mean) < 1).all(axis=1))).size:
                new[now] = old[same[-1]]
        change = dict(zip(old, before.T, strict=True)) | dict(zip(new, -after.T, strict=True))
        change = {name: change[name] for name in change if name and (name in old) != (name in new)}
        in_blocks = {name for block in self.blocks for name in change if name in block.sizes}
        parts = [block for block in self.blocks if not _balances(block.sizes, change)]
        parts += [Block({name: 1}, 1) for name in change if name not in in_blocks]
        still = zip([*old, *new], [*self._last.maybe_empty, *one.maybe_empty], strict=True)
        order = predecessors(before.T, after.T) if len(old) == len(new) else range(len(old))
        sizes = {name: size for part in parts for name, size in part.sizes.items()}
        expected = [sizes.get(name, 0) for name in old]
        if one.run != self._last.run:  # its clusters are others, so the mean size is a better guess
            expected = [sum(expected) // len(new)] * len(old)
        successors = [
            (old[j], name, expected[j])
            for j, name in zip(order, new, strict=False)
            if name not in in_blocks
        ]
        merged = self._merged(parts, change, successors, {name for name, may in still if may})
        if merged is None:
            return False
        self.blocks = [block for block in self.blocks if block not in parts] + merged
        self.names[one], self._last = new, one
        return True

    def _merged(
        self,
        parts: list[Block],
        change: dict[Name, Floats],
        successors: list[tuple[Name, Name, float]],
        maybe_empty: set[Name],
    ) -> list[Block] | None:
        if not 0 < len(parts) <= _MOST_UNKNOWNS:
            return None if parts else []
        part_of = {
            name: at for at, part in enumerate(parts) for name in change if name in part.sizes
        }
        sizes = np.array([[part.sizes.get(name, 0) for name in change] for part in parts])
        # A cluster's size changes little, so the unknown is that change, which takes fewer digits.
        near = np.eye(len(parts))
        for old, new, expected in successors:
            if old in part_of and new in part_of:
                near[part_of[old], part_of[new]] = expected
        design = (near @ sizes @ np.array(list(change.values()))).T
        design[1:] /= sizes.max(initial=1)
        for found in relations(design):
            factors = found @ near
            factors *= np.sign(factors.sum(axis=1, keepdims=True))
            uses = np.count_nonzero(factors, axis=0)
            empty = [part for part, used in zip(parts, uses, strict=True) if not used]
            if (factors < 0).any() or uses.max() > 1 or (factors @ sizes).max() > self._most:
                continue
            blocks = [_joined(parts, row) for row in factors]
            zeros = {name: 0.0 for part in empty for name in part.sizes}
            if zeros.keys() <= maybe_empty and all(_balances(one.sizes, change) for one in blocks):
                blocks[0].sizes.update(zeros)
                return blocks
        return None


def chains(rounds: list[RoundMeans], frame: Frame, most: int) -> Iterator[Chain]:
    """Each run is taken from its end, where few clusters change."""
    runs = {run: place for place, run in enumerate(dict.fromkeys(one.run for one in rounds))}
    left = sorted(rounds, key=lambda one: (one.optional, runs[one.run], -one.round))
    barren = 0
    while left and not left[0].optional and barren < _PATIENCE:
        chain, credit = Chain(left[0], frame, most), _PATIENCE
        for _, run in groupby(left[1:], key=lambda one: one.run):
            if not (credit := credit + (1 if _extend(chain, run) else -1)):
                break
        left = [one for one in left if one not in chain.names]
        barren += not chain.blocks
        yield chain


def _extend(chain: Chain, run: Iterator[RoundMeans]) -> bool:
    """Whether any of these rounds was linked."""
    linked = failed = 0
    for one in run:
        if failed >= _PATIENCE + linked or clock.is_late():
            break
        is_linked = chain.link(one)
        linked, failed = linked + is_linked, failed + (not is_linked)
    return linked > 0


def _names(one: RoundMeans) -> list[Name]:
    return [mean.tobytes() if np.isfinite(mean).all() else None for mean in one.means]


def _balances(sizes: dict[Name, float], change: dict[Name, Floats]) -> bool:
    changed = [name for name in change if name in sizes]
    total = np.atleast_1d(sum(sizes[name] * change[name] for name in changed))
    return bool(total[0] == 0 and np.abs(total).max() <= sum(sizes[name] for name in changed))


def _joined(parts: list[Block], factors: Floats) -> Block:
    used = [(factor, part) for factor, part in zip(factors.tolist(), parts, strict=True) if factor]
    sizes = {name: factor * size for factor, part in used for name, size in part.sizes.items()}
    return Block(sizes, sum(part.free for _, part in used) - 1)
