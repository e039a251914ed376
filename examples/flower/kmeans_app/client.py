"""A client: one Lloyd step on its rows or, with the fix, on its fixed groups."""

from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Message, RecordDict
from flwr.clientapp import ClientApp

import unmean

app = ClientApp()


@app.train()
def train(message, context):
    data = Path(context.node_config["data"])
    rows, centroids = np.load(data), message.content["model"]["centroids"].numpy()
    if context.run_config["group"]:
        counts, sums = stored_groups(rows, data.with_suffix(".groups.json")).step(centroids)
    else:
        nearest = ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
        member = np.eye(len(centroids))[nearest].T
        counts, sums = member.sum(axis=1), member @ rows
    step = ArrayRecord({"counts": Array(counts), "sums": Array(sums)})
    return Message(RecordDict({"step": step}), reply_to=message)


def stored_groups(rows, path):
    if not path.exists():
        unmean.Grouper(3).fit(rows).save(path)
    return unmean.Grouper.load(path, rows)
