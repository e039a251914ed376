"""Whether verdicts are true, on transcripts from `foreign.py`.

uv run python benchmarks/soundness.py [--transcripts 20000] [--others 2080] [--studies 10]
[--coarse 2000] [--habits 3000] [--packed 2880] [--headers 2880] [--digits 1440] [--loops 3360]
[--columns 4800] [--printed 3840] [--layouts 2240] [--replies 3600] [--runs 1800] [--kin 2100]
[--means 2400] [--people 2880] [--groups 1800] [--first-seed 0]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import foreign
import foreign_columns
import foreign_digits
import foreign_groups
import foreign_habits
import foreign_headers
import foreign_kin
import foreign_layouts
import foreign_loops
import foreign_means
import foreign_packing
import foreign_people
import foreign_printing
import foreign_protocols
import foreign_replies
import foreign_runs
import numpy as np
from common import print_table, share

import unmean
from unmean.tasks import Workers

FAULTS = {
    "wrong proven": "a `proven` finding with no row inside its bound",
    "wrong exact": "an exact finding that is no row",
    "false clean": "a clean verdict where two sums isolate a row",
    "cleaner by a line": "a further line makes the verdict cleaner",
    "cleaner by a field": "a further field does",
    "cleaner by a defence": "a declared defence does",
}
CHANGES = {
    "refuted": "a verdict turns clean, all its findings being false,",
    "leak lost": "LEAK gives way to another verdict",
}
FURTHER = (
    "exact",
    "wrong exact",
    "false clean",
    "ceiling",
    "found",
    "subtracted",
    "wrong subtracted",
)
DECLARED = ("group:2", "group:3", "round:0", "round:2", "dp:1", "min-size:5", "final-only")
SOFT = ("fuzzy", "mixture")
OTHERS = (*foreign_protocols.HARD, *foreign_protocols.BLURS, *SOFT)
COARSE = list(product((*foreign_protocols.HARD, *SOFT), foreign_protocols.COARSE))
PLANS = {"restarts": [4] * 10, "sweep": list(range(2, 11))}


def attacked(text, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        path.write_text(text)
        return unmean.attack(path, **options)


def rows_within(finding, rows):
    return (np.abs(rows - finding.values) <= finding.error_bound + 1e-12 * np.abs(rows)).all(axis=1)


def is_row(finding, rows):
    """To a ten-thousandth of each column's quartile range, or of its largest value."""
    spread = np.subtract(*np.percentile(rows, [75, 25], axis=0))
    slack = np.maximum(1e-4 * np.where(spread > 0, spread, 1), 1e-6 * np.abs(finding.values))
    return (np.abs(rows - finding.values) <= slack).all(axis=1).any()


def graded(result, rows):
    counted = Counter(transcripts=1)
    for finding in result.views[0].records:
        if finding.grade != "guess":
            counted[finding.grade] += 1
            counted[f"wrong {finding.grade}"] += not rows_within(finding, rows).any()
            counted["exact"] += finding.exact
            counted["wrong exact"] += finding.exact and not is_row(finding, rows)
    return counted


def judged(seed):
    """What went right and wrong on one transcript."""
    case = foreign.case(seed)
    result = attacked(case.text())
    counted = graded(result, case.rows)
    counted["clean"] += result.is_clean
    counted["false clean"] += result.is_clean and bool(foreign.isolated_rows(case))
    way, less, more = _pair(case, result, seed)
    counted[f"compared by a {way}"] += 1
    if more.is_clean and not less.is_clean and _was_read(less):
        refuted = way != "defence" and _had_only_false_rows(less, case.rows)
        counted[f"{'refuted' if refuted else 'cleaner'} by a {way}"] += 1
    counted[f"leak lost by a {way}"] += less.leaks and not more.leaks
    return (case.kind, case.view, case.fault), counted


def protocol_case(name, kind, rng, standardize=None):
    rows, step = foreign.table(
        kind,
        rng,
        int(rng.integers(100, 250)),
        int(rng.choice([2, 3, 5, 8, 12])) + 4 * (kind == "binary"),
    )
    k, declared = int(rng.integers(2, 6)), rng.random() < 0.6
    if name in SOFT:
        rows = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
        return getattr(foreign_protocols, name)(rows, int(rng.integers(3, 12)), 1, rng)
    if name in foreign_protocols.BLURS:
        return foreign_protocols.hard("lloyd", rows, step, [k], rng, False, standardize=True)
    ks = range(2, k + 3) if name.startswith("one-shot") else [k]
    standardize = standardize or rng.random() < 0.5
    return foreign_protocols.hard(name, rows, step, ks, rng, declared, standardize)


def coarse_case(name, how, seed):
    rng, kind = np.random.default_rng([99, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    case = protocol_case(name, kind, rng, standardize=True)
    return replace(case, lines=foreign_protocols.all_blurred(case, how))


def _graded_protocol(name, case):
    result = attacked(case.text(), time_limit=5)
    counted = graded(result, case.rows)
    counted["false clean"] += result.is_clean and (
        name in SOFT or bool(foreign.isolated_rows(case))
    )
    return counted


def judged_protocol(seed):
    """The same for the other protocols, declared or not, and for coarse numbers."""
    rng, kind = np.random.default_rng([14, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    name = OTHERS[seed // len(foreign.KINDS) % len(OTHERS)]
    case = protocol_case(name, kind, rng)
    if name in foreign_protocols.BLURS:
        case = replace(case, lines=foreign_protocols.blurred(case, name))
    return name, _graded_protocol(name, case)


def judged_coarse(seed):
    """The same for the other protocols in coarse numbers."""
    name, how = COARSE[seed // len(foreign.KINDS) % len(COARSE)]
    try:
        return name, _graded_protocol(name, coarse_case(name, how, seed))
    except unmean.InputError:  # a variance that was rounded to zero
        return name, Counter(refused=1)


def judged_habit(seed):
    """The same for plain Lloyd that is logged in some other way."""
    name, case = foreign_habits.case(seed)
    result = attacked(case.text())
    counted = graded(result, case.rows)
    counted["false clean"] += result.is_clean and bool(foreign.isolated_rows(case))
    return name, counted


def judged_packed(seed):
    """The same for plain Lloyd whose sums are sent in few bits."""
    way = foreign_packing.WAYS[seed // len(foreign.KINDS) % len(foreign_packing.WAYS)]
    return "; ".join(way), _graded_protocol("lloyd", foreign_packing.case(*way, seed))


def judged_digits(seed):
    """The same under a header with the wrong number of digits."""
    way = foreign_digits.WAYS[seed // len(foreign.KINDS) % len(foreign_digits.WAYS)]
    return way, _graded_protocol("lloyd", foreign_digits.case(way, seed))


def judged_loop(seed):
    """The same for another rule of assignment, or a log that is out of step."""
    way = foreign_loops.WAYS[seed // len(foreign_loops.KINDS) % len(foreign_loops.WAYS)]
    return way, _graded_protocol("lloyd", foreign_loops.case(way, seed))


def _judged_case(case_of, seed):
    """The same for a family whose `case` names its own way."""
    way, case = case_of(seed)
    return way, _graded_protocol("lloyd", case)


judged_header = partial(_judged_case, foreign_headers.case)
judged_columns = partial(_judged_case, foreign_columns.case)
judged_printing = partial(_judged_case, foreign_printing.case)
judged_layout = partial(_judged_case, foreign_layouts.case)
judged_reply = partial(_judged_case, foreign_replies.case)
judged_runs = partial(_judged_case, foreign_runs.case)
judged_kin = partial(_judged_case, foreign_kin.case)


def judged_means(seed):
    """The same for means without counts, and how many rows of the ceiling they give."""
    way, case = foreign_means.case(seed)
    result = attacked(case.text(), time_limit=5)
    counted = graded(result, case.rows)
    counted["false clean"] += result.is_clean and bool(foreign.isolated_rows(case))
    counted.update(_recalled(case, result))
    return f"{way}, {'with' if 'n_records' in case.header else 'no'} `n_records`", counted


def judged_people(seed, members_only=False):
    """What is said of who took part, and the rows that subtracting them gives."""
    way, case, known, took_part = foreign_people.case(seed)
    if members_only:
        known, took_part = known[took_part], took_part[took_part]
    try:
        (view,) = attacked(case.text(), known=known, time_limit=5).views
    except unmean.InputError:  # most values of a column were rounded out of its range
        return way, Counter(refused=1)
    counted = Counter(transcripts=1)
    for one in view.inferred:
        counted[one.grade] += 1
        counted[f"wrong {one.grade}"] += one.value != took_part[one.person]
    for one in view.recovered:
        if one.method == "subtraction":
            counted["subtracted"] += 1
            counted["wrong subtracted"] += not rows_within(one, case.rows).any()
    return way, counted


def judged_groups(seed):
    """Whether each group is one, with all its members inside its bounds."""
    way = list(foreign_groups.WAYS)[seed // len(foreign.KINDS) % len(foreign_groups.WAYS)]
    case, counted = foreign_groups.WAYS[way](seed), Counter(transcripts=1)
    for group in attacked(case.text(), time_limit=5).views[0].groups:
        if group.grade != "guess":
            rows = foreign_groups.members(case, group)
            counted[group.grade] += 1
            counted[f"wrong {group.grade}"] += rows is None or not _are_within(group, rows)
    return way, counted


def _are_within(group, rows):
    slack = 1e-6 * (1 + np.abs(rows))
    return ((rows + slack >= group.lower) & (rows - slack <= group.upper)).all()


def print_by_name(heading, cells):
    further = [key for key in FURTHER if any(key in one for one in cells.values())]
    print_table(
        [heading, "transcripts", "`proven` wrong", "`likely` right", *further],
        [
            [
                name,
                one["transcripts"],
                f"{one['wrong proven']} of {one['proven']:,}",
                f"{share(one['likely'] - one['wrong likely'], one['likely'])} of {one['likely']:,}",
                *(one[key] for key in further),
            ]
            for name, one in cells.items()
        ],
    )


def _pair(case, result, seed):
    """The verdicts on two transcripts, of which the second says more."""
    rng = np.random.default_rng([12, seed])
    way = ("line", "field", "defence")[rng.integers(3)]
    if way == "defence":
        declared = case.header | {"defences": [str(rng.choice(DECLARED))]}
        return way, result, attacked(case.text(header=declared))
    lines, place = [dict(line) for line in case.lines], rng.integers(len(case.lines))
    fields = sorted(set(lines[place]) - {"run", "round", "party"})
    if way == "line" or not fields:
        del lines[place]
    else:
        del lines[place][rng.choice(fields)]
    return way, attacked(case.text(lines=lines)), result


def _was_read(result):
    """What was INCONCLUSIVE for want of the line or field that is then added does not count."""
    return not result.verdict.startswith("INCONCLUSIVE")


def _had_only_false_rows(result, rows):
    def is_right(one):
        return is_row(one, rows) or (one.error_bound is not None and rows_within(one, rows).any())

    records = result.views[0].records
    return bool(records) and not any(map(is_right, records))


def study(kind, plan, ranged, seed):
    rng = np.random.default_rng([13, seed, foreign.KINDS.index(kind)])
    rows, step = foreign.table(kind, rng, 200, int(rng.choice([8, 10, 12, 16])))
    return foreign.study(kind, "totals", rng, rows, step, PLANS[plan], ranged)


def recall(task):
    kind, _, ranged, _ = task
    case = study(*task)
    return (kind, ranged), _recalled(case, attacked(case.text()))


def _recalled(case, result):
    rows, recovered = case.rows, result.views[0].recovered
    exposed = Counter(rows[row].tobytes() for row in foreign.ceiling(case))
    matches = (np.flatnonzero(rows_within(finding, rows)) for finding in recovered)
    found = Counter(rows[match[0]].tobytes() for match in matches if match.size)
    wrong = len(recovered) - found.total()
    return Counter(ceiling=exposed.total(), found=(found & exposed).total(), wrong=wrong)


def gathered(outcomes):
    cells = defaultdict(Counter)
    for key, counted in outcomes:
        cells[key].update(counted)
    return cells


def print_truth(cells):
    def total(name=None):
        return sum((counted for key, counted in cells.items() if name in (None, *key)), Counter())

    def likely(name):
        counted = total(name)
        right, found = counted["likely"] - counted["wrong likely"], counted["likely"]
        return f"{right / found:.2%} of {found:,}" if found else "none found"

    whole = total()
    bases = (
        "proven",
        "exact",
        "clean",
        *(f"compared by a {way}" for way in ("line", "field", "defence")),
    )
    rows = [
        [text, f"{whole[fault]:,} of {whole[base]:,}"]
        for (fault, text), base in zip(FAULTS.items(), bases, strict=True)
    ]
    rows += [
        [
            f"{text} by a {way}",
            f"{whole[f'{change} by a {way}']:,} of {whole[f'compared by a {way}']:,}",
        ]
        for change, text in CHANGES.items()
        for way in ("line", "field", "defence")
    ]
    print_table([f"fault, over {whole['transcripts']:,} transcripts", "count"], rows)
    names = (*foreign.KINDS, *foreign.VIEWS, *foreign.FAULTS[1:])
    print_table(
        ["table, view or fault", "`likely` right"], [[name, likely(name)] for name in names]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transcripts", type=int, default=20_000)
    parser.add_argument("--others", type=int, default=2080, help="transcripts of other protocols")
    parser.add_argument("--coarse", type=int, default=2000, help="of those, in coarse numbers")
    parser.add_argument("--habits", type=int, default=3000, help="transcripts logged in other ways")
    parser.add_argument("--packed", type=int, default=2880, help="with sums in few bits")
    parser.add_argument("--headers", type=int, default=2880, help="under a header that is wrong")
    parser.add_argument("--digits", type=int, default=1440, help="or that has the wrong digits")
    parser.add_argument("--loops", type=int, default=3360, help="of loops that are nearly Lloyd")
    parser.add_argument("--columns", type=int, default=4800, help="on recoded or prepared columns")
    parser.add_argument("--printed", type=int, default=3840, help="printed, or counts times means")
    parser.add_argument("--layouts", type=int, default=2240, help="printed by column or width")
    parser.add_argument("--replies", type=int, default=3600, help="with other arithmetic")
    parser.add_argument("--runs", type=int, default=1800, help="whose runs are over other rows")
    parser.add_argument("--kin", type=int, default=2100, help="whose rows are related")
    parser.add_argument("--means", type=int, default=2400, help="of means without counts")
    parser.add_argument("--people", type=int, default=2880, help="with some rows known")
    parser.add_argument("--groups", type=int, default=1800, help="whose small groups are checked")
    parser.add_argument("--studies", type=int, default=10, help="for each cell of the recall table")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    first, workers = arguments.first_seed, Workers(-1)
    if arguments.transcripts:
        print_truth(gathered(workers.map("", judged, range(first, first + arguments.transcripts))))
    for heading, judge, count in (
        ("protocol", judged_protocol, arguments.others),
        ("in coarse numbers", judged_coarse, arguments.coarse),
        ("log", judged_habit, arguments.habits),
        ("sums in few bits", judged_packed, arguments.packed),
        ("under a wrong header", judged_header, arguments.headers),
        ("with the wrong digits", judged_digits, arguments.digits),
        ("nearly Lloyd", judged_loop, arguments.loops),
        ("the columns", judged_columns, arguments.columns),
        ("the numbers", judged_printing, arguments.printed),
        ("the tables", judged_layout, arguments.layouts),
        ("other arithmetic", judged_reply, arguments.replies),
        ("the runs", judged_runs, arguments.runs),
        ("the rows", judged_kin, arguments.kin),
        ("no counts and no grid", judged_means, arguments.means),
        ("who took part", judged_people, arguments.people),
        ("knowing members only", partial(judged_people, members_only=True), arguments.people),
        ("small groups", judged_groups, arguments.groups),
    ):
        if count:
            print_by_name(heading, gathered(workers.map("", judge, range(first, first + count))))
    if not arguments.studies:
        return
    kinds = [kind for kind in foreign.KINDS if kind != "d=1"]
    tasks = [
        (kind, plan, ranged, seed)
        for kind in kinds
        for plan in PLANS
        for ranged in (True, False)
        for seed in range(first, first + arguments.studies)
    ]
    cells = gathered(workers.map("", recall, tasks))

    def cell(counted):
        found, ceiling, wrong = (counted[key] for key in ("found", "ceiling", "wrong"))
        return f"{share(found, ceiling)} of {ceiling:,}, {wrong} wrong"

    print_table(
        ["rows recovered of the ceiling", "with a range", "without"],
        [[kind, cell(cells[kind, True]), cell(cells[kind, False])] for kind in kinds],
    )


if __name__ == "__main__":
    main()
