"""All rounds run under secure computation, and only the last centroids are opened."""

from collections.abc import Sequence
from dataclasses import replace

from unmean.defences.base import Defence
from unmean.notices import Notice
from unmean.observers import Observer
from unmean.observers.means import Means
from unmean.study import Study
from unmean.transcript import Message
from unmean.transcript.rounds import Round


class _LastCentroids(Means):
    def sight(self, rounds: Sequence[Round]) -> list[Message]:
        return super().sight(rounds[-1:])


class FinalOnly(Defence):
    name = "final-only"
    compared = reported = ("",)

    def prepare(self, study: Study) -> Study:
        # To name a start that is hidden would claim that the last centroids are records.
        return replace(study, header=replace(study.header, start=None))

    def plainly(self, study: Study) -> tuple[str, str]:
        return (
            "Final result only",
            "the study runs under encryption, and only its final result is opened",
        )

    def confine(self, observer: Observer) -> Observer:
        return _LastCentroids(last=1)

    def assumptions(self, study: Study, observers: Sequence[Observer]) -> list[Notice]:
        sight = "every observer sees just the last centroids, which takes secure computation"
        return [Notice(f"Under {self.name}, {sight}.")]

    def code(self, study: Study) -> list[Notice]:
        return [
            Notice("# Run all rounds under secure computation, and open the final centroids only.")
        ]
