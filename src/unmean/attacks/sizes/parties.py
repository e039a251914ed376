"""Every party's sizes. Their rows together are no more than `n_records`, which ties them."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from unmean.attacks.equations.errors import rule_out_rounding
from unmean.attacks.equations.tallies import Series, Tally
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.from_blocks import from_blocks
from unmean.attacks.sizes.from_means import tallies_from_means
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.quotients import as_exact_as_their_sums
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.attacks.sizes.sized import Sizes
from unmean.findings import Recovery
from unmean.findings.model import unfinished
from unmean.transcript import Header, Transcript

Means = Mapping[str | None, list[RoundMeans]]


def sizes_by_party(
    means: Means, counted: Series, transcript: Transcript
) -> tuple[dict[str | None, Sizes], Recovery]:
    header, remarks = transcript.header, Recovery()
    means = {party: rounds for party, rounds in means.items() if rounds}
    stated = {None: header.n_records, **_sizes_on_a_grid(means, header)}
    stated |= {m.party: m.n_records for m in transcript.messages if m.n_records is not None}
    found: dict[str | None, Sizes] = {}
    for party, rounds in means.items():
        known = counted.get(party, []), stated.get(party), header
        found[party] = sizes = _of_party(rounds, *known)
        coarser = as_exact_as_their_sums(rounds, sizes.tallies) if sizes.unsized else None
        if coarser and not rule_out_rounding(sizes.tallies):
            found[party] = _of_party(coarser, *known)
            remarks += unfinished("The means seem to be of sums that were sent in few bits.")
    if header.n_records:
        parties = {party: sizes for party, sizes in found.items() if party is not None}
        tied = _within(header.n_records, parties, means, header)
        found |= {party: sizes for party, sizes in tied if party not in stated}
    return found, remarks


def _within(
    n: int, parties: Mapping[str, Sizes], means: Means, header: Header
) -> Iterator[tuple[str, Sizes]]:
    """Few rows to spare rule out a common factor. A whole multiple suggests one, as when everyone
    has two visits, unless a grid bears the sizes out."""
    least = sum(sizes.least for sizes in parties.values())
    multiple = len(parties) > 1 and 0 < least < n and not n % least and header.step is None
    for party, sizes in parties.items():
        if multiple:
            yield party, sizes.in_doubt()
        elif 0 <= n - least < sizes.least and not sizes.is_whole:
            room = sizes.least + n - least
            yield party, sizes.or_better(from_blocks(means[party], None, room, header))


def _of_party(
    rounds: list[RoundMeans], counted: list[Tally], n: int | None, header: Header
) -> Sizes:
    sizes = tallies_from_means(rounds, counted, n, header)
    return sizes if sizes.is_whole else sizes.or_better(from_blocks(rounds, n, n or np.inf, header))


def _sizes_on_a_grid(means: Means, header: Header) -> dict[str | None, int]:
    """On a grid each party has at least so many rows; if those make up n, it has just so many."""
    parties = {party: rounds for party, rounds in means.items() if party is not None}
    if not parties or header.n_records is None or header.step is None:
        return {}
    least: dict[str | None, int] = {}
    # One frame for all, as a party whose rows share a cluster has no spread of its own.
    frame = Frame.of(list(chain(*parties.values())))
    grid = Grid.of(frame, header, len(header.step), None)
    for party, rounds in parties.items():
        sums = [grid.least_counts(one).sum() for one in rounds[:12]] if grid.n_steps else []
        least[party] = int(np.nanmax([0, *sums]))
    return least if sum(least.values()) == header.n_records else {}
