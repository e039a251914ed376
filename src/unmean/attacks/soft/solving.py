"""All of a sender's rows at once, by least squares with a certificate."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.merging import joined
from unmean.attacks.soft.fitting import Cloud, Fitting
from unmean.attacks.soft.lines import Lines, lines_by_sender
from unmean.attacks.soft.search import candidates
from unmean.attacks.soft.singles import single_rows
from unmean.attacks.soft.subspace import one_by_one
from unmean.attacks.solving import Context
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import remark, timed_out, unfinished
from unmean.memberships import MOST_UNKNOWNS
from unmean.notices import Notice, quoted
from unmean.precision import FLOAT32, MATCH_SHARE, NEGLIGIBLE, SAME, Precision
from unmean.transcript import Transcript

USUAL_FUZZIFIERS = (2.0, 1.5, 3.0, 2.5)
_MOST_STRAIN = 1000  # to what rows would leave
_SURPLUS = 1.15  # equations for each unknown, with fewer of which no search has succeeded
_POLISHING_STEPS, _MARGIN = 8, 8
_MOST_OPEN = 0.05  # of the rows' spread
_COLLAPSED = 0.2
_CERTIFIED = "with the other {:,} it gives every count and sum, and no nearby set of rows does"


def soft_senders(transcript: Transcript, context: Context) -> tuple[list[Lines], bool] | None:
    """None unless the protocol is, or shows itself to be, a soft one. Also whether it is
    declared."""
    variant, messages = context.variant, transcript.messages
    mixture = variant.mixture or any(
        m.squares is not None and m.counts is not None for m in messages
    )
    declared = variant.mixture or variant.fuzzifier is not None
    counts = np.concatenate([[], *(m.counts for m in messages if m.counts is not None)])
    seems = (counts % 1).any() and counts.min() >= 0 and not context.knowledge.verified
    if not (declared or mixture or (seems and context.knowledge.expected is None)):
        return None
    domain = Domain.of(transcript.header, transcript.n_features)
    senders = [
        Lines(
            lines, None if mixture else variant.fuzzifier or 2, domain, _precision(context, party)
        )
        for party, lines in lines_by_sender(transcript, mixture).items()
    ]
    senders = [one for one in senders if np.abs(one.counts).max() > NEGLIGIBLE]
    if declared or (mixture and senders):
        return senders, declared
    return (senders, False) if senders and not mixture and _seems_fuzzy(senders[0]) else None


def _seems_fuzzy(lines: Lines) -> bool:
    """Unlike noise, memberships make the totals vary and yet leave next to nothing in the weakest
    directions. That holds whatever M is, so it does not tell M."""
    totals = np.bincount(lines.moments.memberships.round_of, lines.counts)
    floor = _weakest(lines)
    quiet = floor < MATCH_SHARE / 10 and lines.strain(floor) < min(
        _MOST_STRAIN * floor, MATCH_SHARE / 10
    )
    return (quiet and bool(np.ptp(totals) > MATCH_SHARE * totals.max())) or _collapses(lines)


def _collapses(lines: Lines) -> bool:
    """In many features, fuzzy clusters all end as one, each with an equal share of every row. That
    shows in coarse numbers too, whose counts can otherwise pass for whole ones."""
    first, last = lines.lines[0], lines.lines[-1]
    assert first.centroids is not None and last.centroids is not None and last.counts is not None
    before, after = (np.linalg.norm(np.ptp(one, 0)) for one in (first.centroids, last.centroids))
    even = np.ptp(last.counts) < _COLLAPSED * last.counts.mean()
    return bool(even and after < _COLLAPSED * before)


def _weakest(lines: Lines) -> float:
    return float(max(10 * lines.floor, 2 * lines.whitening.strengths[-2:].max()))


def _precision(context: Context, party: str | None) -> Precision:
    fields = ("centroids", "sums", "means")
    return Precision.coarsest(context.precisions.of(field, party) for field in fields)


def soft_rows(senders: list[Lines], declared: bool, context: Context) -> Recovery:
    """Findings in the units sent. The result is never clean: a search that fails proves nothing."""
    if not senders:
        return unfinished(
            "Not attacked: a soft protocol is read from centroids, counts and sums, and a mixture "
            "from its variances, weights and squares too."
        )
    known = declared or senders[0].fuzzifier is None
    fuzzifiers: Sequence[float | None] = [senders[0].fuzzifier] if known else USUAL_FUZZIFIERS
    recovery = Recovery()
    for place, lines in enumerate(
        sorted(senders, key=lambda one: one.counts.sum() / len(one.lines))
    ):
        tries = []
        for turn, fuzzifier in enumerate(fuzzifiers):
            now, left = time.monotonic(), len(senders) - place + len(fuzzifiers) - turn - 1
            deadline = now + (context.deadline - now) / min(2, left)
            own = lines if fuzzifier == lines.fuzzifier else replace(lines, fuzzifier=fuzzifier)
            tries.append(_of_sender(own, context.knowledge.group_size, deadline))
            grades = {one.grade for one in tries[-1].records} | {
                one.grade for one in tries[-1].groups
            }
            if grades - {"guess"}:
                tries, fuzzifiers = tries[-1:], [fuzzifier]
            if len(fuzzifiers) == 1 or not _is_searchable(own, context.knowledge.group_size):
                break
        recovery = joined(recovery, tries[0])
    if declared:
        return recovery
    if fuzzifiers[0] is None:
        return remark("The messages are those of a Gaussian mixture.") + recovery
    which = (
        f"with M = {fuzzifiers[0]:g}" if len(fuzzifiers) == 1 else "(--protocol fuzzy:M states M)"
    )
    return remark(f"The messages look like those of fuzzy c-means {which}.") + recovery


def _unknowns(lines: Lines, group_size: int) -> int:
    return max(1, round(lines.size / max(1, group_size))) * lines.probes.shape[1]


def _is_searchable(lines: Lines, group_size: int) -> bool:
    return _unknowns(lines, group_size) <= min(lines.equations / _SURPLUS, MOST_UNKNOWNS)


def _of_sender(lines: Lines, group_size: int, deadline: float) -> Recovery:
    party, width = lines.lines[0].party, lines.probes.shape[1]
    whose = Notice("The sums of ", quoted(party)) if party is not None else "The sums"
    singles = single_rows(lines, deadline) if lines.fuzzifier is None and not group_size else []
    n = _unknowns(lines, group_size) // width
    compared = Notice(
        whose,
        f" are {lines.equations:,} independent equations in the {n * width:,} unknown values of "
        f"about {lines.size:,} rows",
    )
    if lines.equations < _SURPLUS * n * width:
        return Recovery(tuple(singles)) + unfinished(
            compared,
            ": too few to solve for all. More runs add equations, and one row may show sooner.",
        )
    if n * width > MOST_UNKNOWNS:
        return Recovery(tuple(singles)) + unfinished(compared, ": enough, but too many to search.")
    lower, upper = lines.scaled(lines.domain.lower), lines.scaled(lines.domain.upper)
    fitting, guesses = Fitting(lines.moments, lines.target, lower, upper, deadline), Recovery()
    together = candidates(fitting, lines.whitening, lines.probes, n, lines.size / n, lines.floor)
    for cloud in chain(() if group_size else one_by_one(lines, deadline), together):
        if not lines.moments.can_linearize(cloud.points, deadline - time.monotonic()):
            deadline = 0  # as good as reached
            break
        points, reach, fits = _polished(lines, cloud)
        found = _findings(
            lines, Cloud(points, cloud.masses) if fits else cloud, reach, fits, group_size
        )
        if fits:
            solved = "and were solved." if reach.max() < _MOST_OPEN else "but they leave some open."
            return joined(found, Recovery(tuple(singles))) + unfinished(compared, ", ", solved)
        guesses = found
    late = time.monotonic() > deadline
    failure = (timed_out if late else unfinished)(
        compared,
        ": enough to determine them, though the search "
        + ("reached its time limit." if late else "certified no solution."),
    )
    return joined(Recovery(tuple(singles)), guesses) + failure


def _polished(lines: Lines, cloud: Cloud) -> tuple[Floats, Floats, bool]:
    """Gauss-Newton at full precision: the points, how far each value may be off, and whether the
    residual is round-off."""
    points, errors, excess, stride = cloud.points, lines.errors, np.inf, np.inf
    if rounded := bool(lines.precision.absolute) or lines.precision.relative >= FLOAT32:
        errors = np.hypot(errors, lines.state_errors(points, cloud.masses))
    for _ in range(_POLISHING_STEPS):
        residual = lines.moments.of(points, cloud.masses) - lines.target
        before, excess = excess, max(1, float(np.sqrt(np.mean((residual / errors) ** 2))))
        step, reach = lines.moments.linearized(points, cloud.masses, errors * excess, residual)
        longer, stride = stride, np.abs(step).max()
        # A long step can leave the residual as it was, just before it vanishes.
        if excess == 1 or (before / 2 < excess < 2 * before and stride > longer / 10):
            break
        points = points + step
    # Another program's arithmetic may lose more digits than its numbers show.
    # But two close rows that were taken for one leave such a residual too.
    allowed = max(10, SAME / 10 / lines.precision.relative)
    if lines.precision.absolute or cloud.masses.max() > 1:
        allowed = 1 if rounded else 10
    if rounded and _MARGIN * reach.max() > _MOST_OPEN:
        reach = 2 * reach  # open points pull on the others by more than a Jacobian shows
    reach[lines.moments.swappable(points, cloud.masses, errors * excess)] = 1
    # Near a fold the steps shrink slowly, so the last is only a part of what remains.
    return points, _MARGIN * (reach + np.abs(step)) + FLOAT32, excess <= allowed


def _findings(lines: Lines, cloud: Cloud, reach: Floats, fits: bool, group_size: int) -> Recovery:
    moments, domain, party = lines.moments, lines.domain, lines.lines[0].party
    records, groups = [], []
    # One outlier can stretch the scale, so what is small is judged by the rows' own quartiles.
    low, middle, high = np.quantile(cloud.points, [0.25, 0.5, 0.75], axis=0)
    for point, mass, own in zip(
        cloud.points, cloud.masses.astype(int).tolist(), reach, strict=True
    ):
        value, bound = moments.centre + point * moments.scale, own * moments.scale
        certified = fits and bool(own.max() < _MOST_OPEN)
        on_grid = not domain.off_grid(value, 1, bound).any()
        copies = on_grid and domain.resolves(mass * bound).sum() > 6 and not group_size
        if mass > 1 and not copies:
            groups.append(GroupSum(mass, value, "likely" if certified else "guess", party))
            continue
        value, bound = domain.snap(value, bound) if certified else (value, bound)
        fine = lines.precision.relative <= 2 * FLOAT32 and not lines.precision.absolute
        size = np.minimum(1, np.maximum(high - low, np.abs(point - middle)))
        small = own < np.maximum(MATCH_SHARE / 10 * size, 2 * FLOAT32)
        exact = certified and bool((domain.fixes(value, bound) | (fine & small)).all())
        reason = (
            _CERTIFIED.format(len(cloud.masses) - 1) if certified else "it nearly fits the sums"
        )
        records += [
            Finding(
                value,
                "likely" if certified and on_grid else "guess",
                "least squares",
                party=party,
                reason=reason,
                error_bound=bound,
                exact=exact,
            )
        ] * mass
    return Recovery(tuple(records), tuple(groups))
