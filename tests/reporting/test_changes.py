import pytest
from made_up_runs import result, run

from torch_conformance.reporting.analysis.diff import compare, moved_versions
from torch_conformance.reporting.runs.merge import merge

A = "a/export/tosa"


def kinds(old, new):
    return [change.kind for change in compare(merge([old]), merge([new])).changes]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", "pass", []),
        ("pass", "fail", ["broke"]),
        ("pass", "invalid", ["broke"]),
        ("converted", "crash", ["broke"]),
        ("fail", "pass", ["fixed"]),
        ("fail", "converted", ["fixed"]),
        ("fail", "timeout", ["changed"]),
        ("fail", "unavailable", ["lost"]),
        ("pass", "converted", ["lost"]),
        ("converted", "pass", ["regained"]),
        ("unavailable", "fail", ["regained"]),
        ("unavailable", "unavailable", []),
    ],
)
def test_statuses(old, new, expected):
    assert kinds(run(result(A, old)), run(result(A, new))) == expected


def test_cells_that_come_go_and_fall_silent():
    assert kinds(run(), run(result(A))) == ["added"]
    assert kinds(run(result(A)), run()) == ["removed"]
    assert kinds(run(result(A)), run(silent=[A])) == ["missing"]
    assert kinds(run(silent=[A]), run(silent=[A])) == ["missing"]


def test_a_regression_after_a_silent_night_still_broke():
    assert kinds(run(silent=[A]), run(result(A, "fail", verdict="regression"))) == ["broke"]


def test_a_host_that_cannot_reach_the_failing_stage_neither_fixes_nor_breaks():
    mac = run(result(A, "fail", stage="run"))
    linux = run(result(A, "converted", out_of_reach=["load", "run"]))
    assert (kinds(mac, linux), kinds(linux, mac)) == (["lost"], ["regained"])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"message": "off by 1.2e-3 in /tmp/a/x"}, {"message": "off by 0.5 in /tmp/b/x"}, []),
        ({"message": "no float16"}, {"message": "no float64"}, ["changed"]),
        ({"blocked_by": ["x"], "message": "a"}, {"blocked_by": ["x"], "message": "b"}, []),
        ({"blocked_by": ["x"]}, {"blocked_by": ["x", "y"]}, ["changed"]),
        ({"stage": "convert"}, {"stage": "compile"}, ["changed"]),
    ],
)
def test_a_failure_changes_with_its_cause_and_not_with_incidentals(old, new, expected):
    assert kinds(run(result(A, "fail", **old)), run(result(A, "fail", **new))) == expected


def test_a_runner_that_drops_out_moves_no_version():
    assert moved_versions({"torch": ["2.11", "2.14"]}, {"torch": ["2.14"]}) == []
    (move,) = moved_versions({"torch": ["2.11", "2.14"]}, {"torch": ["2.11", "2.15"]})
    assert str(move) == "torch 2.14 → 2.15"


def test_a_mismatch_that_can_no_longer_be_emulated_is_not_fixed():
    mismatch = run(result(A, "fail", stage="compare", emulated=True))
    assert kinds(mismatch, run(result(A, "converted", stage="load"))) == ["lost"]
    assert kinds(mismatch, run(result(A, "converted", stage="compare"))) == ["fixed"]
