"""The baseline for secret columns: round one feasible point of the linear program."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

SLACK = 1e-6  # HiGHS calls the bare equalities infeasible


def all_right(table, secret, transcript):
    """The people all of whose yes/no secrets it gets right, from each site's own lines."""
    return sum(_at_site(site, rows, secret, transcript) for site, rows in table.groupby("site"))


def _at_site(site, rows, secret, transcript):
    values = np.array(list(product((0.0, 1.0), repeat=len(secret))))
    options = rows.loc[rows.index.repeat(len(values)), list(transcript.features)].astype(float)
    options[list(secret)] = np.tile(values, (len(rows), 1))
    points = transcript.header.to_sent_units(options.to_numpy())
    addends = np.column_stack([np.ones(len(points)), points]).T
    announced = {(m.run, m.round): m.centroids for m in transcript.messages if m.party is None}
    equations, totals, before = [], [], {}
    for line in transcript.messages:
        if line.party == site and line.sums is not None:
            centroids = announced[line.run, line.round]
            nearest = ((points[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
            left = sparse.csr_array(
                np.vstack([addends * (nearest == c) for c in range(len(centroids))])
            )
            right = np.column_stack([line.counts, line.sums]).ravel()
            # Changes from round to round say the same, and are sparse.
            last_left, last_right = before.get(line.run, (0, 0))
            equations.append(left - last_left)
            totals.append(right - last_right)
            before[line.run] = left, right
    ownership = sparse.kron(sparse.eye_array(len(rows)), np.ones((1, len(values))))
    totals = np.concatenate(totals)
    shares = milp(
        np.random.default_rng(0).random(len(points)),  # any point will do, but no cost is slow
        constraints=[
            LinearConstraint(sparse.vstack(equations), totals - SLACK, totals + SLACK),
            LinearConstraint(ownership, 1, 1),
        ],
        options={"presolve": False},
    ).x
    chosen = values[shares.reshape(len(rows), -1).argmax(axis=1)]
    return int((chosen == rows[list(secret)].to_numpy()).all(axis=1).sum())
