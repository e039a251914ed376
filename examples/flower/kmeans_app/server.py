"""The server: broadcast centroids, and average the replies. Two lines record it."""

import json
import time
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Message, RecordDict
from flwr.serverapp import ServerApp

import unmean
from unmean.integrations.flower import RecordingGrid

app = ServerApp()


@app.main()
def main(grid, context):
    config = context.run_config
    public = json.loads(Path(config["public"]).read_text())
    with unmean.Recorder(config["transcript"], **public, source="Flower") as recorder:
        train(RecordingGrid(grid, recorder), config, public)


def train(grid, config, public):
    while len(nodes := list(grid.get_node_ids())) < config["clients"]:
        time.sleep(0.2)
    shape = (config["k"], len(public["lower"]))
    centroids = np.random.default_rng(0).uniform(public["lower"], public["upper"], shape)
    for _ in range(config["rounds"]):
        requests = [
            Message(
                RecordDict({"model": ArrayRecord({"centroids": Array(centroids)})}), node, "train"
            )
            for node in nodes
        ]
        replies = [reply.content["step"] for reply in grid.send_and_receive(requests)]
        counts = sum(reply["counts"].numpy() for reply in replies)[:, None]
        sums = sum(reply["sums"].numpy() for reply in replies)
        centroids = np.where(counts > 0, sums / np.maximum(counts, 1), centroids)
