"""What each defence stops and what it costs, with 5 clients.

uv run --extra dp python benchmarks/defences.py [--faces FILE] [--only PART ...]
"""

import argparse

import numpy as np
import pandas as pd
from common import REAL, add_faces_flag, dataset, print_table

import unmean
from unmean.data import load_table
from unmean.observers.clients import Clients
from unmean.observers.totals import Totals
from unmean.options import StudyOptions
from unmean.scoring.clustering import clustering
from unmean.scoring.truth import LocalTruth
from unmean.workflows.opening import federation_of

CLIENTS = 5


def mean_cost(data, k, seeds, **options):
    table = load_table(data)
    federation = federation_of(
        table, StudyOptions(k=k, clients=CLIENTS, **{"init": "k-means++", **options})
    )
    return np.mean(
        [clustering(federation.simulate(seed=seed), table)[k].cost for seed in range(seeds)]
    )


def cost_rise(data, k, defence, seeds=30, sensitive=None, **options):
    return (
        mean_cost(data, k, seeds, defence=defence, sensitive=sensitive, **options)
        / mean_cost(data, k, seeds, **options)
        - 1
    )


def grouping(faces):
    rows, rises = [], []
    for name, k in REAL.items():
        values = dataset(name, faces=faces)
        table = load_table(values)
        options = StudyOptions(
            k="2..10", restarts=10, init="k-means++", clients=CLIENTS, defence="group:3"
        )
        federation = federation_of(table, options)
        traces = LocalTruth(table).traces(federation.simulate())
        by_client, joint = traces.determined(Clients()), traces.determined(Totals())
        groups = sum(len(site.points) for site in federation.study.sites)
        # A poor local optimum now and then outweighs grouping, so small tables get many seeds.
        rises.append(cost_rise(values, k, "group:3", seeds=30 if values.size > 10**5 else 500))
        rows.append(
            [
                name,
                len(by_client.rows),
                len(joint.rows),
                f"{len(by_client.groups) / groups:.0%}",
                f"{rises[-1]:+.1%}",
            ]
        )
    rows.append(["median", "", "", "", f"{np.median(rises):+.1%}"])
    print_table(
        ["group:3", "rows determined, `clients`", "other views", "group means determined", "cost"],
        rows,
    )


def hospital(n=2000):
    """Generated patients; about 4% have a diagnosis that goes with age and glucose."""
    rng = np.random.default_rng(0)
    age, bmi, glucose = rng.normal([55, 27, 5.6], [15, 4.5, 0.9], (n, 3)).T
    odds = np.exp(-3.6 + (age - 55) / 25 + (glucose - 5.6))
    measures = {"age": age.round(), "bmi": bmi.round(1), "glucose": glucose.round(1)}
    return pd.DataFrame(measures | {"diagnosis": (rng.random(n) < odds / (1 + odds)) * 1.0})


def diagnosis(_):
    patients, rows = hospital(), []
    for label, sensitive in (("plain", None), ("diverse", "diagnosis")):
        options = {"defence": "group:3", "sensitive": sensitive, "standardize": True}
        view = unmean.audit(
            patients, "2..10", restarts=3, clients=CLIENTS, view="clients", repeats=1, **options
        ).views[0]
        study = federation_of(
            load_table(patients), StudyOptions(k=4, clients=CLIENTS, **options)
        ).study
        uniform = sum(
            site.weights[study.header.to_user_units(site.points)[:, 3] > 0.999].sum()
            for site in study.sites
        )
        # From 6 rows on, a finding is a cluster of several groups, which would count twice.
        single = [group for group in view.groups if group.grade != "guess" and group.size < 6]
        read = sum(group.size for group in single if group.mean[3] > 0.999)
        rise = cost_rise(patients, 4, "group:3", sensitive=sensitive, standardize=True)
        rows.append([label, int(uniform), view.shared_values, read, f"{rise:+.1%}"])
    heading = f"grouping, {int(patients.diagnosis.sum())} diagnosed"
    print_table(
        [heading, "in groups where all have it", "determined", "read by the attack", "cost"], rows
    )


def weak(faces):
    def leak(name, **options):
        repeats = 3 if name in ("digits", "faces") else 20
        result = unmean.audit(
            dataset(name, faces=faces), REAL[name], clients=CLIENTS, repeats=repeats, **options
        )
        return f"{result.views[0].repeats.mean_recovered:.1f}"

    print_table(
        ["rows recovered in one run", "no defence", "min-size:5", "secure aggregation"],
        [
            [
                name,
                leak(name, view="clients"),
                leak(name, view="clients", defence="min-size:5"),
                leak(name, view="totals"),
            ]
            for name in REAL
        ],
    )


def privacy(faces):
    def leak(name, epsilon):
        repeats = {"faces": 1, "digits": 2}.get(name, 10)
        options = {
            "clients": CLIENTS,
            "view": "clients",
            "repeats": repeats,
            "defence": f"dp:{epsilon}",
        }
        view = unmean.audit(dataset(name, faces=faces), REAL[name], **options).views[0]
        return [
            f"{view.repeats.mean_recovered:.1f}",
            f"{view.near_copies} !" if view.near_copies.above_control else str(view.near_copies),
        ]

    print_table(
        ["data", "epsilon 1: rows", "near copies", "epsilon 1e9: rows", "near copies"],
        [[name, *leak(name, 1), *leak(name, 1e9)] for name in REAL],
    )


def main():
    parts = {part.__name__: part for part in (grouping, diagnosis, weak, privacy)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_faces_flag(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.faces)


if __name__ == "__main__":
    main()
