import pytest
from made_up_runs import result, run

from torch_conformance.reporting.analysis.coverage import op_coverage
from torch_conformance.reporting.analysis.durations import seconds_by_model
from torch_conformance.reporting.analysis.scores import score
from torch_conformance.reporting.runs.merge import merge


@pytest.mark.parametrize(
    ("statuses", "label"),
    [
        (["pass", "fail", "crash", "timeout"], "25%"),
        (["pass", "converted"], "50%"),
        (["pass", "invalid", "unavailable"], "50%"),
        (["converted", "fail"], "not executed"),
        (["unavailable"], "not run"),
        (["fail"], "0%"),
        (["pass"] * 300 + ["fail"], "99%"),
        (["fail"] * 300 + ["pass"], "1%"),
    ],
)
def test_only_a_pass_counts_as_one(statuses, label):
    results = [result(f"m{n}/export/tosa", status) for n, status in enumerate(statuses)]
    assert score(merge([run(*results)]))[0].label == label


def test_a_missing_cell_lowers_the_share():
    assert score(merge([run(result("a/export/tosa"), silent=["b/export/tosa"])]))[0].share == 0.5


def test_recipes_are_counted_apart_and_once_a_place():
    cells = [result("a/export/tosa", "fail"), *(result(f"a/export/tosa+{r}") for r in "xy")]
    (tosa,) = score(merge([run(*cells)]))
    assert (tosa.passed, tosa.tried, tosa.rescued) == (0, 1, 1)


def test_each_suite_has_its_own_score():
    ops = run(result("abs/export/tosa"), matrix="./ops/matrix.yaml", host="other")
    scores = score(merge([ops, run(result("a/export/tosa", "fail"), matrix="/ci/matrix.yaml")]))
    assert [(s.suite, s.label) for s in scores] == [
        ("matrix.yaml", "0%"),
        ("ops/matrix.yaml", "100%"),
    ]


def test_an_op_is_proven_only_by_a_plain_cell_that_passed():
    results = [
        result("a/export/tosa", ops=["add", "div"]),
        result("b/export/tosa", "fail", ["sort", "div"], ops=["sort", "div", "bystander"]),
        result("c/export/tosa+r", ops=["replaced"]),
        result("d/export/tosa", "converted", ops=["unexecuted"]),
        result("d2/export/tosa", "converted", ops=["matched"], stage="compare"),
        result("e/export/tosa", "fail", ["nms"], ops=["nms"], stage="export"),
        result("f/export/tosa", "fail", ops=["alone"]),
        result("named/export/tosa", "fail", ops=["named", "bystander"]),
    ]
    coverage = op_coverage(merge([run(*results)]).cells.values())
    assert {op: row["tosa"].state for op, row in coverage.items()} == {
        "add": "proven",
        "div": "partial",
        **dict.fromkeys(["sort", "alone", "named"], "blocking"),
        "replaced": "recipe",
        "matched": "emulated",
        **dict.fromkeys(["bystander", "unexecuted", "nms"], "untested"),
    }


def test_a_shared_export_is_timed_once():
    cells = [result(f"a/export/{b}", seconds={"export": 10, "run": 1}) for b in ("tosa", "aoti")]
    assert seconds_by_model([*cells, result("b/export/tosa", "unavailable")]) == {"a": 12}
