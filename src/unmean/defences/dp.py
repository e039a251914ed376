"""Differential privacy: Gaussian noise on counts and sums of rows clipped to the range."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from unmean.defences.base import Defence, Guarantee
from unmean.errors import InputError
from unmean.notices import Notice, Private
from unmean.observers import Observer
from unmean.precision import SAME
from unmean.privacy.adaptive import Adaptive
from unmean.privacy.box import Box
from unmean.privacy.lloyd import RADIUS_SHARE, ROUNDS, Mechanism, NoisyLloyd
from unmean.privacy.noise import DELTA, checked_epsilon
from unmean.privacy.step import COUNT_UNIT, SENSITIVITY
from unmean.protocols import Protocol
from unmean.study import Study
from unmean.text import listed
from unmean.transcript import Detail
from unmean.transcript.knowledge import NoiseClaim

_EPSILONS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10)  # a larger one promises little
_MOST_NOISE_DRAWS = 1_000_000  # a defence, over all repeats: about half a minute


class DifferentialPrivacy(Defence):
    name = "dp"
    usage = "dp:EPSILON[,adaptive|radius][,aggregator]"
    default = "1"
    compared = reported = ("1,adaptive",)
    ladder = tuple(f"{epsilon:g},adaptive" for epsilon in _EPSILONS)
    blurs = True
    adds_noise = True
    clips = True

    def __init__(self, parameter: str) -> None:
        super().__init__(parameter)
        epsilon, *variants = (part.strip() for part in parameter.split(","))
        if set(variants) - {"aggregator"} not in (set(), {"radius"}, {"adaptive"}):
            raise ValueError(parameter)
        self.epsilon = checked_epsilon(float(epsilon))
        self.radius_bounded = "radius" in variants
        self.adaptive = self.scales = "adaptive" in variants
        self.by_aggregator = "aggregator" in variants  # otherwise each client adds its own noise

    def plainly(self, study: Study) -> tuple[str, str]:
        return (
            f"Noise at level {self.epsilon:g}",
            "differential privacy, in which random noise hides each person; the lower the level, "
            "the more it hides",
        )

    def prepare(self, study: Study) -> Study:
        if study.header.lower is None or study.header.upper is None:
            raise InputError(
                "Differential privacy needs a range to clip to: give --range LOW..HIGH."
            )
        if self.adaptive and study.options.scale is None:
            study = _scaled_by_range(study)
        sites = tuple(
            replace(site, points=np.clip(site.points, *study.box)) for site in study.sites
        )
        pairs = zip(sites, study.sites, strict=True)
        clipped = any((new.points != old.points).any() for new, old in pairs)
        # The row count and a grid that is read from the data would be told outside the budget.
        step = None if study.options.step is None else study.header.step
        header = replace(study.header, n_records=None, step=step)
        if clipped and self.by_aggregator and study.options.starts_from_records:
            header = replace(header, start=None)  # its exact messages would not show the clipping
        if self.adaptive:
            header = replace(header, start="middle", protocol=None, sampling="none")
        from_data = study.options.range is None
        return replace(study, header=header, sites=sites, clipped=clipped, from_data=from_data)

    def wrap(self, protocol: Protocol, study: Study) -> Protocol:
        if self.adaptive:
            return Adaptive(self.epsilon, self.by_aggregator)
        if not protocol.additive:
            raise InputError(
                f"--defence {self} needs counts and sums of one exact step; "
                f"dp:{self.epsilon:g},adaptive takes the place of any protocol."
            )
        releases = _rounds(study) * study.n_runs
        mechanism = Mechanism(self.epsilon, self.radius_bounded, *study.box, releases)
        return NoisyLloyd(protocol, mechanism, self.by_aggregator)

    def guarantee(self, study: Study, observer: Observer) -> Guarantee:
        claim = f"({self.epsilon:g}, {DELTA:g})-DP"
        return Guarantee() if self._bypass(observer) else Guarantee(claim, self._voids(study))

    def claim(self) -> NoiseClaim:
        return NoiseClaim(
            name=str(self),
            epsilon=self.epsilon,
            delta=DELTA,
            radius_share=RADIUS_SHARE if self.radius_bounded else None,
            count_share=(COUNT_UNIT / SENSITIVITY) ** 2 if self.adaptive else None,
        )

    def on_ladder(self, study: Study, cost_rise: float, affordable: bool) -> Notice:
        if not affordable:
            return Notice(
                "This table is too small for differential privacy: even at epsilon "
                f"{self.epsilon:g} the k-means cost rises by {cost_rise:.0%}."
            )
        least = "the smallest tried" if self.epsilon == _EPSILONS[0] else "and no smaller one does"
        needs = " Its guarantee needs a --range that is known without the data." * (
            study.options.range is None
        )
        which = " of features scaled by their range (--scale range)" * (study.options.scale is None)
        return Notice(
            f"Differential privacy keeps the clusters{which} at epsilon {self.epsilon:g} (cost "
            f"{cost_rise:+.1%}), {least}.{needs}"
        )

    def _voids(self, study: Study) -> tuple[str, ...]:
        """What this study takes from the data without paying for it."""
        options, header = study.options, study.header
        half_given = any(
            bound is None or np.isnan(bound).any() for bound in (header.lower, header.upper)
        )
        faults = {
            "an end of the range is taken from the data (give both, for every feature)": half_given,
            "the range is taken from the data (declare one with --range)": options.range is None,
            "the start is made of records (use --init uniform)": options.starts_from_records
            and not self.adaptive,
            "--standardize uses the data's own mean and deviation (use "
            "--scale)": options.standardize and not self.adaptive,
            "--impute fills gaps from the data (fill them with public numbers "
            "first)": study.imputed,
            "one row can change all groups": any(site.groups is not None for site in study.sites),
        }
        return tuple(fault for fault, applies in faults.items() if applies)

    def _bypass(self, observer: Observer) -> str:
        """How the observer gets around the noise."""
        if observer.needs is Detail.LABELS:
            return "the labels are sent without noise"
        if self.by_aggregator and observer.by_party:
            return "it adds the noise itself, and is trusted with the clients' exact sums"
        return ""

    def assumptions(self, study: Study, observers: Sequence[Observer]) -> list[Notice]:
        sentences = [
            _adaptive_in_words(study)
            if self.adaptive
            else f"Noise is added in {_rounds(study)} rounds of every run.",
            "The noise is not seeded, so these figures differ from one call to the next.",
            *(f"The privacy guarantee is void: {fault}." for fault in self._voids(study)),
            *(
                f"The privacy guarantee is void against {observer.who}: {bypass}."
                for observer in observers
                if (bypass := self._bypass(observer))
            ),
        ]
        if held := [one.who for one in observers if self.guarantee(study, one).holds]:
            sentences.append(
                f"Differential privacy holds against {listed(held)}: delta {DELTA:g}, for adding "
                "or removing a row, over all runs. The columns, categories and clients are taken "
                "to be public."
            )
        return list(map(Notice, sentences))

    def obstacle(self, study: Study, repeats: int) -> Notice | None:
        left_out = "Differential privacy was left out: "
        if not find_spec("opendp"):
            return Notice(left_out, "in a clone of unmean, run pip install '.[dp]'.")
        draws = 2 * repeats * ROUNDS * max(study.options.k)
        if draws * len(study.sites) * len(study.box[0]) > _MOST_NOISE_DRAWS:
            return Notice(left_out, "it is slow on so wide a study; add --defence dp:1,adaptive.")
        return None

    def code(self, study: Study) -> list[Notice]:
        options, spelled = study.options, "+".join(study.header.defences)
        if self.adaptive:
            return _client_code(self.epsilon, study)
        lower, upper = (Private(bound.tolist()) for bound in study.box)
        return [
            Notice("# Each round, clip rows to a public range and add noise to counts and sums"),
            Notice("# (docs/defences.md gives the scale). To try it on your rows:"),
            Notice("lower, upper = ", lower, ", ", upper),
            Notice(
                f"transcript = unmean.simulate(X, {list(options.k)}, restarts={options.restarts}, "
                f"defence={spelled!r}, range=(lower, upper))"
            ),
        ]


def _rounds(study: Study) -> int:
    return min(ROUNDS, study.options.max_rounds)


def _scaled_by_range(study: Study) -> Study:
    old = study.header
    box = Box.of(tuple(map(old.to_user_units, study.box)), None)
    header = replace(old, offset=box.middle, scale=box.scale)
    sites = tuple(
        replace(site, points=header.to_sent_units(old.to_user_units(site.points)))
        for site in study.sites
    )
    # A hair wider, so that the round-off of rescaling clips no row.
    reach = box.half_range * (1 + SAME)
    return replace(study, header=header, sites=sites, box=(-reach, reach))


def _adaptive_in_words(study: Study) -> str:
    scaled = "the --scale numbers" if study.options.scale is not None else "their range"
    return (
        f"Adaptive DP scales the features by {scaled}, finds its own start, and clusters every k "
        "from one summary."
    )


def _client_code(epsilon: float, study: Study) -> list[Notice]:
    header, k = study.header, study.options.k
    assert header.scale is not None
    lower, upper = (
        Private(np.where(np.isnan(stated), header.to_user_units(end), stated).tolist())
        for stated, end in zip((header.lower, header.upper), study.box, strict=True)
        if stated is not None
    )
    scale = (
        "" if study.options.scale is None else Notice(", scale=", Private(header.scale.tolist()))
    )
    lines = [
        Notice("lower = ", lower),
        Notice("upper = ", upper),
        Notice(
            f"client = unmean.PrivateClient(X, epsilon={epsilon:g}, range=(lower, upper)",
            scale,
            ', budget="budget.json")',
        ),
        Notice(
            f"model = unmean.private_kmeans([client], k={k[-1]})  # at the server, with every "
            f"client"
        ),
    ]
    return lines + [Notice(f"fewer = model.with_k({one})  # at no cost") for one in k[:-1][:1]]
