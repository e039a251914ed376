"""A FLARE k-means client. Without --group it follows the protocol of FLARE's own example."""

import argparse
from pathlib import Path

import numpy as np
import nvflare.client as flare
from sklearn.cluster import MiniBatchKMeans, kmeans_plusplus

import unmean


def sampled_step(rows, centroids):
    """One batch as large as the data, drawn with replacement under a fixed seed."""
    model = MiniBatchKMeans(
        len(centroids), init=centroids, n_init=1, max_iter=1, batch_size=len(rows),
        reassignment_ratio=0, random_state=0,
    ).fit(rows)  # fmt: skip
    return model.cluster_centers_, model._counts


def grouped_step(groups, centroids):
    """Exact, since MiniBatchKMeans would take the groups' sizes as odds of being drawn."""
    counts, sums = groups.step(centroids)
    return np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], centroids), counts


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--group", action="store_true")
    given = parser.parse_args()
    flare.init()
    rows = np.load(given.folder / f"{flare.get_site_name()}.npy")
    groups = unmean.Grouper(3).fit(rows) if given.group else None
    while flare.is_running():
        task = flare.receive()
        if task.current_round == 0:
            points = rows if groups is None else groups.means_
            centres, counts = (
                kmeans_plusplus(points, task.params["n_clusters"], random_state=0)[0],
                None,
            )
        elif groups is None:
            centres, counts = sampled_step(rows, task.params["center"])
        else:
            centres, counts = grouped_step(groups, task.params["center"])
        sizes = {"NUM_STEPS_CURRENT_ROUND": len(rows)}
        flare.send(
            flare.FLModel(
                params={"center": centres, "count": counts}, metrics={"metrics": 0}, meta=sizes
            )
        )


if __name__ == "__main__":
    main()
