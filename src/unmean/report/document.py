"""The report: one self-contained page, the verdict first."""

import html
import shlex
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from unmean.arrays import Floats
from unmean.federation.views import OBSERVERS
from unmean.findings import Finding
from unmean.report import plots
from unmean.report.comparison import Comparison, comparison_rows
from unmean.report.html import render
from unmean.report.results import Result, ViewResult
from unmean.report.terminal import finding_title, notes, observer_rows
from unmean.report.text import number, printable
from unmean.report.verdict import verdict, worst_view

_ROWS_SHOWN, _FEATURES_SHOWN, _ROWS_LISTED = 6, 12, 300
_DEFAULTS = {"restarts": 1, "init": "uniform", "max_rounds": 300, "method": "auto"}


def result_page(result: Result, elaborate: bool = True) -> str:
    view, backdrop = worst_view(result), result.backdrop
    head, *sentences = verdict(result)
    further = backdrop.elaborate() if elaborate and backdrop.elaborate else None
    comparison = further.comparison if further else None
    if comparison and result.is_redacted:
        comparison = comparison.redacted()
    recovered = view.recovered
    shown = () if result.is_redacted else recovered[:_ROWS_SHOWN]
    parties = Counter(finding.party for finding in recovered if finding.party is not None)
    return render(
        "result.html",
        title="unmean: privacy audit of federated k-means",
        result=result,
        view=view,
        observer=OBSERVERS[view.view],
        head=head,
        sentences=sentences,
        observers=observer_rows(result),
        records=[]
        if backdrop.image_shape
        else [(finding_title(f), f.evidence, _beside(f, result)) for f in shown],
        pictures=_record_pictures(shown, result),
        listing=_listing(view),
        map=_map(view, result),
        walk=_walk(view, result),
        growth=further and plots.growth(further),
        parties=[["client", "rows recovered"], *parties.most_common(50)] if parties else None,
        notes=notes(result),
        command=command_line(result.settings),
        **_comparison_parts(comparison),
    )


def comparison_page(comparison: Comparison) -> str:
    return render(
        "comparison.html",
        title="unmean: defences for federated k-means",
        command=command_line(comparison.settings),
        **_comparison_parts(comparison),
    )


def in_frame(page: str) -> str:
    """For a notebook, whose own styles the page's must not touch."""
    style = "width:100%;height:44rem;border:0"
    return f'<iframe sandbox="" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def command_line(settings: Mapping[str, Any]) -> str:
    words = ["unmean", settings.get("command", "audit"), settings.get("data", "DATA")]
    for key, value in settings.items():
        if (
            key in ("command", "data")
            or value == _DEFAULTS.get(key)
            or (value is False and key != "header")
        ):
            continue
        flag = "--" + key.replace("_", "-")
        if key == "k":
            words += ["-k", f"{value[0]}..{value[-1]}" if len(value) > 1 else value[0]]
        elif isinstance(value, bool):
            words.append(flag if value else "--no-header")
        elif key == "range" and not isinstance(value, str):
            words.append(
                f"{flag}=" + ",".join(f"{low}..{high}" for low, high in np.broadcast(*value))
            )
        elif key == "step" and isinstance(value, list):
            words += [flag, ",".join(map(str, value))]
        else:
            words += [
                word
                for entry in (value if isinstance(value, list) else [value])
                for word in (flag, entry)
            ]
    return shlex.join(map(printable, words))


def _comparison_parts(comparison: Comparison | None) -> dict[str, Any]:
    return {
        "comparison": comparison,
        "defence_rows": comparison and comparison_rows(comparison),
        "trade_off": comparison and plots.trade_off(comparison),
    }


def _value_rows(rows: list[tuple[str, Floats]], result: Result) -> list[list[str]]:
    more = [f"and {len(result.features) - _FEATURES_SHOWN:,} more"] * (
        len(result.features) > _FEATURES_SHOWN
    )
    return [
        ["", *result.features[:_FEATURES_SHOWN], *more],
        *(
            [label, *map(number, values[:_FEATURES_SHOWN]), *[""] * len(more)]
            for label, values in rows
        ),
    ]


def _beside(finding: Finding, result: Result) -> list[list[str]]:
    original = [] if finding.original is None else [("original", finding.original)]
    return _value_rows([("recovered", finding.values), *original], result)


def _record_pictures(shown: tuple[Finding, ...], result: Result) -> bytes | None:
    if not shown or not result.backdrop.image_shape:
        return None
    originals = [(f"row {f.row}", f.original) for f in shown if f.original is not None]
    return plots.pictures(
        [originals, [("recovered", f.values) for f in shown]], result.backdrop.image_shape
    )


def _listing(view: ViewResult) -> list[list[str]]:
    rates = view.repeats.row_rates if view.repeats and view.repeats.leaking.trials > 1 else {}
    rows = [["row", "grade", "how", *["chance of leaking"] * bool(rates)]]
    for finding in view.recovered[:_ROWS_LISTED]:
        chance = [str(rates[finding.row])] if finding.row is not None and rates else []
        rows.append(
            [
                finding_title(finding)
                .replace(f", {finding.grade})", ")")
                .removesuffix(f" ({finding.grade})"),
                finding.grade,
                finding.evidence,
                *chance,
            ]
        )
    return rows


def _map(view: ViewResult, result: Result) -> bytes | None:
    points, paths = result.backdrop.points, view.exhibit.paths if view.exhibit else None
    if result.is_redacted or (points is None and paths is None):
        return None
    leaked = np.reshape([finding.values for finding in view.recovered], (-1, len(result.features)))
    return plots.data_map(points, paths, leaked, result.features)


def _walk(view: ViewResult, result: Result) -> dict[str, Any] | None:
    if not view.exhibit or not view.exhibit.explained:
        return None
    finding, shape = view.exhibit.explained, result.backdrop.image_shape
    rows = [(str(term), abs(term.weight) * row) for term, row in view.exhibit.addends]
    total = np.sum([term.weight * row for term, row in view.exhibit.addends], axis=0)
    rescaled = not np.allclose(total, finding.values, rtol=1e-3, atol=1e-3 * np.abs(total).max())
    rows += (
        [("=", total), ("in your units", finding.values)]
        if rescaled
        else [("= the row", finding.values)]
    )
    picture = (
        plots.pictures([[(label.replace(" of ", "\nof "), row) for label, row in rows]], shape)
        if shape
        else None
    )
    return {"title": finding_title(finding), "rows": _value_rows(rows, result), "picture": picture}
