"""One run of the TAR paper's experiment, scored in every way."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks import recover
from unmean.attacks.tar import merge_columns, reconstruct
from unmean.data import Table
from unmean.federation.lloyd import Simulation, run_study
from unmean.federation.settings import Settings
from unmean.federation.study import Study, prepare
from unmean.federation.views import restrict
from unmean.scoring.ceiling import Ceilings

ROUNDS, LAST = 10, 6
SYNTHETIC_ROWS, SYNTHETIC_TOP = 20, 50
_EXACT = 1e-8


@dataclass(frozen=True)
class Score:
    rounds: int
    strict: bool  # the guessed W* is the true one, and a value is a record
    true_matrix: bool  # the guessed W* is the true one, and something moved
    any_record: bool
    from_centroids: bool  # any value is a record when TAR reads centroids for sums
    offered: int
    right: int
    exposed: bool = False  # the ceiling is above zero
    peeled: bool = False
    pairs: tuple[tuple[int, Floats], ...] = ()  # rows that TAR hit, with its values


@dataclass(frozen=True, eq=False)
class Experiment:
    """As a function from some run numbers to each run's scores: in full, and its last rounds."""

    data: Floats | int  # a table, or the number of features of a fresh synthetic one a run
    k: int
    init: str
    seed: int
    with_peeling: bool = False

    def __call__(self, numbers: range) -> list[tuple[Score, Score]]:
        scores, study = [], None
        for number in numbers:
            rng = np.random.default_rng([self.seed, number])
            settings = Settings((self.k,), 1, self.init, ROUNDS, int(rng.integers(2**62)), 1)
            values = self.data
            if isinstance(values, int):
                values = rng.integers(SYNTHETIC_TOP + 1, size=(SYNTHETIC_ROWS, values)) * 1.0
                study = _study(values, replace(settings, range=(0, SYNTHETIC_TOP), step=1))
            study = study or _study(values, settings)
            simulation = run_study(study, settings)
            full = self._score(simulation, values, None, rng)
            scores.append(
                (full, full if full.rounds <= LAST else self._score(simulation, values, LAST, rng))
            )
        return scores

    def _score(
        self, simulation: Simulation, values: Floats, last: int | None, rng: np.random.Generator
    ) -> Score:
        (run,) = simulation.runs
        seen = restrict(simulation.transcript(), "totals", last)
        labels = run.histories[0].labels()[-len(seen.messages) :]
        truth = merge_columns(
            (labels[:, None] == np.arange(self.k)[:, None]).reshape(-1, len(values)) * 1
        )
        sums = np.array([message.sums for message in seen.messages])
        guessed, weights = reconstruct(sums, rng)
        offered = weights @ sums.reshape(len(guessed), -1)
        hits = [(row, value) for value in offered for row in _rows(values, value)[:1].tolist()]
        means = sums / np.maximum(1, [message.counts for message in seen.messages])[:, :, None]  # type: ignore[arg-type]
        from_means = reconstruct(means, rng)[1] @ means.reshape(len(guessed), -1)
        true_matrix = np.array_equal(guessed, truth) and bool((labels != labels[0]).any())
        score = Score(
            run.rounds, true_matrix and bool(hits), true_matrix, bool(hits),
            any(_rows(values, value).size for value in from_means), len(offered), len(hits),
        )  # fmt: skip
        if not self.with_peeling:
            return score
        claims = [finding for finding in recover(seen).records if finding.grade != "guess"]
        return replace(
            score,
            exposed=bool(Ceilings(simulation, values, last).of("totals").rows.size),
            peeled=any(_rows(values, finding.values).size for finding in claims),
            pairs=tuple(hits[:1]),
        )


def _study(values: Floats, settings: Settings) -> Study:
    """The observer is not told that the start is made of records, which would be a leak apart."""
    study = prepare(Table(values, tuple(map(str, range(values.shape[1])))), settings)
    return replace(study, header=replace(study.header, start=None))


def _rows(values: Floats, value: Floats) -> Ints:
    near = np.flatnonzero(np.abs(values[:, 0] - value[0]) < _EXACT)
    return near[(np.abs(values[near] - value) < _EXACT).all(axis=1)]
