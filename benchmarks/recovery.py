"""How much of the ceiling peeling recovers, and how often it is wrong.

uv run python benchmarks/recovery.py [--faces FILE] [--effort 1] [--only iris wine]
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from common import GENERATED, REAL, add_faces_flag, dataset, print_table, share

import unmean
from unmean.tasks import Workers

SETTINGS = {
    "one run": ("totals", {}),
    "5 clients": ("clients", {"clients": 5}),
    "10 restarts": ("totals", {"restarts": 10}),
    "k = 2..10": ("totals", {"k": "2..10"}),
}
SEEDS = {"digits": (6, 3, 2, 2), "faces": (4, 2, 1, 1)}
USUAL_SEEDS = (40, 20, 6, 6)


def in_float32(transcript):
    def narrowed(message):
        arrays = {key: getattr(message, key) for key in ("centroids", "sums")}
        return replace(
            message,
            **{
                key: a.astype(np.float32).astype(float)
                for key, a in arrays.items()
                if a is not None
            },
        )

    header = replace(transcript.header, dtype="float32")
    return replace(transcript, header=header, messages=tuple(map(narrowed, transcript.messages)))


def figures(view):
    """Rows count for recall only if they are under the ceiling; the rest are `beyond`."""
    exposed = set(view.exposed_rows or ())
    rows = {finding.row for finding in view.recovered}
    counted = Counter(
        ceiling=len(exposed),
        found=len(rows & exposed),
        beyond=len(rows - exposed),
        rows=len(rows),
        tar=view.tar,
        runs=1,
        guessed=len(({finding.row for finding in view.guesses} - rows) & exposed),
    )
    for finding in view.records:
        counted[finding.grade] += 1
        counted[f"wrong {finding.grade}"] += finding.row is None
    return counted


def one_cell(task):
    name, setting, seed, faces = task
    values = dataset(name, seed, faces)
    view, options = SETTINGS[setting]
    transcript = unmean.simulate(
        values, **{"k": (REAL | GENERATED)[name], **options}, view=view, seed=seed
    )
    variants = {"plain": (transcript, {}), "no range": (transcript, {"range": "none"})}
    if view == "totals" and values.shape[1] >= 4:
        means = unmean.simulate(
            values, **{"k": (REAL | GENERATED)[name], **options}, view="means", seed=seed
        )
        variants["means"] = (means, {})
        variants["bare means"] = (
            replace(means, header=replace(means.header, n_records=None)),
            {"step": "none"},
        )
    if name in REAL:
        variants["float32"] = (in_float32(transcript), {})
    return {
        (name, setting, variant): figures(unmean.attack(seen, truth=values, **knowledge).views[0])
        for variant, (seen, knowledge) in variants.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_faces_flag(parser)
    parser.add_argument("--effort", type=float, default=1, help="scales the number of seeds")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[*GENERATED, *REAL])
    arguments = parser.parse_args()
    tasks = [
        (name, setting, arguments.first_seed + seed, arguments.faces)
        for name in arguments.only
        for setting, seeds in zip(SETTINGS, SEEDS.get(name, USUAL_SEEDS), strict=True)
        for seed in range(max(1, round(seeds * arguments.effort)))
    ]
    cells = defaultdict(Counter)
    for outcome in Workers(-1).map("", one_cell, tasks):
        for key, counted in outcome.items():
            cells[key].update(counted)

    def total(name, variant, settings=SETTINGS):
        return sum((cells[name, setting, variant] for setting in settings), Counter())

    def cell(c):
        return (
            f"{c['found'] / c['runs']:.1f} of {c['ceiling'] / c['runs']:.1f} "
            f"({share(c['found'], c['ceiling'])}), TAR {c['tar'] / c['runs']:.1f}"
        )

    def precision(c):
        return f"{share(c['likely'] - c['wrong likely'], c['likely'])} of {c['likely']}"

    print_table(
        ["data", *SETTINGS, "all", "with guesses", "beyond the ceiling"],
        [
            [
                name,
                *(cell(cells[name, s, "plain"]) for s in SETTINGS),
                share(c["found"], c["ceiling"]),
                share(c["found"] + c["guessed"], c["ceiling"]),
                f"+{share(c['beyond'], c['ceiling'])}",
            ]
            for name in arguments.only
            for c in [total(name, "plain")]
        ],
    )
    overall = [setting for setting, (view, _) in SETTINGS.items() if view == "totals"]
    rows = []
    for name in arguments.only:
        plain, blind = total(name, "plain"), total(name, "no range")
        others = sum(
            (total(name, variant) for variant in ("means", "bare means", "float32")), Counter()
        )
        everything, base = plain + blind + others, total(name, "plain", overall)["rows"]
        rows.append(
            [
                name,
                precision(plain),
                precision(blind),
                precision(others),
                f"{everything['wrong proven']} of {everything['proven']}",
                share(blind["rows"], plain["rows"]),
                *(
                    share(total(name, v)["rows"], base if total(name, v)["runs"] else 0)
                    for v in ("means", "bare means")
                ),
                share(total(name, "float32")["rows"], plain["rows"] * (name in REAL)),
            ]
        )
    print_table(
        [
            "data",
            "`likely` right",
            "no range",
            "means and float32",
            "`proven` wrong",
            "recovered with no range",
            "from `means`",
            "`means`, no n or grid",
            "from float32",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
