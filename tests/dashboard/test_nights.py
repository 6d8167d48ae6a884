import csv
import json
import shutil
from pathlib import Path

import pytest
from made_up_runs import key, publish, result, run, store

from torch_conformance.core.errors import InputError
from torch_conformance.reporting.dashboard.grid import page_of
from torch_conformance.reporting.dashboard.site import remove_night
from torch_conformance.reporting.history.index import read_history
from torch_conformance.reporting.runs.discovery import find_runs
from torch_conformance.reporting.runs.merge import ExpectedCell

A, B, C = (f"{model}/export/tosa" for model in "abc")
NEW_FIELDS = {"scores": {"__all__": {"starred"}}, "unplanned": {"__all__": {"key": {"dtype"}}}}


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def shard(index, *results, night, commit="one", **fields):
    return run(*results, shard=(index, 2), whole=[A, B], night=night, commit=commit, **fields)


def whole_night(night, commit="one", b="pass"):
    cells = (result(A), result(B, b))
    return [shard(n, cell, night=night, commit=commit) for n, cell in enumerate(cells, start=1)]


def news(view):
    return {change.cell.name: change.kind for change in view.diff.changes}


def names(view):
    return [night.name for night in view.nights]


@pytest.mark.parametrize("next_commit", ["one", "two"])
def test_a_shard_that_comes_after_the_next_night_completes_its_own(site, next_commit):
    publish([shard(1, result(A), night=0)], site)
    publish(whole_night(1, next_commit, b="fail"), site)
    view = publish([shard(2, result(B), night=0.1)], site)
    assert names(view) == ["2026-03-01", "2026-03-02"]
    assert news(view) == {B: "broke"}
    assert view.past.of(view.table.cells[B]) == ("pass", "fail at convert")


def test_an_afternoon_rerun_joins_its_night_and_the_next_nights_loss_shows(site):
    publish(whole_night(0, b="crash"), site)
    view = publish([shard(2, result(B), night=13 / 24)], site)
    assert (names(view), view.table.cells[B].status) == (["2026-03-01"], "pass")
    view = publish([shard(1, result(A), night=1)], site)
    assert (len(view.nights), view.headline[0]) == (2, "1 cell never reported")


def test_a_run_carries_its_night_whenever_it_starts(site):
    first, second = shard(1, result(A), night=0.9), shard(2, result(B), night=5)
    first.header.night = second.header.night = "run-7"
    publish([first], site)
    publish(whole_night(2), site)
    assert [(one.name, len(one.runs)) for one in publish([second], site).nights] == [
        ("run-7", 2),
        ("2026-03-03", 2),
    ]


@pytest.mark.parametrize(
    ("earlier", "given"),
    [
        ([], [shard(1, result(A), night=0.9), shard(2, result(B), night=1)]),
        ([[shard(1, result(A), night=0)]], [shard(2, result(B), night=1)]),
        ([[shard(1, result(A), night=0)], whole_night(1)], [shard(2, result(B), night=1.1)]),
        ([[shard(1, result(A), night=0)], whole_night(1, "two")], [shard(2, result(B), night=5)]),
        ([whole_night(0), whole_night(0.2)], [shard(2, result(B), night=0.3)]),
        ([whole_night(0)], [whole_night(0)[0], shard(2, result(B), night=3)]),
    ],
)
def test_where_the_night_cannot_be_known_it_asks_and_changes_nothing(site, earlier, given):
    for runs in earlier:
        publish(runs, site)
    before = read_history(site)
    with pytest.raises(InputError, match="--night NAME"):
        publish(given, site)
    assert read_history(site) == before
    assert "said" in names(publish(given, site, night="said"))


def test_yesterdays_shard_left_in_the_folder_stays_yesterdays(site):
    yesterday = whole_night(0)
    publish(yesterday, site)
    before = read_history(site).nights
    tonight = shard(1, result(A, "fail"), night=1)
    tonight.header.night = "tonight"
    view = publish([tonight, yesterday[1]], site)
    assert (view.nights[:1], news(view)) == (before, {A: "broke", B: "missing"})
    with pytest.raises(InputError, match="in the night 2026-03-01 already"):
        publish(yesterday, site, night="tomorrow")


@pytest.mark.parametrize("later_night", [False, True])
def test_a_model_added_since_is_not_missing_from_an_old_night(site, later_night):
    expected = [ExpectedCell(key=key(cell), matrix="matrix.yaml") for cell in (A, B, C)]
    publish([shard(1, result(A), night=0, left_out=[])], site, expected=expected[:2])
    if later_night:
        publish([run(result(A), result(B), result(C), night=1)], site, expected=expected)
    view = publish([shard(2, result(B), night=0.1, left_out=[])], site, expected=expected)
    assert [(one.passed, one.missing) for one in view.nights[0].scores] == [(2, 0)]


def test_a_night_on_which_nothing_came_back_is_completed_by_its_rerun(site):
    expected = [ExpectedCell(key=key(A), matrix="matrix.yaml")]
    rerun = run(result(A), commit="one")
    rerun.header.environment.started = publish([], site, expected=expected).started
    view = publish([rerun], site, expected=expected)
    assert (len(view.nights), view.table.cells[A].status) == (1, "pass")


def test_a_resumed_run_replaces_itself_whatever_it_did_again(site):
    publish([run(result(A, "fail"), silent=[B])], site)
    view = publish([run(result(A), result(B))], site)
    assert (len(view.nights), len(view.table.runs), view.counts["failing"]) == (1, 1, 0)


@pytest.mark.parametrize("given", ["first rerun", "rerun", "first died rerun"])
def test_a_shard_that_died_and_ran_again_is_in_one_night_with_the_others(site, given):
    runs = {
        "first": shard(1, result(A, "fail"), night=1),
        "died": shard(2, silent=[B], night=1),
        "rerun": shard(2, result(B), night=1.2, host="another"),
    }
    publish(whole_night(0), site)
    publish([runs["first"], runs["died"]], site)
    for names in (given, "first died"):
        view = publish([runs[name] for name in names.split()], site)
        assert (len(view.nights), len(view.table.runs), news(view)) == (2, 2, {A: "broke"})


def test_a_rerun_replaces_a_shard_that_finished(site):
    first, second = whole_night(0, b="crash")
    publish([first, second], site)
    view = publish([first, shard(2, result(B), night=0.5)], site)
    assert (len(view.nights), view.table.cells[B].status) == (1, "pass")


def test_whole_runs_an_hour_apart_are_two_nights(site):
    publish([run(result(A), result(B, "fail"))], site)
    view = publish([run(result(A), result(B), night=0.04)], site)
    assert [night.name for night in view.nights] == ["2026-03-01", "2026-03-01.2"]


def test_a_name_decides_the_night(site):
    publish([run(result(A))], site, night="first")
    publish([run(result(A), night=0.1)], site, night="second")
    view = publish([run(result(B), night=9, host="mac")], site, night="first")
    assert [(night.name, len(night.runs)) for night in view.nights] == [("first", 2), ("second", 1)]


@pytest.mark.parametrize(
    ("gone", "past"), [("1", ("pass", "pass")), ("2", ("pass", "crash at convert"))]
)
def test_a_removed_night_leaves_no_trace(site, gone, past):
    for night, status in enumerate(["pass", "crash", "pass"]):
        publish([run(result(A, status), night=night)], site, night=str(night))
    view = remove_night(site, gone)
    assert view.past.of(view.table.cells[A]) == past
    assert news(view) == ({} if gone == "1" else {A: "broke"})
    assert len(list((site / "history/runs").iterdir())) == 2
    with pytest.raises(InputError, match="unknown night"):
        remove_night(site, gone)


def test_a_night_without_runs_is_all_missing_and_keeps_its_badges(site):
    publish([run(result(A), result("a/export/linalg"))], site)
    view = publish([], site, expected=[ExpectedCell(key=key(A), matrix="matrix.yaml")])
    assert (len(view.nights), view.headline[0]) == (2, "1 cell never reported")
    assert "tosa: missing" in (site / "badges/tosa.svg").read_text()
    assert "linalg: not run" in (site / "badges/linalg.svg").read_text()
    assert [[point.share for point in chart.points] for chart in view.charts] == [[1, None]] * 2


def test_a_lost_macos_job_is_missing_until_it_comes(site):
    expected = [ExpectedCell(key=key(A), matrix="matrix.yaml", os="macos")]
    view = publish([run(result(A, "converted"))], site, expected=expected)
    assert view.table.cells[A].status == "missing"
    view = publish([run(result(A), host="mac", night=0.1)], site)
    assert (len(view.nights), view.table.cells[A].status) == (1, "pass")


@pytest.mark.parametrize(
    "matrices",
    [
        ("a/matrix.yaml", "b/matrix.yaml"),
        ("/ci/a/matrix.yaml", "/ci/b/matrix.yaml"),
        ("matrix.yaml",) * 2,
    ],
)
def test_two_suites_may_share_a_cell_id(site, matrices):
    for night, statuses in enumerate([("pass", "pass"), ("pass", "fail")]):
        runs = [
            run(
                result(A, status),
                night=night,
                host=own,
                matrix=matrix,
                suite_digest=own,
                suite_folder=own,
            )
            for own, matrix, status in zip("ab", matrices, statuses, strict=True)
        ]
        view = publish(runs, site)
    other = f"{A} in b/matrix.yaml"
    assert news(view) == {other: "broke"}
    assert view.past.of(view.table.cells[A]) == ("pass", "pass")
    assert "fail at convert" in (site / page_of(other)).read_text()
    rows = csv.DictReader((site / "results.csv").read_text().splitlines())
    assert [(row["cell"], row["suite"], row["status"]) for row in rows] == [
        (A, "a/matrix.yaml", "pass"),
        (A, "b/matrix.yaml", "fail"),
    ]


@pytest.mark.parametrize("field", ["commit", "suite_digest"])
def test_a_break_and_its_fix_are_no_flakiness(site, field):
    for night, status in enumerate(["pass", "fail", "pass"]):
        view = publish([run(result(A, status), night=night, **{field: str(night)})], site)
    assert view.counts["flaky"] == 0


def test_a_stored_night_is_small_and_is_still_a_run(tmp_path, site):
    results = [result(f"m{number}/export/tosa") for number in range(40)]
    stored = store(run(*results), tmp_path / "run")
    publish([stored], site)
    (kept,) = find_runs(site / "history/runs")
    assert (kept.header, kept.results) == (stored.header, stored.results)
    size = (kept.folder / "results.jsonl.gz").stat().st_size
    assert size < (stored.folder / "results.jsonl").stat().st_size / 5
    (kept.folder / "results.jsonl.gz").write_bytes(b"\x1f\x8b")
    with pytest.raises(InputError, match=r"results\.jsonl\.gz: damaged"):
        find_runs(kept.folder)


def test_migrating_schema_1_loses_nothing(site):
    original = Path(__file__).with_name("history-1")
    shutil.copytree(original, site / "history")
    publish([run(result(C), night=2)], site)
    history = read_history(site)
    old_nights = json.loads((original / "index.json").read_text())["nights"]
    for old, night in zip(old_nights, history.nights[:2], strict=True):
        rows = history.outcomes.rows([night.name])
        assert {cell: outcome for (_, cell), (outcome,) in rows.items() if outcome} == {
            cell: outcome for outcome, cells in old.pop("outcomes").items() for cell in cells
        }
        assert old.items() <= night.model_dump(mode="json", exclude=NEW_FIELDS).items()
    for file in original.glob("runs/*/*"):
        assert (site / "history" / file.relative_to(original)).read_bytes() == file.read_bytes()


def test_a_history_of_schema_2_opens_whole(site):
    """The folder is what release 0.1.0 wrote. It is never regenerated."""
    original = Path(__file__).with_name("history-2")
    shutil.copytree(original, site / "history")
    stored = read_history(site).nights[-1].read(site).runs
    assert names(publish(stored, site)) == ["2026-03-01", "run-7"]
    comparison = {"matches": False, "max_error": 9, "given": {"max_error": 0.01}}
    fields = {"stage": "compare", "message": "values differ: on a harder call", "edition": 2}
    wrong = result(B, "fail", comparison=comparison, **fields)
    view = publish([run(result(A), wrong, night=2)], site)
    assert news(view) == {C: "removed"}
    assert view.past.of(view.table.cells[B]) == ("fail at compare",) * 3
    readings = view.measured["matrix.yaml", A].readings
    assert [(one.host.split()[0], one.figures[0]) for one in readings] == [
        ("cpu", 0.002),
        ("other", 0.003),
    ]
    old_nights = json.loads((original / "index.json").read_text())["nights"]
    for old, night in zip(old_nights, view.nights, strict=False):
        assert old.items() <= night.model_dump(mode="json", exclude=NEW_FIELDS).items()
    for file in original.glob("runs/*/*.gz"):
        assert (site / "history" / file.relative_to(original)).read_bytes() == file.read_bytes()


def test_what_qualifies_a_pass_is_shown_with_it(site):
    caveat = "A tracer baked in a value."
    for night in range(2):
        cell = result(
            A,
            comparison={
                "matches": True,
                "caveats": [caveat],
                "rule": "within 3 steps",
                "sqnr_db": 38,
                "fidelity": {"agreement": 0.9, "data": "100 images"},
            },
            delegation={"target": "XNNPACK", "delegated": 7, "total": 10},
            measurements={"latency_seconds": 0.002 * (night + 1), "eager_latency_seconds": 0.008},
        )
        publish([run(cell, night=night)], site)
    for file in ("index.html", "measurements.html", page_of(A)):
        text = (site / file).read_text()
        assert caveat in text and "7 of 10 ops on XNNPACK" in text and "38 dB" in text, file
    page = (site / page_of(A)).read_text()
    assert "within 3 steps" in page and "90.0% against the float32 model, on 100 images" in page
    speeds = (site / "measurements.html").read_text()
    assert "4 ms, 2 times" in speeds and 'points="0.0,8.0 60.0,0.0 "' in speeds


def test_a_page_explains_recipes_and_marks_dropped_files(tmp_path, site):
    cells = (result(A, "fail"), result(f"{A}+mine"), result("a/export/linalg"))
    stored = store(run(*cells, recipes={"mine": "Avoids the sort."}), tmp_path / "run")
    (stored.folder / cells[0].folder / "large.mlir").write_bytes(bytes(2**20))
    (stored.folder / cells[0].folder / "model.onnx.dropped").touch()
    publish([stored], site)
    # An earlier night makes the site write these pages again, from what it stored.
    publish([run(result(A), night=-1)], site)
    page = (site / page_of(A)).read_text()
    assert "Avoids the sort." in page and "<s>large.mlir</s>, <s>model.onnx</s>" in page
    assert page_of(f"{A}+mine") in (site / page_of("a/export/linalg")).read_text()


def test_without_a_manifest_a_failure_is_news_only_once(site):
    failure = result(A, "fail", verdict="regression", has_manifest=False)
    headlines = [publish([run(failure, night=night)], site).headline[0] for night in range(2)]
    assert headlines == ["1 cell failed", "1 cell still failing"]


def test_a_repaired_cell_stands_beside_the_broken_one(site):
    repair = {"recipes": ["r"], "explanation": ["r: sorts by rank"], "script": "import torch"}
    repaired = result(
        f"{A}+r",
        repair_of=A,
        quantized={"reference": "the PT2E module", "lossiest": [{"module": "head", "sqnr_db": 21}]},
        resources={"sram_bytes": 2048},
    )
    publish([run(result(A, "fail", repair=repair), repaired)], site)
    assert "✓ pass</b><i>repaired" in (site / "index.html").read_text()
    broken, passing = ((site / page_of(cell)).read_text() for cell in (A, repaired.cell))
    assert "r: sorts by rank" in broken and page_of(repaired.cell) in broken
    assert all(text in passing for text in ("matches the PT2E module", "21 dB", "2.0 KiB"))
