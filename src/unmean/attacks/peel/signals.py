"""What tells one record from "two in, one out", which passes every exact check just as well.

The signals are free of units and of the data's meaning. `risk.py` turns them into a probability.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from unmean.arrays import Floats, Mask, sparse_if_large
from unmean.attacks.peel.basis import Basis, Combinations
from unmean.attacks.peel.residual import Peeled, Residual
from unmean.attacks.peel.screen import Candidates
from unmean.attacks.peel.spread import Spread
from unmean.attacks.peel.twins import twin_signals
from unmean.precision import NEGLIGIBLE, SAME, SAME_WHEN_WHITENED

_FEATURES_COMPARED, _PEERS_COMPARED = 256, 40

# Each name with the way that it may push the risk: +1 up, -1 down, 0 either.
AT_SIGHT = {
    "size": 0,
    "features": 0,
    "records_left": 0,
    "rounds": 0,
    "clusters": 0,
    "bounded_share": 0,
    "margin_to_range": 0,
    "at_range_share": 0,
    "beyond_means": 1,
    "below_zero": 1,
    "terms": 1,
    "derivations": -1,
    "relations_passed": -1,
    "live_share": 0,
    "expected_against": 1,
    "expected_for": 0,
    "against_before_relations": 1,
    "blurred_against": 1,
    "blurred_against_share": 1,
    "blurred_for": 0,
    "length": 1,
    "length_to_median": 1,
    "length_to_shortest": 1,
    "peers": 0,
    "movers_seen": 0,
    "largest_deviation": 1,
    "distance_to_spacing": 1,
    "gap_to_spacing": 0,
    "passed_share": -1,
    "balanced_share": 0,
    "odd_share": 0,
    "parents": 0,
    "parents_risk": 1,
    "doubtful": 1,
    "resampled": 1,
    "log_deviation": 1,
    "log_deviation_to_peers": 1,
    "yes_no_share": 0,
    "blur": 0,
    "known_share": 0,
    "flatness": 0,
    "overruled": 1,
}
IN_HINDSIGHT = {
    **AT_SIGHT,
    "risk_at_sight": 1,
    "confirmations": -1,
    "children": -1,
    "contests": 1,
    "twins_against": 1,
    "twins_for": 0,
    "twins_seen": 1,
    "prior_odds": 1,
    "likelihood_ratio": 1,
    "posterior_odds": 1,
    "from_one": 1,
    "one_to_three": 1,
    "final_left": 0,
    "copies": 0,
    "copied_share": 0,
    "generations": -1,
    "final_length_to_median": 1,
    "found": 0,
    "found_share": 0,
    "mean_risk_at_sight": 1,
    "open_share": 1,
    "negatives_left": 1,
    "final_log_deviation": 1,
}


def at_sight(
    candidates: Candidates,
    repeated: Mask,
    batch: Combinations,
    residual: Residual,
    basis: Basis,
    spread: Spread,
    min_size: int,
) -> Floats:
    """(C, signals). `min_size` is the count of the smallest thing that moves: 1, or a group;
    `repeated` marks the candidates that are one record, or copies of one."""
    system, cells, domain = residual.system, residual.system.cells, residual.system.plausible
    values, combinations = candidates.values, candidates.combinations
    sizes = np.where(repeated, 1, np.maximum(1, candidates.sizes / candidates.weight // min_size))
    offsets = values - sparse_if_large(candidates.member) @ system.usual_means / len(system.tallies)
    lengths = ((offsets @ spread.metric) ** 2).sum(axis=1)
    middling = _log_deviations(offsets, spread)
    peers = _peer_lengths(residual, basis, spread, min_size)
    usual, shortest = np.quantile(peers, [0.5, 0.15])

    ranged = domain.bounded & (domain.upper > domain.lower)
    margins = np.minimum(values - domain.lower, domain.upper - values)[:, ranged]
    margins = margins / (domain.upper - domain.lower)[ranged]
    at_edge = margins <= SAME
    seen_low, seen_high = spread.range_of_means
    beyond = np.maximum(seen_low - values, values - seen_high) / spread.deviation
    below_zero = (seen_low >= 0) & (values < -candidates.errors)

    narrow = (combinations / candidates.weight[:, None]).astype(np.float32)
    terms = np.abs(combinations).sum(axis=1)
    if basis.is_deep:  # LLL's weights are huge for true and false alike, so they say nothing
        narrow, terms = narrow * (2 / terms[:, None]).astype(np.float32), np.minimum(terms, 4)
        narrow[np.abs(narrow) < 0.5] = 0
    hard, soft = (sparse_if_large(narrow) @ samples for samples in (spread.hard, spread.soft))
    live, expect = hard[:, basis.live], spread.records_per_sample / min_size
    soft_for, soft_against = (
        np.maximum(sign * soft, 0).mean(axis=1) * system.size / min_size for sign in (1, -1)
    )

    involved = np.add.reduceat(np.abs(combinations), cells.first_rows, axis=1) > 0
    spacing = np.add.reduceat(candidates.member * cells.spacing, cells.first_rows, axis=1)
    open_counts = np.abs(basis.counts[~basis.empty])
    risks = np.array([record.risk for record in residual.records])
    used = candidates.uses != 0
    relations = abs(basis.relations)
    single = batch.sizes < 2 * min_size
    signals = {
        "size": sizes,
        "features": spread.varying.sum(),
        "records_left": (system.size - residual.copies.sum()) / min_size,
        "rounds": len(system.tallies),
        "clusters": len(cells) / len(system.tallies),
        "bounded_share": domain.bounded.mean(),
        "margin_to_range": np.where(at_edge, 1, margins).min(axis=1, initial=1),
        "at_range_share": at_edge.sum(axis=1) / max(1, ranged.sum()),
        "beyond_means": beyond.max(axis=1),
        "below_zero": below_zero.sum(axis=1),
        "terms": terms,
        "derivations": batch.derivations[candidates.place],
        "relations_passed": (relations @ candidates.member.T > 0).sum(axis=0),
        "live_share": basis.live.mean(),
        "expected_against": (live < 0).sum(axis=1) * expect,
        "expected_for": (live > 0).sum(axis=1) * expect,
        "against_before_relations": (hard < 0).sum(axis=1) * expect,
        "blurred_against": soft_against,
        "blurred_against_share": soft_against / (soft_against + soft_for + NEGLIGIBLE),
        "blurred_for": soft_for,
        "length": lengths,
        "length_to_median": lengths / usual,
        "length_to_shortest": lengths / shortest,
        "peers": len(peers),
        "movers_seen": spread.samples,
        "largest_deviation": (np.abs(offsets) / spread.deviation).max(axis=1),
        "distance_to_spacing": np.where(involved, candidates.distances / spacing, 0).max(axis=1),
        "gap_to_spacing": np.where(involved, candidates.gaps / spacing, 9).min(axis=1),
        "passed_share": (single[candidates.place].sum() + len(risks) + 1)
        / (single.sum() + len(risks) + 2),
        "balanced_share": (open_counts == 0).sum() / (len(open_counts) + len(risks) + 1),
        "odd_share": np.where(repeated & (candidates.sizes > 1), 1, _odd_share(system.counts)),
        "parents": used.sum(axis=1),
        "parents_risk": used @ risks,
        "doubtful": (candidates.doubt & (combinations != 0)).any(axis=1)
        | ((combinations != 0) @ residual.doubtful),
        "resampled": system.resampled,
        "log_deviation": middling,
        "log_deviation_to_peers": middling / _usual_deviation(residual, spread, middling),
        "yes_no_share": system.yes_no.sum() / max(1, spread.varying.sum()),
        "blur": np.maximum((candidates.errors / spread.deviation).mean(axis=1), SAME_WHEN_WHITENED),
        "known_share": cells.known.mean(),
        "flatness": spread.flatness,
        "overruled": candidates.overruled / cells.usual_spacing,
    }
    return _table(signals, AT_SIGHT, len(values))


def in_hindsight(found: list[Peeled], residual: Residual, basis: Basis, spread: Spread) -> Floats:
    """(F, signals) once the search is over: how well each record sits with all the others."""
    system = residual.system
    place = {record: index for index, record in enumerate(residual.records)}
    chosen = [place[record] for record in found]
    member = residual.member[chosen]
    relations = basis.relations
    children, generations = np.zeros((2, len(place)))
    for record in reversed(found):
        parents = [place[parent] for parent in record.parents if parent in place]
        children[parents] += 1
        generations[parents] = np.maximum(generations[parents], generations[place[record]] + 1)
    offsets = residual.values[chosen] - sparse_if_large(member) @ system.usual_means / len(
        system.tallies
    )
    lengths = ((offsets @ spread.metric) ** 2).sum(axis=1)
    middling = _log_deviations(offsets, spread)
    risks = np.array([record.risk_at_sight for record in found])
    open_count = np.count_nonzero(~basis.empty)
    # Taking out a false record leaves its negative behind, in vectors that it did not belong to.
    left = basis.counts[~basis.empty, None] * (basis.narrow[~basis.empty] @ member.T)
    signals = {
        "risk_at_sight": risks,
        "confirmations": (relations @ member.T != 0).sum(axis=0) - children[chosen],
        "children": children[chosen],
        "contests": [record.contests for record in found],
        **twin_signals(basis.embedded_records[chosen], offsets, member, relations, system, spread),
        "final_left": system.size - residual.copies.sum(),
        "copies": residual.copies[chosen],
        "copied_share": np.mean(residual.copies[chosen] > 1),
        "generations": generations[chosen],
        "final_length_to_median": lengths / max(np.median(lengths), NEGLIGIBLE),
        "found": len(found),
        "found_share": residual.copies.sum() / system.size,
        "mean_risk_at_sight": risks.mean(),
        "open_share": open_count / (open_count + len(found)),
        "negatives_left": (left < 0).sum(axis=0),
        "final_log_deviation": middling / max(float(np.median(middling)), NEGLIGIBLE),
    }
    later = _table(signals, [name for name in IN_HINDSIGHT if name not in AT_SIGHT], len(found))
    return np.hstack([[record.signals for record in found], later])


def _log_deviations(offsets: Floats, spread: Spread) -> Floats:
    """Three records stray further than one in most features; a heavy tail does so in a few."""
    telling = np.flatnonzero(spread.varying)[:_FEATURES_COMPARED]
    if not telling.size:
        return np.ones(len(offsets))
    return np.log1p(2 * np.abs(offsets[:, telling]) / spread.deviation[telling]).mean(axis=1)


def _usual_deviation(residual: Residual, spread: Spread, of_candidates: Floats) -> float:
    system, some = residual.system, slice(None, None, 1 + len(residual.values) // _PEERS_COMPARED)
    local = residual.member[some] @ system.usual_means / len(system.tallies)
    found = _log_deviations(residual.values[some] - local, spread)
    return max(float(np.median(np.append(found, of_candidates.min()))), NEGLIGIBLE)


def _peer_lengths(residual: Residual, basis: Basis, spread: Spread, min_size: int) -> Floats:
    """Squared distances from the local mean: of the records found, and per record of the short
    vectors that are still open."""
    system = residual.system
    centres = spread.embedded_means
    counts = basis.counts
    short = ~basis.empty & (np.abs(counts) <= 4 * min_size)
    weights = abs(basis.narrow[short])
    local = weights @ centres / weights.sum(axis=1)[:, None]
    offsets = basis.embedded[short] - counts[short, None] * local
    open_lengths = (offsets**2).sum(axis=1) / (
        min_size * np.where(counts[short] == 0, 2 * min_size, np.abs(counts[short]))
    )
    offsets = basis.embedded_records - residual.member @ centres / len(system.tallies)
    peers = np.concatenate([open_lengths, (offsets**2).sum(axis=1)])
    return peers[peers > SAME] if (peers > SAME).any() else np.ones(1)


def _odd_share(counts: Floats) -> float:
    """How far the counts are from all sharing one divisor, as those of equal weights would."""
    counts = np.unique(counts[counts > 0])
    return min(
        (np.count_nonzero(counts % m) + 1) / (len(counts) + 1) * m / (m - 1) for m in (2, 3, 5)
    )


def _table(signals: dict[str, Any], names: Collection[str], rows: int) -> Floats:
    table = np.empty((rows, len(names)))
    for column, name in enumerate(names):
        table[:, column] = signals[name]
    return table
