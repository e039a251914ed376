"""Sizes block by block. A block's rows are the same in every round, so one whose sizes are sure can
be attacked while the other clusters pass for empty."""

import numpy as np

from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.sizes.chains import Chain, chains
from unmean.attacks.sizes.factor import factor_is_unlikely
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans, Solved, may_be_medians
from unmean.attacks.sizes.sized import Clusters, Sizes, may_be_rows, without_starts
from unmean.transcript import Header


def from_blocks(rounds: list[RoundMeans], n: int | None, room: float, header: Header) -> Sizes:
    """One party's, which has `n` rows if that is known, and `room` at most."""
    frame, width = Frame.of(rounds), rounds[0].means.shape[1]
    # Medians are so short that some whole multiples of them always cancel.
    if not len(frame.features) or may_be_medians(rounds, Domain.of(header, width)):
        return Sizes.of(rounds, {}, [])
    stated = Grid.of(frame, header, width, n)
    tallies: dict[RoundMeans, Tally] = {}
    left_out: Clusters = []
    least = 0.0
    for chain in chains(rounds, frame, stated.most):
        if not chain.blocks:
            continue
        blocks = [chain.counts(block) for block in chain.blocks]
        still = without_starts(chain.still, rounds)
        fewest = _added([*blocks, _fewest(chain, still)])
        least = max(least, size := _size(fewest))
        spare = room - size
        sure: list[Solved] = []
        unsure: list[Solved] = []
        for block, counts in zip(chain.blocks, blocks, strict=True):
            is_sure = 0 <= spare < _size(counts) or factor_is_unlikely(counts, block.free, stated)
            (sure if is_sure else unsure).append(counts)
        solved = _added(sure or unsure)
        if unsure:
            # Such sizes may be wrong by more than a factor, as short fractions cancel by chance.
            doubted = _added(unsure)
            left_out += [(one, j) for one in doubted for j in one.filled if doubted[one][j]]
        elif spare == 0 or (n and spare > 0 and len(still) == len(solved)):
            for one, cluster in still:
                fewest[one][cluster] += spare
            solved, still = fewest, []
        left_out += may_be_rows(still, solved, stated)
        tallies |= {one: one.tally(counts, sure=bool(sure)) for one, counts in solved.items()}
    return Sizes.of(rounds, tallies, left_out, least)


def _fewest(chain: Chain, still: Clusters) -> Solved:
    """A mean that stays is of a row at least, unless it is the centroid that was sent."""
    counts: Solved = {one: np.zeros(len(one.means)) for one in chain.names}
    filled = {chain.names[one][cluster] for one, cluster in still if not one.maybe_empty[cluster]}
    for one, cluster in still:
        counts[one][cluster] = chain.names[one][cluster] in filled
    return counts


def _added(blocks: list[Solved]) -> Solved:
    return {one: np.sum([counts[one] for counts in blocks], axis=0) for one in blocks[0]}


def _size(solved: Solved) -> float:
    return float(next(iter(solved.values())).sum())
