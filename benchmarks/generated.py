"""Studies of many kinds for the risk model, each as a system of equations with its truth."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.attacks.equations.alignment import after_own_steps
from unmean.attacks.equations.fit import systems_of
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.system import System
from unmean.attacks.reading import read
from unmean.data import Table
from unmean.federation.preparing import prepare
from unmean.federation.simulation import Federation
from unmean.observers.clients import Clients
from unmean.options import StudyOptions
from unmean.protocols import protocol_named
from unmean.study import Site

MOST_ROWS_ASKED = 500  # of the extra studies of a rare stratum: longer ones can take a minute each


@dataclass
class Generated:
    system: System
    values: np.ndarray
    member: np.ndarray  # (rows of the system, records), with their weights

    def holds(self, value, error):
        slack = 4 * error + 1e-9 * np.abs(value)
        return bool((np.abs(self.values - value) <= slack).all(axis=1).any())


def table(rng):
    """Mixtures of all kinds: round or flat, skewed, sparse, coarse, of very different scales."""
    n = int(np.exp(rng.uniform(np.log(15), np.log(700 if rng.random() < 0.92 else 20000))))
    d = int(rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9, 11, 13, 15, 20, 30, 64, 250]))
    n = min(n, 100000 // d)
    parts = int(rng.integers(1, 12))
    centres = rng.standard_normal((parts, d)) * np.exp(rng.uniform(np.log(0.4), np.log(8)))
    which = rng.choice(parts, n, p=rng.dirichlet(np.full(parts, rng.choice([0.4, 4.0]))))
    noise = rng.standard_normal((n, d)) * np.exp(rng.normal(0, 0.25, parts))[which, None]
    if rng.random() < 0.25:
        freedom = rng.uniform(2, 8)
        noise /= np.sqrt(rng.chisquare(freedom, (n, rng.choice([1, d]))) / freedom)
    values = centres[which] + noise
    if rng.random() < 0.1:
        values = rng.uniform(-2, 2, (n, d))
    if rng.random() < 0.45:
        rotation = np.linalg.qr(rng.standard_normal((d, d)))[0]
        values = values * np.arange(1, d + 1) ** -rng.uniform(0.2, 1.3) @ rotation
    values = _shaped(values / values.std(), rng)
    if rng.random() < 0.08:
        values = values[rng.integers(max(9, int(n * rng.uniform(0.3, 1))), size=n)]
    if rng.random() < 0.08:
        values[rng.integers(n), rng.random(d) < 0.5] = np.abs(values).max() * 10 ** rng.uniform(
            1, 5
        )
    return values if len(np.unique(values, axis=0)) >= 9 else table(rng)


def _shaped(values, rng):
    n, d = values.shape
    shape = rng.random()
    if shape < 0.22:
        values = np.exp(np.clip(values, -6, 6) * rng.uniform(0.1, 1.2, d))
    elif shape < 0.35:
        values = np.clip(values + rng.normal(0, 0.7, d), 0, rng.uniform(1, 3))
    elif shape < 0.55:
        values += rng.uniform(1, 8, d)
    if rng.random() < 0.45:
        levels = np.exp(rng.uniform(np.log(3 if d > 4 else 8), np.log(60)))
        values = np.round(values * levels) / (1 if rng.random() < 0.5 else 10)
    if d > 3 and rng.random() < 0.22:  # answers of yes or no, some of them to one question
        two = rng.random(d) < rng.choice([0.3, 0.6, 0.9, 1])
        cuts = np.quantile(values, rng.uniform(0.3, 0.97, d), axis=0).diagonal()
        values = np.where(two, values > cuts, values)
        if (some := min(two.sum(), rng.integers(6))) > 2:
            values[:, np.flatnonzero(two)[:some]] = np.eye(some)[rng.integers(some, size=n)]
    elif rng.random() < 0.3:
        values = values * 10.0 ** np.round(rng.normal(0, rng.uniform(0.7, 2), d))
    return values


def study(seed, stratum=None):
    """None where the rounding has left nothing that fits the model. The rarer strata can be asked
    for by name."""
    rng = np.random.default_rng(seed)
    values, last_only = table(rng), stratum == "one round a run"
    values = values[:300] if stratum else values
    plan, most = rng.random(), min(10, len(np.unique(values, axis=0)) // 3)
    plan *= 0.45 if last_only else 1
    k, restarts = (int(rng.integers(2, max(2, most) + 1)),), 1
    if len(values) < 5000 and plan < 0.25:
        k, restarts = (min(k[0], 6),), int(rng.integers(2, 11))
    elif len(values) < 5000 and plan < 0.45:
        k = tuple(range(2, max(3, k[0]) + 1))
    options = StudyOptions(
        k=k,
        restarts=restarts,
        init=str(rng.choice(["uniform", "random"])),
        max_rounds=30,
        seed=int(rng.integers(2**31)),
        clients=1,
        range="none" if rng.random() < 0.42 else None,
        step="none" if rng.random() < 0.3 else None,
    )
    prepared = prepare(Table(values, tuple(map(str, range(values.shape[1])))), options)
    weights, header = _weights(len(values), prepared.header, rng)
    # One client of several sees fewer of the records.
    own = rng.random(len(values)) < (rng.uniform(0.15, 0.5) if rng.random() < 0.3 else 1)
    own[:3] = True
    local = stratum == "local steps" or (stratum == "no centroids" and rng.random() < 0.25)
    steps = int(rng.integers(2, 6)) if local else 1
    protocol = protocol_named(f"local:{steps}" if local else "lloyd")
    holdings = {"own": own & (weights > 0), "others": ~own & (weights > 0)}
    sites = tuple(
        Site(name, np.flatnonzero(held), values[held], weights[held])
        for name, held in holdings.items()
        if held.any()
    )
    federation = Federation.of(replace(prepared, header=header, sites=sites), protocol)
    simulation = federation.simulate()
    member = [
        labels == np.arange(run.histories[0].k)[:, None]
        for _, run in sorted(enumerate(simulation.runs), key=lambda pair: _order(pair[1]))
        for labels in run.histories[0].labels()
    ]
    transcript = _blurred(simulation.seen_by(Clients()), values, rng)
    precisions = Precisions(transcript)
    tallies = read(transcript, precisions).tallies.get("own")
    if not tallies:
        return None
    if last_only:
        tallies = list({tally.run: tally for tally in tallies}.values())
    elif stratum == "local steps":
        tallies = [replace(after_own_steps(tally, steps), stepped=True) for tally in tallies]
    elif stratum or rng.random() < 0.15:
        tallies = [replace(tally, centroids=None, basis="unknown") for tally in tallies]
    systems, _ = systems_of(tallies, transcript.header, precisions.of("centroids"))
    if len(systems) != 1 or len(systems[0].tallies) != len(tallies):
        return None
    if stratum and len(systems[0].counts) > MOST_ROWS_ASKED:
        return None
    return Generated(systems[0], sites[0].points, np.vstack(member) * sites[0].weights)


def _order(run):
    return len(run.messages[0].run), run.messages[0].run


def _weights(n, header, rng):
    twist = rng.random()
    if twist < 0.05:
        return rng.poisson(1, n) + (np.arange(n) < 3) * 1.0, replace(header, sampling="fixed")
    if twist < 0.1:  # nearly equal weights, as groups have: no single record can be had
        size = rng.choice([2, 3, 3, 5])
        larger = rng.random(n) < rng.uniform(0.01, 0.15)
        return size + larger * rng.integers(1, size, n) * 1.0, header
    return np.ones(n), header


def _blurred(transcript, values, rng):
    """Now and then to float32, or to few decimals."""
    how, typical = rng.random(), np.median(values.std(axis=0)) or 1
    if how > 0.2:
        return transcript
    places = int(rng.integers(1, 5) - np.floor(np.log10(typical)))

    def blur(array):
        if array is None:
            return None
        return array.astype(np.float32).astype(float) if how < 0.05 else array.round(places)

    stated = {"dtype": "float32"} if how < 0.05 else {"decimals": places}
    messages = (
        replace(m, centroids=blur(m.centroids), sums=blur(m.sums), means=blur(m.means))
        for m in transcript.messages
    )
    return replace(
        transcript, header=replace(transcript.header, **stated), messages=tuple(messages)
    )
