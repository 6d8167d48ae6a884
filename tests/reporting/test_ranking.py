import pytest
from made_up_runs import result

from torch_conformance.reporting.analysis.ranking import rank_blockers


def test_ops_rank_by_the_models_that_they_unblock_alone_or_together():
    ranking = rank_blockers(
        [
            result("a/export/tosa", "fail", ["cumsum"]),
            result("a/onnx/tosa", "fail", ["cumsum", "sort"]),
            result("b/export/tosa", "crash", ["cumsum", "sort"]),
            result("b/export/linalg", "fail", ["sort"]),
        ]
    )
    assert list(map(str, ranking)) == [
        "cumsum on tosa: unblocks 1 model alone, 1 more with other fixes",
        "sort on linalg: unblocks 1 model alone",
        "sort on tosa: unblocks 2 models with other fixes",
    ]
    assert (ranking[0].alone, ranking[0].together, ranking[0].partners) == (
        ("a",),
        ("b",),
        ("sort",),
    )


def test_a_failed_export_is_the_exporters_once():
    cells = [result(f"a/export/{b}", "fail", ["nms"], stage="export") for b in ("tosa", "aoti")]
    assert list(map(str, rank_blockers(cells))) == ["nms on export: unblocks 1 model alone"]


def test_an_op_behind_a_recipe_does_not_unblock_the_model_alone():
    (row,) = rank_blockers([result("a/export/tosa+r", "fail", ["sort"])])
    assert (row.alone, row.together) == ((), ("a",))


def test_an_invalid_model_blames_no_backend():
    assert rank_blockers([result("a/export/tosa", "invalid", ["sort"])]) == []


def test_an_inferred_blocker_says_so():
    guess = result("a/export/tosa", "fail", blockers=[{"op": "sort", "confirmed": False}])
    assert "(inferred)" in str(rank_blockers([guess])[0])


@pytest.mark.parametrize(
    "further",
    [
        result("a/export/tosa+views", "fail", ["embedding"]),
        result("a/export/tosa+views+int32"),
        result("a/onnx/tosa", "fail", ["embedding"], stage="compile"),
    ],
)
def test_an_op_that_others_follow_does_not_unblock_the_model_alone(further):
    first, other = (result(f"{model}/export/tosa", "fail", ["view"]) for model in "ab")
    ranking = rank_blockers([first, further, other, result("b/export/tosa+views")])
    row = next(row for row in ranking if row.op == "view")
    assert (row.alone, row.together) == (("b",), ("a",))


def test_an_op_that_stops_the_export_is_not_alone_if_others_follow_on_any_backend():
    stopped = [result(f"a/export/{b}", "fail", ["where"], stage="export") for b in ("aoti", "ml")]
    further = [result("a/export/ml+static"), result("a/trace/ml", "fail", ["roi_align"])]
    row = next(row for row in rank_blockers([*stopped, *further]) if row.op == "where")
    assert (row.alone, row.together, row.partners) == ((), ("a",), ("roi_align",))
