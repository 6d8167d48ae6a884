"""What the headline, the badges and the trends say."""

import re

import pytest
from made_up_runs import publish, result, run

from torch_conformance.cli.terminal import Terminal
from torch_conformance.execution.model_facts import facts_of
from torch_conformance.reporting.dashboard.grid import page_of
from torch_conformance.sources.source import name_source

A, B = "a/export/tosa", "b/export/tosa"
CAVEAT = {"matches": True, "caveats": ["A layer is dead."]}


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def test_a_model_that_starts_to_raise_lowers_the_trend_and_the_badge(site):
    publish([run(result(A), result(B))], site)
    view = publish([run(result(A), result(B, "invalid"), night=1)], site)
    assert [point.share for point in view.charts[0].points] == [1, 0.5]
    assert "1/2 pass, 1 invalid" in (site / "badges/tosa.svg").read_text()


@pytest.mark.parametrize("between", [{"silent": [A]}, {}], ids=["missing", "not planned"])
@pytest.mark.parametrize(
    ("first", "last", "kind"),
    [("fail", "pass", "fixed"), ("pass", "fail", "broke"), ("pass", "pass", None)],
)
def test_a_cell_is_compared_with_the_last_night_that_tested_it(site, between, first, last, kind):
    publish([run(result(A, first), result(B))], site)
    for night in (1, 2):
        publish([run(result(B), night=night, **between)], site)
    (change,) = publish([run(result(A, last), result(B), night=3)], site).diff.changes
    assert change.kind == (kind or ("regained" if between else "added"))
    assert not kind or "on 1 Mar 2026" in (site / page_of(A)).read_text()


def test_a_backend_has_a_badge_in_each_suite(site):
    publish([run(result(A)), run(result(A, "fail"), matrix="ops/matrix.yaml", host="ops")], site)
    for name, text in {"tosa": "1/1", "matrix/tosa": "1/1", "ops_matrix/tosa": "0/1"}.items():
        assert f"{text} pass" in (site / f"badges/{name}.svg").read_text()


def test_the_headlines_counts_add_up(site):
    statuses = ["pass", "converted", "fail", "crash", "invalid", "unavailable"]
    cells = [result(f"{status}/export/tosa", status) for status in statuses]
    publish([run(*cells, result(A, comparison=CAVEAT), silent=[B])], site)
    line = re.search(r"8 cells: (.*?) ·", (site / "index.html").read_text())[1]
    assert sum(map(int, re.findall(r"\d+", line))) == 8


def test_a_star_shows_wherever_the_pass_does(site):
    other = "a/export/linalg"
    publish([run(result(A, "fail"), result(other))], site)
    publish([run(result(A, comparison=CAVEAT), result(other), night=1)], site)
    own = (site / page_of(A)).read_text()
    assert own.count("</span> pass*") == 3 and "✓*</li>" in own
    for file in (page_of(other), "index.html", "summary.md", "badges/tosa.svg"):
        assert "pass*" in (site / file).read_text(), file
    assert "100%*" in (site / "trends.html").read_text()


def test_the_terminal_stars_a_pass_and_says_why(capsys):
    starred = run(result(A, comparison=CAVEAT))
    terminal = Terminal()
    terminal.cell_ended(starred.results[0])
    terminal.summary(starred, [], [])
    printed = capsys.readouterr().out
    assert printed.count("pass*") == 3 and f"* {A}: A layer is dead." in printed


def test_failures_of_one_op_with_other_errors_are_other_causes(site):
    cells = [
        result(f"m{at}/export/tosa", "fail", blockers=[{"op": "aten.view", "detail": detail}])
        for at, detail in enumerate(["cannot reshape 4", "cannot reshape 12", "no lowering"])
    ]
    assert [len(group.tiles) for group in publish([run(*cells)], site).causes] == [2, 1]


def test_the_trend_is_spaced_by_date(site):
    for night in (0, 1, 10):
        view = publish([run(result(A), night=night)], site)
    assert [point.position for point in view.charts[0].points] == [0, 0.1, 1]


def test_measurements_keep_their_dates_and_hosts_through_a_night_without_any(site):
    for night, (host, latency) in enumerate([("box", 0.001), ("slow", 0.07), ("box", 0.002)]):
        cell = result(A, measurements={"latency_seconds": latency})
        publish([run(cell, night=night, host=host)], site)
    view = publish([run(result(A), night=3)], site)
    assert view.measured["matrix.yaml", A].trend(0) == [(0, 0.5), (1, 1)]
    for file in ("measurements.html", page_of(A)):
        text = (site / file).read_text()
        assert "<td>2 Mar 2026</td><td>70 ms</td>" in text and "on slow (linux" in text
    assert "last measured on 3 Mar 2026" in (site / "measurements.html").read_text()


def test_the_pages_say_what_a_model_of_the_zoo_is(site, repository):
    source = name_source("models/vit.py:build", repository)
    publish([run(result(A, model_facts=facts_of(source, source.load())))], site)
    for file in ("index.html", page_of(A)):
        text = (site / file).read_text()
        assert "models/vit.py:build" in text and "k parameters, 2 x EncoderBlock" in text
        assert "seeded" in text
