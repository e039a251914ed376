"""Sums and centroids are rounded to so many decimals."""

from dataclasses import replace

from unmean.arrays import Floats
from unmean.defences.base import Defence
from unmean.errors import whole_number
from unmean.notices import Notice
from unmean.protocols import Reply
from unmean.study import Study
from unmean.text import plural
from unmean.transcript import Message
from unmean.transcript.knowledge import Knowledge


class Rounding(Defence):
    name = "round"
    usage = "round:DECIMALS"
    default = "2"
    compared = ("2", "0")
    blurs = True

    def __init__(self, parameter: str) -> None:
        super().__init__(parameter)
        self.decimals = whole_number(self.name, int(parameter), -15, 15)

    def plainly(self, study: Study) -> tuple[str, str]:
        places = plural(self.decimals, "decimal")
        return f"Rounded to {places}", f"every number sent is rounded to {places}"

    def prepare(self, study: Study) -> Study:
        return replace(study, header=replace(study.header, decimals=self.decimals))

    def release(self, reply: Reply) -> Reply:
        return replace(reply, sums=reply.sums.round(self.decimals))

    def announce(self, message: Message) -> Message:
        def rounded(values: Floats | None) -> Floats | None:
            return None if values is None else values.round(self.decimals)

        return replace(message, centroids=rounded(message.centroids), sums=rounded(message.sums))

    def inform(self, knowledge: Knowledge) -> Knowledge:
        return replace(knowledge, may_round=True)

    def code(self, study: Study) -> list[Notice]:
        return [Notice(f"sums = sums.round({self.decimals})")]
