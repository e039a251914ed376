import hashlib
import html
import re
import shlex
import shutil
from dataclasses import replace
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import unmean
from unmean.report.summary import of_comparison, of_result
from unmean.report.tables import survey_rows
from unmean.results.comparison import Reached
from unmean.results.exhibits import Elaboration

HOSTILE = ["<script>alert(1)</script>", "$\\frac{$", "w" * 120, "=cmd()"]


@pytest.fixture(scope="module")
def audited(iris):
    frame = pd.DataFrame(iris + 1000, columns=HOSTILE)
    frame["site"], frame["id"] = ["<img src=x>", "b"] * 75, [f"<b>{i}</b>" for i in range(150)]
    return unmean.audit(frame, 3, repeats=2, client_column="site")


@pytest.fixture(scope="module")
def report(audited, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    audited.save_report(path)
    return path


@pytest.mark.slow
def test_the_report_warns_then_gives_the_verdict_then_the_evidence(report):
    page = report.read_text()
    order = [
        "holds personal data",
        "gives people away",
        "Who could learn",
        "Recommendation",
        "does not stop",
        "What it costs",
        "Appendix",
        "LEAK",
        "What to do",
        "The recovered rows",
        "One leak, step by step",
        "Where the leaked",
        "How the leak grows",
        "Leaks by client",
        "What stops it",
        "Assumptions",
    ]
    places = [page.index(part) for part in order]
    assert places == sorted(places)
    assert not re.search("<script|<img src=x|<b>", page) and "&lt;script&gt;" in page


def front_of(page):
    return html.unescape(
        re.sub("<[^>]*>", " ", page[page.index("<section") : page.index("</section")])
    )


@pytest.mark.slow
def test_the_first_pages_use_no_term_of_the_trade_and_only_whole_people(report):
    front = front_of(report.read_text())
    terms = (
        r"centroid|ceiling|TAR\b|k-means|lloyd|transcript|observer|proven|likely|epsilon|seed|ARI\b"
    )
    assert not re.search(rf"\b({terms})", front, re.IGNORECASE)
    grid = front[front.index("Who could learn") : front.index("Recommendation")]
    assert "none seen" in grid and not re.search(r"\d\.\d", grid)
    assert date.today().isoformat() in front and version("unmean") in front


@pytest.mark.slow
def test_a_report_names_its_file_and_shows_categories_and_yes_or_no(iris, tmp_path):
    frame = pd.DataFrame(iris / 3).add_prefix("f")
    frame.assign(ward=["east", "west"] * 75, smokes=[0, 0, 1] * 50).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = unmean.audit(
        tmp_path / "t.csv", 6, one_hot="ward", repeats=1, view="clients", restarts=2
    )
    page, row = result._page(elaborate=False), result.views[0].recovered[0].row
    shown = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page)[:6])
    assert (shown["ward"], shown["smokes"]) == (
        ["east", "west"][row % 2],
        ["no", "no", "yes"][row % 3],
    )
    assert shown["f0"] == f"{iris[row, 0] / 3:.6g}"
    comparison = unmean.defend(
        tmp_path / "t.csv", 2, defence="min-size:2", repeats=1, view="totals"
    )
    digest = hashlib.sha256((tmp_path / "t.csv").read_bytes()).hexdigest()
    assert re.search(f"t.csv, 150 people.*{digest}", front_of(comparison._page()), re.DOTALL)


def test_the_first_page_says_when_records_are_sent_raw_and_what_its_table_counts(iris):
    raw = unmean.audit(iris, 3, init="random", repeats=1, view="clients")
    assert "Some records are sent as they are" in front_of(raw._page(elaborate=False))
    view = raw.views[0]
    unread = replace(view, exposed_rows=tuple(range(150)))
    front = front_of(replace(raw, views=(unread,))._page(elaborate=False))
    assert "The messages hold enough for 150" in front


def test_the_headline_agrees_with_a_grid_in_which_others_get_records(iris):
    result = unmean.audit(iris, 3, repeats=1, view="final")
    further = Elaboration([], [], None, None, (Reached("clients", "the server", 5, 0),))
    assert not result.leaks
    assert "the server could work out the records of 5" in of_result(result, further).finding[0]


@pytest.fixture(scope="module")
def compared(iris):
    return unmean.defend(iris[::2], 3, defence=["group:3", "dp:1"], clients=2, repeats=1)


def test_the_first_page_says_why_a_defence_that_stopped_everyone_is_not_the_one_advised(compared):
    base, _, grouped, noisy = compared.defences
    stopped = tuple(one._replace(rows=0, people=0, is_whole=True) for one in noisy.against)
    defences = base, grouped, replace(noisy, against=stopped)
    advice = of_comparison(replace(compared, defences=defences)).advice
    assert "“Bundles of 3”" in advice and "past “Noise at level 1”, but it keeps its" in advice
    assert "get past" not in of_comparison(replace(compared, defences=defences[:2])).advice


def test_the_appendix_tells_rows_from_people_with_a_secret_learnt(compared):
    counts = (2, 4), (0, 3), (5, 5), (0, 0)
    against = tuple(Reached(str(place), "", *one) for place, one in enumerate(counts))
    shown = replace(compared, defences=(replace(compared.defences[0], against=against),))
    assert survey_rows(shown)[1] == ["none", "2; 4*", "3*", "5", "0"]


def test_a_server_that_sees_a_study_twice_gets_no_less_than_from_one(iris):
    rows = np.column_stack([iris, np.isin(np.arange(150), [3, 60, 120])])[::3]
    compared = unmean.defend(rows, 4, defence="final-only", standardize=True, repeats=1, seed=2)
    found = {one.name: one for one in compared.defences[-1].against}
    assert found["releases"].people >= found["clients"].people == 3


@pytest.mark.long
def test_a_report_named_as_a_pdf_is_said_to_be_a_web_page(run):
    run("simulate", "iris", "-k", 2, "-o", "run.jsonl")
    assert "is a web page" in run("attack", "run.jsonl", "--report", "board.pdf").stderr


def test_the_cost_is_nil_where_the_clusters_are_far_apart():
    centres = np.repeat([[0, 0], [50, 0], [0, 90]], [30, 45, 60], axis=0)
    rows = centres + np.random.default_rng(0).normal(size=centres.shape)
    effect = unmean.defend(
        rows, 3, defence="group:3", init="k-means++", clients=1, repeats=1
    ).effect
    assert (effect.moved, effect.moved_by_seed, set(effect.chosen)) == (0, 0, {3})
    assert [sorted(sizes) for sizes in effect.profiles.sizes.tolist()] == [[30, 45, 60]] * 3


@pytest.mark.slow
def test_a_redacted_report_has_no_value_and_no_plot_of_the_data(audited, tmp_path):
    audited.redacted().save_report(tmp_path / "redacted.html")
    page = (tmp_path / "redacted.html").read_text()
    assert page.count("<img") == 2  # growth and defences, which are counts
    assert not re.search(
        r"100\d\.\d|&lt;b&gt;|&lt;img|Where the leaked|One leak, step",
        re.sub('src="[^"]*"', "", page),
    )
    assert f"Row {audited.views[0].recovered[0].row}" in page


def test_results_render_in_a_notebook(audited):
    assert "The recovered rows" in html.unescape(audited._repr_html_())


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        "audit iris -k 2 --repeats 1 --view totals --range 0..8 --max-rounds 3 --clients 1",
        "attack run.jsonl --last 4",
        "defend iris -k 2..3 --repeats 1 --max-rounds 3 --defence round:1+min-size:3",
    ],
)
def test_the_command_in_a_report_reproduces_it(run, tmp_path, iris, words):
    unmean.simulate(iris, 3).save(tmp_path / "run.jsonl")
    first = run(*words.split(), "--report", "r.html")
    command = html.unescape(
        re.findall("<pre>(unmean .*)</pre>", (tmp_path / "r.html").read_text())[-1]
    )
    assert run(*shlex.split(command)[1:]).stdout == first.stdout != ""


@pytest.mark.browser
def test_chromium_shows_it_on_a_phone_without_errors_requests_or_sideways_scroll(report):
    from playwright.sync_api import sync_playwright
    from pypdf import PdfReader

    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 3
        page.pdf(path=report.with_suffix(".pdf"), format="Letter")
    pages = [one.extract_text() for one in PdfReader(report.with_suffix(".pdf")).pages]
    appendix = [text.startswith("Appendix") for text in pages].index(True)
    assert appendix <= 2 and "What it costs" in "".join(pages[:appendix])
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
