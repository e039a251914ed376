"""What a search could not take out."""

from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.peel.proofs import holding_row
from unmean.attacks.peel.residual import Evidence, Residual
from unmean.attacks.peel.screen import Candidates

_GUESS_RISK = 0.9


@dataclass(frozen=True, eq=False)
class Leftover:
    """A few records that could not be parted."""

    size: int
    mean: Floats
    error: Floats
    evidence: Evidence
    inside: int | None  # a row that provably holds them all; None if the leftover is not proven
    is_trusted: bool  # or else it is kept only in case it is copies of one record
    in_cell: bool = True  # whether each of them must lie in that row's cell


def leftovers_of(
    left: list[tuple[Candidates, Floats]], residual: Residual, min_size: int, most_risk: float
) -> list[Leftover]:
    """From candidates and their risks: small groups, and single records too doubtful."""
    if not left:
        return []
    candidates = Candidates.joined([batch for batch, _ in left])
    risks = np.concatenate([risks for _, risks in left])
    leftovers = []
    kept: list[int] = []
    for index in np.lexsort((risks, candidates.sizes)):
        combination, size = candidates.combinations[index], candidates.sizes[index]
        overlaps = (candidates.member[kept] @ combination).any()
        if candidates.weight[index] != 1 or overlaps or size > max(3, 2 * min_size - 1):
            continue
        if size == 1 and risks[index] > _GUESS_RISK and np.abs(combination).sum() > 1:
            continue
        plain = np.abs(combination).sum() <= 2
        inside = holding_row(residual, combination, candidates.uses[index]) if plain else None
        if inside is None and risks[index] > _GUESS_RISK:
            continue
        is_trusted = bool(inside is not None or risks[index] <= most_risk)
        evidence, error = residual.spell_out(combination / size, candidates.uses[index] / size)
        leftovers.append(
            Leftover(
                int(size),
                candidates.values[index],
                np.minimum(error, candidates.errors[index]),
                evidence,
                None if inside is None else inside + residual.system.first_row,
                is_trusted,
            )
        )
        if size > 1 and is_trusted:
            kept.append(index)
    return leftovers
