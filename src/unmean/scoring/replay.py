"""The ceiling of someone else's transcript: replay its centroids on the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.spelling import finest_place
from unmean.attacks.equations.tallies import used_centroids
from unmean.attacks.soft.lines import Lines
from unmean.attacks.soft.solving import USUAL_FUZZIFIERS, soft_senders
from unmean.attacks.solving import Context
from unmean.attacks.variants import Variant, variant_of
from unmean.data import Table
from unmean.federation.preparing import deal
from unmean.precision import FLOAT32, Precision
from unmean.protocols.assignment import Assignment
from unmean.protocols.base import NOTHING, Exposure
from unmean.protocols.soft import by_jacobian
from unmean.protocols.starts import clustered
from unmean.protocols.trajectories import exposure, trajectories
from unmean.study import Site
from unmean.transcript import Transcript
from unmean.transcript.knowledge import Knowledge
from unmean.transcript.rounds import Round, means_of, runs_of

_ROUNDOFF_PILES_UP = 256
_MOST_TRIED = 20
_LEAST_AGREEMENT = 0.8  # of rounds; a record on a boundary may have gone the other way


def replay(transcript: Transcript, table: Table) -> tuple[Exposure | None, dict[str, Ints]]:
    """What is determined, and who holds which rows. None unless the data, so assigned, gives the
    transcript's own means: a ceiling for a different run would mislead."""
    runs = list(runs_of(transcript).values())
    named = {
        p.party for rounds in runs for one in rounds for p in one.parties if means_of(p) is not None
    }
    parties = sorted(map(str, named), key=lambda name: (len(name), name))
    sent = transcript.header.to_sent_units(table.values)
    places, slack = np.arange(len(sent)), _slack(transcript, sent)
    variant = variant_of(transcript.header.protocol) or Variant()
    context = Context(transcript.header, Knowledge(), Precisions(transcript), [], np.inf, variant)
    soft = {one.lines[0].party: one for one in (soft_senders(transcript, context) or ([], True))[0]}
    senders: Sequence[str | None] = parties or [None]
    for holdings in _possible_holdings(table, parties):
        total, holders = NOTHING, {}
        for party in senders:
            # Platforms name parties in their own ways, so each may be any holding that is left.
            for name in sorted(holdings, key=lambda name: name != party)[:_MOST_TRIED]:
                site = Site(name, places[holdings[name]], sent[holdings[name]])
                if party in soft:
                    part = _replay_soft(site, soft[party])
                else:
                    part = _replay_site(site, party, runs, slack, table, variant.steps)
                if part is not None:
                    total, holders[party] = total + part, site.members
                    del holdings[name]
                    break
            else:
                break
        else:
            return total, {party: members for party, members in holders.items() if party}
    return None, {}


def _slack(transcript: Transcript, sent: Floats) -> Floats:
    """How far a mean in the transcript may lie from the data's."""
    precisions = Precisions(transcript)
    fields = {(key, m.party) for m in transcript.messages for key in ("centroids", "sums", "means")}
    precision = Precision.coarsest([Precision(), *(precisions.of(*field) for field in fields)])
    slack = 2 * precision.error(_ROUNDOFF_PILES_UP * np.abs(sent).max(axis=0))
    sums = [message.sums for message in transcript.messages if message.sums is not None]
    # Short sums may have been rounded.
    return slack + finest_place(np.concatenate(sums)) if sums else slack


def _possible_holdings(table: Table, parties: list[str]) -> list[dict[str, slice | Ints]]:
    n = len(table.values)
    if not parties:
        return [{"": slice(None)}]
    if table.parties is not None:
        return [deal(table, None)]
    if len(parties) > n:
        return []
    in_turn = list(deal(table, len(parties)).values())
    in_blocks = np.array_split(np.arange(n), len(parties))
    return [dict(zip(parties, way, strict=True)) for way in (in_turn, in_blocks)]


def _replay_soft(site: Site, stated: Lines) -> Exposure | None:
    others = () if stated.fuzzifier is None else USUAL_FUZZIFIERS
    for lines in (stated, *(replace(stated, fuzzifier=one) for one in others)):
        slack = np.maximum(_ROUNDOFF_PILES_UP * lines.errors, FLOAT32 * len(site.points))
        if (np.abs(lines.moments.of(lines.scaled(site.points)) - lines.target) <= slack).all():
            return by_jacobian(lines.moments.memberships, [site], lines.precision)
    return None


def _replay_site(
    site: Site,
    party: str | None,
    runs: list[list[Round]],
    slack: Floats,
    table: Table,
    steps: float,
) -> Exposure | None:
    histories, agreements = [], []
    far = 1e3 * (1 + np.abs(site.points).max())  # stands for a centroid of NaN, which takes no row
    for rounds in runs:
        clients: dict[int, Assignment] = {}
        used = None
        for previous, one, following in zip(
            [None, *rounds], rounds, [*rounds[1:], None], strict=False
        ):
            message = next(
                (line for line in (one.overall, *one.parties) if line.party == party), None
            )
            if message is None:
                continue
            used, _ = used_centroids(message, one, previous, used)
            means = means_of(message)
            if not one.has_outcome and following is not None and following.number == one.number + 1:
                means = following.overall.centroids
            used = means if steps == np.inf else used
            if used is None or (means is None and message.sums is None):
                continue
            client = clients.setdefault(len(used), Assignment(site.points, None, len(used)))
            own_steps = int(steps) - 1 if steps < np.inf else 0
            client.step(clustered(site.points, None, np.nan_to_num(used, nan=far), own_steps)[1])
            claimed = message.sums if means is None else means * client.counts[:, None]
            assert claimed is not None
            filled = client.counts > 0
            agreements.append(
                claimed.shape == client.sums.shape
                and (np.abs(claimed - client.sums) <= client.counts[:, None] * slack)[filled].all()
            )
        histories += [client.history for client in clients.values()]
    if not agreements or sum(map(bool, agreements)) < _LEAST_AGREEMENT * len(agreements):
        return None
    return exposure([trajectories(site, histories, None)], table.values)
