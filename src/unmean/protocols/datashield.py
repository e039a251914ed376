"""DataSHIELD's `dssKmeans`: each site sends the analyst its centres, sizes and inertia."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.protocols.base import Client, Reply, as_means
from unmean.protocols.lloyd import Lloyd, LloydClient
from unmean.protocols.starts import clustered, distinct_records
from unmean.study import Site, Study
from unmean.transcript import Header, Message

_DECIMALS = 4  # what jsonlite keeps of the centres that the analyst sends; replies keep all


class DataShield(Lloyd):
    title = "DataSHIELD's k-means"
    unsimulated = (
        "DataSHIELD also discloses each site's least and greatest value of every column, and each "
        "row's cluster and silhouette width. These are not simulated, and a defence must withhold "
        "them too."
    )
    additive = sends_sums = False

    def header(self, study: Study) -> Header:
        own_start = study.options.init == "random"
        return replace(study.header, start="one local step") if own_start else study.header

    def start(self, study: Study, k: int, rng: np.random.Generator) -> Floats:
        """The means of one step at the largest site, from rows that stay there."""
        self._rng, self._box, self._first = rng, study.box, None
        if study.options.init != "random":
            return super().start(study, k, rng).round(_DECIMALS)
        site = max(study.sites, key=lambda one: len(one.members))
        step, means = clustered(site.points, site.weights, distinct_records(site.points, k, rng), 1)
        self._first = Message(-1, party=site.name, counts=step.counts, sums=step.sums)
        return means.round(_DECIMALS)

    def client(self, site: Site, k: int) -> Client:
        return LloydClient(site, k, with_inertia=True)

    def update(self, state: Message, total: Reply) -> Floats:
        drawn = self._rng.uniform(*self._box, total.sums.shape)
        means = np.where(total.counts[:, None] > 0, super().update(state, total), drawn)
        return means.round(_DECIMALS)

    def disclosed(self, messages: list[Message]) -> list[Message]:
        first = [replace(self._first, run=messages[0].run)] if self._first else []
        return list(map(as_means, (*first, *messages)))
