"""NVIDIA FLARE: a server filter that records both directions of its k-means recipe."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from unmean.errors import import_extra
from unmean.integrations.recorder import Recorder

__all__ = ["RecordingFilter"]

if TYPE_CHECKING:
    Filter = object
else:
    Filter = import_extra("nvflare.apis.filter", "nvflare").Filter

# FLARE builds one filter for each direction, and calls them from several threads.
_recorders: dict[str, Recorder] = {}
_opening = threading.Lock()


class RecordingFilter(Filter):
    """Add it with both `add_server_output_filter` and `add_server_input_filter`, for "train".

    `path` should be absolute, and `header` holds `Recorder`'s keywords. The stock client draws the
    same sample with replacement in every round, so `sampling` defaults to "fixed". Its first
    message holds raw rows; pass `seeds_are_rows=False` if your client's does not.
    """

    def __init__(
        self, path: str, header: dict[str, Any] | None = None, seeds_are_rows: bool = True
    ) -> None:
        super().__init__()
        # FLARE rebuilds a component from the attributes that are named like its arguments.
        self.path, self.header, self.seeds_are_rows = str(path), header, seeds_are_rows

    def process(self, shareable: Any, fl_ctx: Any) -> Any:
        params = shareable.get("DXO", {}).get("data") or {}
        number = shareable.get_header("current_round")
        if number is None or params.get("center") is None:
            return shareable
        centres, counts = np.asarray(params["center"]), params.get("count")
        if "count" not in params:  # from the server, whose centre is NaN once a cluster is empty
            content = {"centroids": centres} if np.isfinite(centres).all() else {}
        elif counts is None:
            content = {"seeds": centres} if self.seeds_are_rows else {}
        else:
            content = {"means": centres, "counts": counts}
        party = fl_ctx.get_peer_context().get_identity_name()
        self._recorder().record(number, party=party, **content)  # type: ignore[arg-type]
        return shareable

    def _recorder(self) -> Recorder:
        with _opening:
            if self.path not in _recorders:
                header: dict[str, Any] = {
                    "sampling": "fixed",
                    "source": "NVIDIA FLARE",
                    **(self.header or {}),
                }
                _recorders[self.path] = Recorder(self.path, **header)
            return _recorders[self.path]
