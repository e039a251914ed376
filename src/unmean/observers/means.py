"""Whoever can read the server's broadcasts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.observers.base import Observer
from unmean.transcript import Message
from unmean.transcript.rounds import Round, means_of


class Means(Observer):
    name = "means"
    who = "an outsider who sees the centroids"
    short = "outsider"
    plainly = "an outsider who sees the running results"

    def sight(self, rounds: Sequence[Round]) -> list[Message]:
        """The centroids only. Where a run logged none, the means that they were made from."""
        messages = []
        for one, following in zip(rounds, [*rounds[1:], None], strict=True):
            announced = following is not None and following.overall.centroids is not None
            means = None if announced else means_of(one.overall)
            if means is not None and np.isnan(means).all():
                means = None
            if one.overall.centroids is not None or means is not None:
                line = Message(one.number, one.run, centroids=one.overall.centroids, means=means)
                messages.append(replace(line, n_records=one.overall.n_records))
            messages += [p for p in one.parties if p.means is not None and p.counts is None]
        return messages
