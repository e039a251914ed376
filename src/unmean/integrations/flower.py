"""Flower: a `Grid` that records both directions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from unmean.errors import import_extra
from unmean.integrations.recorder import Recorder
from unmean.transcript import RunId

__all__ = ["RecordingGrid"]

if TYPE_CHECKING:
    Grid = object
else:
    Grid = import_extra("flwr.serverapp", "flower").Grid


class RecordingGrid(Grid):
    """Wraps the `Grid` of a `ServerApp`. The keywords give the keys under which the arrays travel,
    in any `ArrayRecord` of a message. Each batch of requests that carries centroids is a round.
    """

    def __init__(
        self,
        grid: Any,
        recorder: Recorder,
        *,
        run: RunId = 0,
        centroids: str = "centroids",
        counts: str = "counts",
        sums: str = "sums",
        means: str = "means",
    ) -> None:
        self._grid, self._recorder, self._run = grid, recorder, run
        self._request_keys = {"centroids": centroids}
        self._reply_keys = {"counts": counts, "sums": sums, "means": means}
        self._rounds = 0
        self._round_of: dict[str, int] = {}  # by the id of a pushed message

    def send_and_receive(
        self, messages: Iterable[Any], *, timeout: float | None = None
    ) -> list[Any]:
        requests = list(messages)
        number = self._record_requests(requests)
        replies = list(self._grid.send_and_receive(requests, timeout=timeout))
        for reply in replies:
            self._record_reply(reply, number)
        return replies

    def push_messages(self, messages: Iterable[Any]) -> list[str]:
        requests = list(messages)
        number = self._record_requests(requests)
        ids = list(self._grid.push_messages(requests))
        if number is not None:
            self._round_of |= dict.fromkeys(ids, number)
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> list[Any]:
        replies = list(self._grid.pull_messages(message_ids))
        for reply in replies:
            self._record_reply(reply, self._round_of.get(reply.metadata.reply_to_message_id))
        return replies

    def _record_requests(self, requests: list[Any]) -> int | None:
        carried = [
            (request, found)
            for request in requests
            if (found := _arrays(request, self._request_keys))
        ]
        for request, found in carried:
            # As text, since node ids exceed what JSON numbers hold exactly.
            self._recorder.record(
                self._rounds, run=self._run, party=request.metadata.dst_node_id, **found
            )
        self._rounds += bool(carried)
        return self._rounds - 1 if carried else None

    def _record_reply(self, reply: Any, number: int | None) -> None:
        if number is not None and (found := _arrays(reply, self._reply_keys)):
            self._recorder.record(number, run=self._run, party=reply.metadata.src_node_id, **found)

    @property
    def run(self) -> Any:
        return self._grid.run

    def set_run(self, run: Any) -> None:
        self._grid.set_run(run)

    def create_message(self, *args: Any, **kwargs: Any) -> Any:
        return self._grid.create_message(*args, **kwargs)

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def get_nodes(self) -> Iterable[Any]:
        return self._grid.get_nodes()


def _arrays(message: Any, keys: dict[str, str]) -> dict[str, Any]:
    records = message.content.array_records.values() if message.has_content() else ()
    return {
        field: record[key].numpy()
        for record in records
        for field, key in keys.items()
        if key in record
    }
