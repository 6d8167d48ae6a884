import pytest
from made_up_runs import result, run

from torch_conformance.reporting.analysis.diff import compare, moved_versions
from torch_conformance.reporting.runs.merge import merge

A, B = "a/export/tosa", "b/export/tosa"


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


@pytest.mark.parametrize("header", [{"left_out": [B]}, {"suite_digest": "same"}])
def test_cells_that_a_filter_left_out_are_no_news(header):
    whole = merge([run(result(A), result(B), suite_digest="same")])
    part = merge([run(result(A), night=1, **header)])
    for diff in (compare(whole, part), compare(part, whole)):
        assert (diff.changes, diff.left_out) == ([], 1)


def test_a_system_whose_job_was_lost_is_missing():
    linux = run(result(A, "converted"))
    (change,) = compare(merge([linux, run(result(A), host="mac")]), merge([linux])).changes
    assert (change.kind, change.message) == ("missing", "no run on macos came back")


def test_a_job_that_the_host_killed_broke_nothing():
    assert kinds(run(result(A)), run(result(A, "crash", failure="killed"))) == ["lost"]


def errs(error):
    return result(A, "fail", stage="compare", comparison={"matches": False, "max_error": error})


def errs_on_harder_calls(given, **fields):
    comparison = {"matches": False, "max_error": 50, "given": given}
    return result(A, "fail", stage="compare", comparison=comparison, edition=2, **fields)


def delegates(count, total):
    return result(A, delegation={"target": "NPU", "delegated": count, "total": total})


def searched(recipes, **fields):
    return result(A, "fail", repair={"recipes": recipes, **fields})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (errs(0.1), errs(0.15), []),
        (errs(0.1), errs(0.3), ["worse"]),
        (errs(0.1), errs_on_harder_calls({"max_error": 0.1}), []),
        (errs(0.1), errs_on_harder_calls(None), []),
        (errs(0.1), errs_on_harder_calls({"matches": True}, message="NaN differs"), []),
        (errs(0.1), errs_on_harder_calls({"max_error": 0.3}), ["worse"]),
        (errs(0.1), errs_on_harder_calls({"finite": False}, message="NaN differs"), ["changed"]),
        (delegates(9, 10), delegates(5, 10), ["worse"]),
        (delegates(9, 10), delegates(7, 8), []),
        (searched(["r"]), searched(None), ["worse"]),
        (searched(["r"]), searched(None, out_of_time=True), []),
        (searched(None), searched(["r"]), ["repaired"]),
    ],
)
def test_the_same_outcome_can_be_news(old, new, expected):
    assert kinds(run(old), run(new)) == expected


def test_a_repair_with_other_recipes_is_no_news():
    old, new = (run(searched([name]), result(f"{A}+{name}", repair_of=A)) for name in "xy")
    assert kinds(old, new) == []


def test_a_change_names_the_bisection_of_its_own_packages():
    old = run(result(A, versions={"torch": "2.14", "onnx": "1.0"}))
    new = run(result(A, "fail", versions={"torch": "2.15", "onnx": "1.0"}), matrix="my suite.yaml")
    (change,) = compare(merge([old]), merge([new])).changes
    assert change.bisect_command == (
        f"conformance bisect 'my suite.yaml' {A} --package torch --from 2.14 --to 2.15"
    )
