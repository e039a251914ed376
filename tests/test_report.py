import html
import re
import shlex
import shutil

import pandas as pd
import pytest

import unmean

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


def test_the_report_warns_then_gives_the_verdict_then_the_evidence(report):
    page = report.read_text()
    order = [
        "holds personal data",
        "LEAK",
        "What to do",
        "The recovered rows",
        "step by step",
        "Where the leaked",
        "How the leak grows",
        "Leaks by client",
        "What stops it",
        "Assumptions",
    ]
    places = [page.index(part) for part in order]
    assert places == sorted(places)
    assert not re.search("<script|<img src=x|<b>", page) and "&lt;script&gt;" in page


def test_a_redacted_report_has_no_value_and_no_plot_of_the_data(audited, tmp_path):
    audited.redacted().save_report(tmp_path / "redacted.html")
    page = (tmp_path / "redacted.html").read_text()
    assert page.count("<img") == 2  # growth and defences, which are counts
    assert not re.search(
        r"100\d\.\d|&lt;b&gt;|&lt;img|Where the leaked|step by step",
        re.sub('src="[^"]*"', "", page),
    )
    assert f"Row {audited.views[0].recovered[0].row}" in page


def test_results_render_in_a_notebook(audited):
    assert "The recovered rows" in html.unescape(audited._repr_html_())


@pytest.mark.parametrize(
    "words",
    [
        "audit digits -k 3 --repeats 1 --view totals --range 0..16 --max-rounds 6 --clients 1",
        "attack run.jsonl --last 4",
        "defend wine -k 2..3 --repeats 1 --defence group:3 --defence round:1+min-size:3",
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
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
