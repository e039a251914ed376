"""The lattice attack on a transcript. On real runs it nearly always fails, and says why."""

import random
import time
from concurrent.futures import TimeoutError as TimedOut
from dataclasses import replace

import numpy as np

from unmean import hssp
from unmean.arrays import Floats, Ints
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.precisions import Precisions
from unmean.criterion import solved_unknowns
from unmean.findings import Finding, Recovery, Term
from unmean.findings.model import scaled, unfinished
from unmean.hssp.orthogonal import apparent_rank, orthogonal_mod_q
from unmean.transcript import Transcript
from unmean.transcript.rounds import runs_of

MAX_RECORDS = 150  # beyond this one LLL takes hours
_MOST_DECIMALS = 9


def lattice(transcript: Transcript, deadline: float) -> Recovery:
    """Findings in the units sent."""
    rows: dict[str | None, list[tuple[Term, Floats]]] = {}
    sizes: dict[str | None, int] = {}
    for rounds in runs_of(transcript).values():
        for one in rounds:
            for message in [p for p in one.parties if p.outcome_sums is not None] or [one.overall]:
                if (sums := message.outcome_sums) is None or not np.isfinite(sums).all():
                    continue
                for cluster, row in enumerate(sums):
                    term = Term(1, "sums", one.run, one.number, message.party, cluster)
                    if message.sums is None and message.counts is not None:
                        term = term._replace(weight=message.counts[cluster], field="means")
                    rows.setdefault(message.party, []).append((term, row))
                stated = message.n_records or (
                    None if message.party else transcript.header.n_records
                )
                counted = 0 if message.counts is None else round(message.counts.sum())
                sizes[message.party] = stated or max(counted, sizes.get(message.party, 0))
    if not rows:
        return _failed("it needs sums, and this transcript has none")
    return sum(
        (_one_party(rows[party], sizes[party], transcript, deadline) for party in rows), Recovery()
    )


def _failed(reason: str) -> Recovery:
    return unfinished(f"The lattice attack failed: {reason}. Try --method peel.")


def _one_party(
    rows: list[tuple[Term, Floats]], n: int, transcript: Transcript, deadline: float
) -> Recovery:
    if n <= 0:
        return _failed("it needs the number of records (`n_records`, or counts)")
    sums = np.array([row for _, row in rows])
    error = Precisions(transcript).of("sums", rows[0][0].party).error(np.abs(sums).max(axis=0)) * 4
    step = _steps(sums, error)
    if np.isnan(step).all():
        return _failed("it needs exact sums of whole or decimal numbers")
    units = np.round(sums[:, np.isfinite(step)] / step[np.isfinite(step)])
    _, distinct = np.unique(units, axis=0, return_index=True)
    distinct = np.random.default_rng(0).permutation(distinct[units[distinct].any(axis=1)])
    if len(distinct) <= n:
        return _failed(
            f"too few rows: {len(distinct):,} distinct sums of {n:,} records, and it needs "
            f"about {2 * n:,}"
        )
    if n > MAX_RECORDS:
        return _failed(f"{n:,} records are past its limit of {MAX_RECORDS}")
    modulus, rng = hssp.modulus_for(n), random.Random(0)
    multipliers = np.array([rng.randrange(modulus) for _ in units.T], dtype=object)
    samples = units[distinct].astype(np.int64).astype(object) @ multipliers
    try:
        weights, failure = _in_child_process(hssp.Problem(tuple(samples), modulus, n), deadline)
    except TimedOut:
        return replace(_failed("it reached the time limit"), timed_out=True)
    if weights is None:
        return _failed(failure)
    used = distinct[: len(weights)]
    inverse = _left_inverse(weights)
    values, bounds = inverse @ sums[used], np.abs(inverse).sum(axis=1)[:, None] * error
    domain = Domain.of(transcript.header, sums.shape[1])
    if (np.abs(weights @ values - sums[used]) > weights @ bounds + error).any() or not domain.holds(
        values, bounds
    ).all():
        return _failed("the binary vectors found do not give the sums of records in the range")
    findings = []
    for combination, value, bound in zip(inverse, values, bounds, strict=True):
        terms = tuple(
            scaled(rows[used[i]][0], float(combination[i])) for i in np.flatnonzero(combination)
        )
        findings.append(
            Finding(
                value,
                "likely",
                "lattice",
                party=terms[0].party,
                terms=terms,
                error_bound=bound,
                exact=True,
            )
        )
    return Recovery(tuple(findings))


def _steps(sums: Floats, error: Floats) -> Floats:
    """For each feature, the decimal place in which its sums end, or NaN."""
    steps = np.full(sums.shape[1], np.nan)
    for step in 10.0 ** -np.arange(_MOST_DECIMALS + 1):
        whole = (np.abs(sums - np.round(sums / step) * step) <= error).all(axis=0)
        steps[np.isnan(steps) & whole & (error < step / 8)] = step
    return steps


def _left_inverse(weights: Ints) -> Floats:
    solved = solved_unknowns(weights)
    return np.array([solved[column] for column in sorted(solved)], dtype=float)


def _in_child_process(problem: hssp.Problem, deadline: float) -> tuple[Ints | None, str]:
    """Nothing interrupts FLINT's LLL but ending its process."""
    from joblib.externals.loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(1)
    try:
        return executor.submit(_solve, problem).result(max(0, deadline - time.monotonic()))
    finally:
        executor.shutdown(kill_workers=True)


def _solve(problem: hssp.Problem) -> tuple[Ints | None, str]:
    n = problem.n
    few = hssp.Problem(problem.samples[: max(3 * n, 100)], problem.modulus, n)
    solution = hssp.nguyen_stern(few)
    if solution.solved:
        return solution.weights, ""
    rank = apparent_rank(orthogonal_mod_q(list(few.samples), few.modulus))
    if rank < n:
        return None, (
            f"too low a rank: the sums show about {rank} dimensions for {n} records (records that "
            f"move alike, or values of too few digits), which leaves {solution.failure}"
        )
    return None, solution.failure
