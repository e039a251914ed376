"""The grids that sums show, where no system has been fitted to them."""

from dataclasses import replace

import numpy as np

from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.tallies import Series
from unmean.transcript import Transcript


def shown_domain(series: Series, transcript: Transcript) -> Domain:
    """The header's, with the grid that the sums show where it states none."""
    domain = Domain.of(transcript.header, transcript.n_features)
    shown = fitted_domain(series, domain)
    return replace(domain, step=np.where(domain.declared, domain.step, shown.step))


def fitted_domain(series: Series, domain: Domain) -> Domain:
    """Less what the sums contradict, and with the grids that they show."""
    tallies = [tally for tallies in series.values() for tally in tallies if tally.counts_sure]
    if not tallies:
        return domain
    counts, sums, errors = (
        np.concatenate([getattr(tally, part) for tally in tallies[:: 1 + len(tallies) // 100]])
        for part in ("counts", "sums", "error")
    )
    filled = (counts > 0) & (counts % 1 == 0)
    if not filled.any():
        return domain
    return domain.fitted_to(sums[filled], counts[filled], 8 * errors[filled])[0]
