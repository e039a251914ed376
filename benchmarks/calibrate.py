"""Fit the risk model that grades peeled candidates, and choose the cut-offs for `likely`.

    uv run python benchmarks/calibrate.py [--studies 9000] [--held-out 4000] [--keep-model]

Each pass attacks studies from `generated.py` with the model so far, labels every candidate by the
truth, and refits. Other studies then choose the cut-offs. All is seeded, and nothing is timed. No
data set of the benchmarks takes part. Writes attacks/peel/risk.json.
"""

import argparse
import json
import math
from functools import partial
from pathlib import Path

import generated
import numpy as np
from common import print_table
from joblib import Parallel, delayed
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.tree import DecisionTreeRegressor

from unmean.attacks.peel import risk, signals
from unmean.attacks.peel.passes import search_all
from unmean.tasks import Workers

DEPTH, TREES, ROWS_A_TREE = 5, 160, 30_000
LEARNING_RATE = 0.15
FINER = 2.5  # the second model is asked seldom, so it can take more and smaller steps
MOST_PER_STUDY = 50  # so that a few large studies do not outweigh the many small ones
MOST_TESTED = 10  # the same, for the cut-offs
# Chance brings too few of these.
FURTHER_HELD_OUT = {"no centroids": 0.375, "one round a run": 0.75, "local steps": 0.75}
ASKED_IN_TURN = (*FURTHER_HELD_OUT, *[None] * 6)  # likewise, for the fit
# Far under 1%, since the hardest kinds of table are wrong several times as often as the average.
# Without centroids there are few checks, and so low a share would leave no finding.
WRONG_SHARES = dict(zip(risk.STRATA, (0.002, 0.0025, 0.0075, 0.005, 0.0075), strict=True))
CONFIDENCE = 0.95
CUT_OFFS = np.geomspace(0.002, 0.2, 41).round(5)


def searched(study, stored, watch=None):
    system = study.system
    return search_all(system, system.sum_errors, [], math.inf, 1, judge_from(stored), watch)[0]


def examples(stored, seed):
    """Candidates at sight and in hindsight, each as its signals and whether it is false."""
    if (study := generated.study(seed, ASKED_IN_TURN[seed[-1] % len(ASKED_IN_TURN)])) is None:
        return [], []
    rng, seen, sighted = np.random.default_rng(seed), set(), []

    def watch(search, candidates, table):
        for index in rng.permutation(len(candidates))[:30]:
            value, size = candidates.values[index], candidates.sizes[index]
            if (key := value.astype(np.float32).tobytes()) in seen:
                continue
            seen.add(key)
            real = study.holds(value, candidates.errors[index])
            if size > 1 and not real:
                evidence, _ = search.residual.spell_out(
                    candidates.combinations[index], candidates.uses[index]
                )
                real = bool((evidence.weights @ study.member[evidence.rows] > -1e-6).all())
            sighted.append([*table[index], not real])

    judged = []
    for record in searched(study, stored, watch):
        real = study.holds(record.value, record.error)
        if not record.proven and (real or not record.repeat_risk):
            judged.append([*record.hindsight, not real])
    return [
        [rows[i] for i in rng.permutation(len(rows))[:MOST_PER_STUDY]] for rows in (sighted, judged)
    ]


def judge_from(stored):
    if stored:
        return risk.judge_from(stored)
    column = list(signals.AT_SIGHT).index

    def first_guess(table):
        odds = (table[:, column("expected_against")] + 0.05) * table[:, column("length")] / 3
        return odds / (1 + odds)

    return risk.Judge(first_guess, first_guess, {})


def fit(rows, directions, trees, rate):
    """Newton boosting of monotone trees, under the logistic loss."""
    rows, rng = np.array(rows, dtype=np.float32), np.random.default_rng(0)
    table, false = np.nan_to_num(rows[:, :-1], posinf=1e30, neginf=-1e30), rows[:, -1]
    stored = {"names": list(directions), "baseline": round(float(logit(false.mean())), 4)}
    stored |= {"signals": [], "thresholds": [], "leaves": []}
    log_odds = np.full(len(rows), stored["baseline"])
    for number in range(trees):
        chance = expit(log_odds)
        # Easy examples teach little, so they are drawn seldom, and weigh more when they are.
        odds = np.abs(false - chance) + 0.02
        odds = np.minimum(1, odds * ROWS_A_TREE / odds.sum())
        drawn = rng.random(len(rows)) < odds
        curvature = np.maximum(chance * (1 - chance), np.abs(false - chance) / 20)
        tree = DecisionTreeRegressor(
            max_depth=DEPTH,
            min_samples_leaf=40,
            max_features=0.5,
            monotonic_cst=list(directions.values()),
            random_state=number,
        ).fit(table[drawn], ((false - chance) / curvature)[drawn], (curvature / odds)[drawn])
        heap = as_heap(tree.tree_, rate)
        for key, entries in heap.items():
            stored[key].append(entries)
        log_odds += risk.Forest({"baseline": 0} | {key: [heap[key]] for key in heap}).log_odds(
            table
        )
    print(f"{len(rows):,} examples, {false.mean():.0%} of them false", flush=True)
    return stored


def as_heap(tree, rate):
    """A complete tree: a leaf above the last level is repeated below."""
    inner, heap = 2**DEPTH - 1, [0]
    for place in range(inner):
        children = [tree.children_left[heap[place]], tree.children_right[heap[place]]]
        heap += children if children[0] >= 0 else [heap[place]] * 2
    return {
        "signals": [max(0, int(tree.feature[node])) for node in heap[:inner]],
        "thresholds": [float(f"{tree.threshold[node]:.5g}") for node in heap[:inner]],
        "leaves": [round(rate * float(tree.value[node, 0, 0]), 3) for node in heap[inner:]],
    }


def outcomes(stored, task):
    """A held-out study's stratum, and for some of its unproven findings the risk and the truth."""
    seed, asked = task
    if (study := generated.study(seed, asked)) is None:
        return None, []
    found = searched(study, stored)
    judged = [(one.risk, not study.holds(one.value, one.error)) for one in found if not one.proven]
    order = np.random.default_rng(seed).permutation(len(judged))
    return risk.stratum(study.system), [judged[index] for index in order[:MOST_TESTED]]


def learn_then_test(studies, wrong_share):
    """The largest cut-off that passes, testing from the smallest up until one fails.

    Findings of one study go together, so the study is the unit: the hypothesis is that
    its wrong findings exceed that share of all on average, and the p-value is the normal one.
    """
    chosen = (0.0, 0, 0)
    for cut_off in CUT_OFFS:
        counts = np.array(
            [
                [sum(r <= cut_off for r, _ in one), sum(r <= cut_off and w for r, w in one)]
                for one in studies
            ]
        )
        excess = counts[:, 1] - wrong_share * counts[:, 0]
        # With no wrong finding the sample shows no spread, so allow for one more than was seen.
        deviation = np.sqrt(len(excess) * excess.var() + 1)
        if norm.cdf(excess.sum() / deviation) > (1 - CONFIDENCE) / len(risk.STRATA):
            break
        chosen = (float(cut_off), *counts.sum(axis=0).tolist())
    return chosen


def probe():
    """The mean signals of one fixed study, by which a test tells whether they have changed."""
    study, tables = generated.study([9, 11]), []
    found = searched(study, None, lambda *seen: tables.append(seen[2]))
    later = np.mean([record.hindsight for record in found], axis=0)
    return [*tables[0].mean(axis=0).tolist(), *later.tolist()]


def fitted(workers, studies):
    stored, sighted = None, []
    for number, (count, trees) in enumerate([(studies // 6, TREES // 3), (studies, TREES)]):
        seeds = [[7, number, index] for index in range(count)]
        results = list(workers.map("", partial(examples, stored), seeds))
        sighted += [row for rows, _ in results for row in rows]
        judged = [row for _, rows in results for row in rows]
        at_sight, in_hindsight = Parallel(2, prefer="threads")(
            delayed(fit)(rows, directions, int(trees * finer), LEARNING_RATE / finer)
            for rows, directions, finer in (
                (sighted, signals.AT_SIGHT, 1),
                (judged, signals.IN_HINDSIGHT, FINER),
            )
        )
        stored = {"at_sight": at_sight, "in_hindsight": in_hindsight, "cut_offs": {}}
    return stored


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=9000)
    parser.add_argument("--held-out", type=int, default=4000)
    parser.add_argument("--keep-model", action="store_true", help="choose only the cut-offs anew")
    arguments, workers = parser.parse_args(), Workers(-1)
    stored = risk.stored_model() if arguments.keep_model else fitted(workers, arguments.studies)
    tasks = [([8, index], None) for index in range(arguments.held_out)]
    tasks += [
        ([10 + place, index], rare)
        for place, (rare, share) in enumerate(FURTHER_HELD_OUT.items())
        for index in range(int(arguments.held_out * share))
    ]
    held_out = list(workers.map("", partial(outcomes, stored), tasks))
    rows = []
    for stratum in risk.STRATA:
        studies = [judged for own, judged in held_out if own == stratum]
        cut_off, findings, wrong = learn_then_test(studies, WRONG_SHARES[stratum])
        stored["cut_offs"][stratum] = cut_off
        rows.append(
            [
                stratum,
                len(studies),
                f"{cut_off:.2%}",
                f"{wrong} of {findings:,}",
            ]
        )
    print_table(["the observer knows", "held-out studies", "cut-off", "wrong"], rows)
    stored["probe"] = probe()
    Path(risk.__file__).with_suffix(".json").write_text(
        json.dumps(stored, separators=(",", ":")) + "\n"
    )


if __name__ == "__main__":
    main()
