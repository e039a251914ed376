"""The examples on the real platforms. They need the `flower` and `nvflare` extras, and Linux."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import reference
from sklearn.datasets import load_wine

import unmean

pytestmark = pytest.mark.platform
EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("grouped", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.parametrize(("platform", "data"), [("flower", "iris"), ("flare", "breast-cancer")])
def test_the_platform_leaks_records_unless_its_clients_group(tmp_path, platform, data, grouped):
    command = [
        sys.executable,
        EXAMPLES / f"run_{platform}.py",
        tmp_path / "run.jsonl",
        *(["--group"] if grouped else []),
    ]
    subprocess.run(command, check=True, timeout=600)
    view = unmean.attack(tmp_path / "run.jsonl", truth=data).views[0]
    assert view.fits and bool(view.recovered) != grouped
    assert not any(finding.row is None for finding in view.records if finding.grade == "proven")


def test_flower_carries_the_private_client(tmp_path):
    command = [sys.executable, EXAMPLES / "run_flower.py", tmp_path / "run.jsonl", "--private", "1"]
    subprocess.run(command, check=True, timeout=600)
    result = unmean.attack(tmp_path / "run.jsonl", truth="iris", expect="dp:2,adaptive")
    assert result.is_clean
    assert not unmean.attack(tmp_path / "run.jsonl", expect="dp:0.1,adaptive").is_clean


WINE = load_wine().data


def steps():
    """Each round's centroids, and two clients' counts and means."""
    for line in reference.lloyd(WINE, 4):
        members = [
            np.eye(4)[reference.assign(WINE[turn::2], line["centroids"])].T for turn in range(2)
        ]
        yield (
            line["centroids"],
            [
                (one.sum(axis=1), one @ WINE[turn::2] / np.maximum(one.sum(axis=1), 1)[:, None])
                for turn, one in enumerate(members)
            ],
        )


def assert_all_is_recovered(path):
    view = unmean.attack(path, truth=WINE).views[0]
    assert len(view.recovered) >= 0.9 * view.ceiling > 0 and view.complete


def flower_message(node, **records):
    from flwr.app import RecordDict

    metadata = SimpleNamespace(dst_node_id=node, src_node_id=node)
    return SimpleNamespace(content=RecordDict(records), metadata=metadata, has_content=lambda: True)


def test_a_flower_reply_under_the_requests_own_positional_key_is_its_means(tmp_path):
    from flwr.app import ArrayRecord, ConfigRecord, MetricRecord

    from unmean.integrations.flower import RecordingGrid

    inner = SimpleNamespace(send_and_receive=lambda requests, timeout: inner.replies)
    with unmean.Recorder(tmp_path / "run.jsonl", **reference.bounds(WINE)) as recorder:
        grid = RecordingGrid(inner, recorder, centroids=0, counts=1)
        for centroids, replies in steps():
            inner.replies = [
                flower_message(
                    node,
                    arrays=ArrayRecord([means, counts]),
                    metrics=MetricRecord({"num-examples": 89}),
                )
                for node, (counts, means) in enumerate(replies)
            ]
            grid.send_and_receive(
                [flower_message(node, arrays=ArrayRecord([centroids])) for node in range(2)]
            )
        assert_all_is_recovered(recorder.path)
        inner.replies = [flower_message(0, extra=MetricRecord({"nearest": [1.0, 2.0]}))]
        with pytest.warns(UserWarning, match="did not record nearest"):
            grid.send_and_receive([])
        assert not unmean.attack(recorder.path).views[0].complete
        with pytest.raises(unmean.InputError, match="SecAgg"):
            grid.send_and_receive(
                [flower_message(0, secaggplus_configs=ConfigRecord({"stage": "setup"}))]
            )


def test_a_server_fn_app_is_recorded_through_its_strategy(tmp_path):
    from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
    from flwr.server import SimpleClientManager
    from flwr.server.strategy import FedAvg

    from unmean.integrations.flower import RecordingStrategy

    clients, manager = [SimpleNamespace(cid=name) for name in "ab"], SimpleClientManager()
    assert all(map(manager.register, clients))
    with unmean.Recorder(tmp_path / "run.jsonl", **reference.bounds(WINE)) as recorder:
        strategy = RecordingStrategy(FedAvg(), recorder, counts=1)
        for number, (centroids, replies) in enumerate(steps(), 1):
            strategy.configure_fit(number, ndarrays_to_parameters([centroids]), manager)
            results = [
                FitRes(Status(Code.OK, ""), ndarrays_to_parameters([means, counts]), 89, {})
                for counts, means in replies
            ]
            assert strategy.aggregate_fit(number, list(zip(clients, results, strict=True)), [])[0]
    assert_all_is_recovered(recorder.path)


def test_flare_replies_without_a_count_or_a_center_are_not_lost(tmp_path):
    from nvflare.apis.dxo import DXO, DataKind
    from nvflare.apis.fl_constant import FLContextKey, ReservedKey
    from nvflare.apis.fl_context import FLContext

    from unmean.integrations.flare import RecordingFilter

    def send(number, party, direction, **params):
        context, peer = FLContext(), FLContext()
        peer.set_prop(ReservedKey.IDENTITY_NAME, party, private=False, sticky=False)
        context.set_peer_context(peer)
        context.set_prop(FLContextKey.FILTER_DIRECTION, direction, private=True, sticky=False)
        shareable = DXO(DataKind.WEIGHTS, params).to_shareable()
        shareable.set_header("current_round", number)
        recording.process(shareable, context)

    recording = RecordingFilter(
        tmp_path / "run.jsonl", reference.bounds(WINE) | {"sampling": "none"}
    )
    for number, (centroids, replies) in enumerate(steps(), 1):
        for party, (counts, means) in zip("ab", replies, strict=True):
            send(number, party, "out", center=centroids)
            send(number, party, "in", center=np.where(counts[:, None] > 0, means, np.nan))
    assert_all_is_recovered(recording.path)
    with pytest.warns(UserWarning, match="did not record sums"):
        send(number, "a", "in", sums=means)
    assert not unmean.attack(recording.path).views[0].complete
