"""The tables and lists that the terminal and the report share. A first row holds headings."""

import numpy as np

from unmean.arrays import Floats
from unmean.findings import Finding, Inference
from unmean.precision import SAME
from unmean.results.audit import ResultValues, ViewResult
from unmean.results.comparison import ComparisonValues, DefenceResult, Reached
from unmean.text import amount, number


def notes(result: ResultValues) -> list[str]:
    lines = list(result.notices)
    for note in dict.fromkeys(note for view in result.views for note in view.notes):
        views = [view.view for view in result.views if note in view.notes]
        lines.append(
            note if len(views) == len(result.views) else f"View {', '.join(views)}: {note}"
        )
    wrong = sum(view.repeats.wrong if view.repeats else view.wrong for view in result.views)
    if wrong:
        lines.append(f"{wrong:,} finding(s) matched no row of the data, and are not counted.")
    if false := sum(view.secrets.wrong for view in result.views if view.secrets):
        lines.append(f"{amount(false)} inference(s) a run were false, and are not counted.")
    return lines


def secret_rows(result: ResultValues) -> list[list[str]] | None:
    columns = {
        "people": "known people",
        "told": "a secret learnt",
        "took_part": "took part",
        "absent": "did not",
        "pinned": "all proven",
        "ceiling": "ceiling",
        "right": "guessed right",
        "control": "by commonest",
    }
    views = [(view.view, view.secrets._asdict()) for view in result.views if view.secrets]
    if not views:
        return None
    if not any(one["took_part"] or one["absent"] for _, one in views):
        del columns["took_part"], columns["absent"]
    shown = [key for key in columns if any(one[key] is not None for _, one in views)]
    return [
        ["view", *(columns[key] for key in shown)],
        *(
            [name, *("-" if one[key] is None else amount(one[key]) for key in shown)]
            for name, one in views
        ),
    ]


def inference_rows(view: ViewResult, most: int) -> list[list[str]]:
    """The least guessable first."""
    told = sorted(view.inferred, key=lambda one: (_surprise(one), one.grade != "proven"))
    return [
        ["person", "what follows", "grade", "how"],
        *([str(one.person), _statement(one), one.grade, one.evidence] for one in told[:most]),
    ]


def _surprise(inference: Inference) -> tuple[bool, float]:
    if inference.feature is None:
        return not inference.value, 0
    return inference.value is None, (inference.chance or 0) - (inference.value == 1)


def _statement(inference: Inference) -> str:
    if inference.feature is None:
        return "took part" if inference.value else "did not take part"
    if inference.value is not None:
        is_category = "=" in inference.feature and inference.value == 1
        return (
            inference.feature if is_category else f"{inference.feature} = {number(inference.value)}"
        )
    ends = {"at least": inference.lower, "at most": inference.upper}
    bounds = (f"{word} {end:.6g}" for word, end in ends.items() if end is not None)
    return f"{inference.feature} is {' and '.join(bounds)}"


def survey_rows(comparison: ComparisonValues) -> list[list[str]]:
    names = list(dict.fromkeys(one.name for row in comparison.defences for one in row.against))
    rows = [["defence", *names]]
    for defence in comparison.defences:
        counts = {one.name: _reach(one) for one in defence.against}
        rows.append([defence.defence, *(counts.get(name, "-") for name in names)])
    return rows


def _reach(one: Reached) -> str:
    counts = [amount(one.rows)] if one.rows or not one.people else []
    counts += [f"{amount(one.people)}*"] if one.people_to_name else []
    return "; ".join(counts) + ("" if one.is_whole else "+")


def observer_rows(result: ResultValues) -> list[list[str]]:
    first = result.views[0]
    whole = f" of {result.n_records:,}" if result.n_records else ""
    rows = [["view", "observer", "recovered"]]
    if first.repeats and first.repeats.leaking.trials > 1:
        rows[0] += ["ceiling", "TAR", "repeats leaking"]
    elif first.scored:
        rows[0] += ["ceiling", "TAR", "proven", "likely", "guesses"]
    else:
        rows[0] += ["proven", "likely", "guesses"]
    rows += [
        [view.view, view.observer.short or view.observer.who, *_figures(view, whole)]
        for view in result.views
    ]
    if any(view.approximate or view.mean_counts[1] for view in result.views):
        counts = (
            view.mean_counts[1] if view.repeats else len(view.approximate) for view in result.views
        )
        for row, cell in zip(rows, ["approximate", *map(amount, counts)], strict=True):
            row.insert(3, cell)
    return rows


def _figures(view: ViewResult, whole: str) -> list[str]:
    least = "" if view.ceiling_is_whole else "at least "
    if (repeats := view.repeats) and repeats.leaking.trials > 1:
        tar = f"{repeats.mean_tar:.1f} of {repeats.mean_tar_offered:.1f}"
        return [
            f"{repeats.mean_recovered:.1f}{whole}",
            f"{least}{repeats.mean_ceiling:.1f}",
            tar,
            str(repeats.leaking),
        ]
    grades = [finding.grade for finding in (*view.recovered, *view.approximate)]
    ceiling = "unknown" if view.ceiling is None else least + amount(view.ceiling)
    scored = [ceiling, f"{view.tar} of {view.tar_offered}"] if view.scored else []
    counts = (grades.count("proven"), grades.count("likely"), len(view.guesses))
    return [amount(len(view.recovered)) + whole, *scored, *map(amount, counts)]


def finding_title(finding: Finding, with_grade: bool = True) -> str:
    details = [
        None if finding.line is None else f"line {finding.line}",
        None if finding.id is None else f"id {finding.id}",
        None if finding.person in (None, finding.row) else f"known person {finding.person}",
        finding.party,
        finding.grade if with_grade else None,
        None if finding.exact else "approximate",
    ]
    name = "A record" if finding.row is None else f"Row {finding.row}"
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def to_its_digits(values: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """Approximate values without the digits that their bounds make void; the bounds still hold."""
    unit = 10.0 ** np.floor(np.log10(np.maximum(bounds, SAME)) - 1)
    shown = np.round(values / unit) * unit
    widened = np.ceil((bounds + np.abs(shown - values)) / unit) * unit
    return np.where(bounds < SAME, values, shown), np.where(bounds < SAME, 0, widened)


def comparison_rows(comparison: ComparisonValues) -> list[list[str]]:
    headings = ["defence", "recovered", "ceiling", "near copies / control", "shared values"]
    return [[*headings, "cost", "ARI", "guarantee"], *map(_defence_row, comparison.defences)]


def _defence_row(one: DefenceResult) -> list[str]:
    near = "-"
    if copies := one.near_copies:
        near = f"{copies.members / copies.rows:.1%} / {copies.control / copies.rows:.1%}"
    return [
        one.defence,
        f"{one.recovered:.1f}" + (f" +{one.approximate:.1f} approx." if one.approximate else ""),
        f"{one.ceiling:.1f}",
        f"{near} !" if one.copies_leak else near,
        "-" if one.shared_values is None else f"{one.shared_values:.1f}",
        f"{one.cost_rise:+.1%}",
        f"{one.agreement:.2f}",
        (one.guarantee or "none") + (", timed out" if one.timed_out else ""),
    ]
