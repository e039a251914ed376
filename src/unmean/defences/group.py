"""Each client clusters the means of fixed groups of its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.defences.base import Defence, Guarantee
from unmean.errors import InputError, whole_number
from unmean.grouping.microaggregation import MAX_SIZE, describe_groups, form_groups, in_words
from unmean.notices import Notice, Private
from unmean.observers import Observer
from unmean.study import Site, Study
from unmean.transcript.knowledge import Knowledge


class Group(Defence):
    name = "group"
    usage = "group:M"
    default = "3"
    compared = ("3", "5", "10")
    reported = ("3", "5")
    blurs = True
    uses_sensitive = True

    def __init__(self, parameter: str) -> None:
        super().__init__(parameter)
        self.size = whole_number(self.name, int(parameter), 2, MAX_SIZE)

    def plainly(self, study: Study) -> tuple[str, str]:
        meaning = "each site uses only the averages of fixed bundles of so many similar people"
        if study.mixed:
            return (
                f"Mixed bundles of {self.size}",
                f"{meaning}, who never all share a rare private fact",
            )
        return f"Bundles of {self.size}", meaning

    def prepare(self, study: Study) -> Study:
        harmless = _harmless_as_sent(study)
        sites = []
        dominant: list[int] = []
        faults: Counter[str] = Counter()
        for site in study.sites:
            labels = form_groups(site.points, self.size, harmless)
            groups = describe_groups(site.points, labels, harmless)
            faults += groups.faults
            dominant += site.members[groups.dominant].tolist()
            if len(groups.means):
                sites.append(Site(site.name, site.members, groups.means, groups.weights, labels))
        if not sites:
            raise InputError(f"No client has the {self.size} rows that a group needs.")
        header = study.header
        if study.options.starts_from_records:  # to name a start of group means would claim records
            header = replace(header, start=None)
        notices = study.notices + in_words(faults)
        return replace(
            study,
            header=header,
            sites=tuple(sites),
            notices=notices,
            dominant_rows=tuple(sorted(dominant)),
        )

    def inform(self, knowledge: Knowledge) -> Knowledge:
        return replace(knowledge, group_size=self.size)

    def guarantee(self, study: Study, observer: Observer) -> Guarantee:
        return Guarantee(f"nothing finer than {self.size} rows")

    def assumptions(self, study: Study, observers: Sequence[Observer]) -> list[Notice]:
        anew = "Groups are formed anew for each release; `Grouper.update` would keep the old ones."
        return [Notice(anew)] if study.releases else []

    def code(self, study: Study) -> list[Notice]:
        features = study.header.features or ()
        names = [features[column] for column in study.mixed]
        diverse = Notice(", sensitive=", Private(names)) if names else ""
        return [
            Notice(
                f"groups = unmean.Grouper({self.size}", diverse, ").fit(X)  # once, at each client"
            ),
            Notice('groups.save("groups.json")  # later: unmean.Grouper.load("groups.json", X)'),
            Notice(
                "# As rows join or leave: groups.update(X, withdrawn=[...]), and never fit again"
            ),
            Notice(f"centroids = X.to_numpy()[:{study.options.k[0]}]  # stands for the server's"),
            Notice(
                "counts, sums = groups.step(centroids)  # each round, in place of the step on X"
            ),
        ]


def _harmless_as_sent(study: Study) -> dict[int, float]:
    row = np.zeros(len(study.box[0]))
    row[list(study.harmless)] = list(study.harmless.values())
    sent = study.header.to_sent_units(row)
    return {column: sent[column] for column in study.mixed}
