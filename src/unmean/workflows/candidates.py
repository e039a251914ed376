"""The defences that a comparison tries, and what comes of trying one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from unmean import clock
from unmean.attacks import Attack
from unmean.data import Table
from unmean.defences import DEFENCES, parse_defences
from unmean.errors import InputError
from unmean.federation.simulation import Federation
from unmean.notices import Notice
from unmean.observers import Observer, everyone
from unmean.observers.clients import Clients
from unmean.observers.totals import Totals
from unmean.options import DefendOptions
from unmean.results.audit import ViewResult
from unmean.results.comparison import Reached
from unmean.scoring.clustering import Clustering, clustering
from unmean.scoring.truth import LocalTruth
from unmean.workflows.costing import from_many_starts, in_its_own_scaling
from unmean.workflows.opening import federation_of
from unmean.workflows.surveying import as_reached, surveyed
from unmean.workflows.trial import Trial

_NOTHING = "No protection", ""
_AGGREGATION = (
    "Sealed totals",
    "secure aggregation, in which the server sees only the sum of all sites' messages",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    plainly: tuple[str, str]  # a name and a meaning, for a reader who knows no k-means
    federation: Federation
    observer: Observer
    server: Observer = field(default_factory=Clients)  # what it leaves of an ordinary one

    @property
    def is_noisy(self) -> bool:
        return any(defence.adds_noise for defence in self.federation.defences)

    @property
    def rescales(self) -> bool:
        scales = any(defence.scales for defence in self.federation.defences)
        return scales and self.federation.study.options.scale is None


@dataclass(frozen=True, eq=False)
class Tried:
    views: list[ViewResult]  # a repeat each
    clusterings: list[Clustering]  # the same
    best: Clustering | None  # from many starts, unless each would cost budget
    cheapest: Clustering | None  # undefended, where it scales the features itself
    against: tuple[Reached, ...]
    timed_out: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Bench:
    """What all candidates are tried on."""

    truth: LocalTruth
    options: DefendOptions
    seeds: range
    known: tuple[int, ...]  # columns, to the observer that is compared
    informed: tuple[int, ...]  # and to the informed server
    undefended: tuple[Reached, ...] = ()  # what an audit has found already

    def __call__(self, candidate: Candidate) -> Tried | None:
        """None if the deadline has passed, unless it is the one that all are held against."""
        federation, table = candidate.federation, self.truth.table
        is_base = candidate.plainly == _NOTHING
        if clock.is_late() and not is_base:
            return None
        attack = Attack(time_limit=self.options.time_limit)
        trial = Trial(federation, self.truth, (candidate.observer,), attack, True, self.known)
        with clock.within(share=0.5):
            same = not is_base and not federation.defences  # the clusters of the base
            best = None if candidate.is_noisy or same else from_many_starts(table, federation)
            cheapest = in_its_own_scaling(table, federation) if candidate.rescales else None
            repeats = [
                _repeat(trial, seed)
                for seed in self.seeds
                if seed == self.seeds[0] or not clock.is_late()
            ]
            views, clusterings = map(list, zip(*repeats, strict=True))
            # Asked for all its rounds, a dishonest server gets far more than in a survey's few.
            have = (as_reached(views[0]),) if candidate.observer.steers else ()
            against = self._survey(trial, candidate.server, have + self.undefended * is_base)
            late = clock.is_late() or any(view.timed_out for view in views)
        return Tried(views, clusterings, best, cheapest, against, late)

    def _survey(
        self, trial: Trial, server: Observer, have: tuple[Reached, ...]
    ) -> tuple[Reached, ...]:
        """Every observer, once. Secure aggregation changes nothing for those that are no server."""
        placed = trial.federation.placed(everyone(self.options)) if server.by_party else ()
        return surveyed(trial, placed, server, self.informed, have, self.seeds[0])


def _repeat(trial: Trial, seed: int) -> tuple[ViewResult, Clustering]:
    federation, (observer,) = trial.federation, trial.observers
    assert isinstance(trial.truth, LocalTruth)
    simulation = federation.simulate(observer, seed=seed)
    (view,) = trial.observe({observer: simulation}, seed).views
    honest = federation.simulate(seed=seed) if observer.steers else simulation
    return view, clustering(honest, trial.truth.table)


def candidates_for(
    table: Table,
    plain: Federation,
    observer: Observer,
    options: DefendOptions,
    specs: list[str],
) -> tuple[list[Candidate], list[Notice]]:
    candidates = [Candidate("none", _NOTHING, plain, observer)]
    if observer.by_party and plain.protocol.admits(Totals()):
        candidates.append(Candidate("secure aggregation", _AGGREGATION, plain, Totals(), Totals()))
    notices = []
    for label, spec, diverse in _variants(list(dict.fromkeys(specs)), options):
        try:
            federation = federation_of(table, replace(options, defence=spec), diverse)
            (own,) = federation.placed([observer], asked=True)
        except InputError as error:
            notices.append(Notice(f"{label} was left out. ", error.notice))
            continue
        candidates.append(Candidate(label, _plainly(federation), federation, own))
        notices += [Notice(f"{label}: ", notice) for notice in federation.study.notices]
        notices += federation.assumptions([observer])
    return candidates, notices


def usual_specs(plain: Federation, repeats: int, briefly: bool) -> tuple[list[str], list[Notice]]:
    specs, obstacles = [], []
    for kind in DEFENCES.values():
        for defence in map(kind, kind.reported if briefly else kind.compared):
            if obstacle := defence.obstacle(plain.study, repeats):
                obstacles.append(obstacle)
            else:
                specs.append(str(defence))
    return specs, obstacles


def _variants(specs: Sequence[str], options: DefendOptions) -> Iterator[tuple[str, str, bool]]:
    """Each one's label, its spec, and whether its groups are diverse."""
    for spec in specs:
        defences = parse_defences(spec)
        label = "+".join(map(str, defences))
        yield label, spec, False
        if options.sensitive and any(defence.uses_sensitive for defence in defences):
            yield f"{label}, diverse", spec, True


def _plainly(federation: Federation) -> tuple[str, str]:
    names, meanings = zip(
        *(one.plainly(federation.study) for one in federation.defences), strict=True
    )
    return " + ".join(names), "; and ".join(filter(None, meanings))
