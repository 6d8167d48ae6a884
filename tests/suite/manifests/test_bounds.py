"""An accepted failure hides neither a larger error nor trouble of the host."""

import pytest
import torch

from torch_conformance.core.comparison_record import EDITION, Comparison, Errors
from torch_conformance.suite.manifests.judge import judge, judge_entry
from torch_conformance.suite.manifests.schema import Entry
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare

CELL = "a/export/linalg"
UNBOUNDED = "xfail:\n  - model: [a, b]\n    exporter: export\n    reason: Known.  # stays\n"


def wrong(bench, max_error, relative_l2=1e-3, cell=CELL, failure="values"):
    comparison = Comparison(matches=False, max_error=max_error, relative_l2=relative_l2)
    fields = {"message": "values differ: output[0]", "comparison": comparison, "failure": failure}
    return bench.result(cell, stage="compare", ops=["aten.sin"], **fields)


def judged(bench, result):
    return bench.verdict(result.cell, **result.model_dump(include=FIELDS), ops=["aten.sin"])


FIELDS = {"stage", "message", "comparison", "failure", "edition"}


def test_update_records_a_bound_and_growth_past_it_is_a_change(bench):
    bench.update(wrong(bench, 2.7e-3))
    (entry,) = bench.manifest().entries
    assert (entry.max_error, entry.relative_l2) == (5.4e-3, 2e-3)
    assert judged(bench, wrong(bench, 4e-3)) == judged(bench, wrong(bench, 1e-3)) == "expected"
    for worse in (
        wrong(bench, 0.49),
        wrong(bench, 2.7e-3, relative_l2=0.1),
        wrong(bench, 2.7e-3, failure="not-finite"),
        wrong(bench, None, failure="shape"),
    ):
        assert judged(bench, worse) == "changed"
    assert "changed" in bench.update(wrong(bench, 0.49))
    assert [one.max_error for one in bench.manifest().entries] == [0.98]


def test_an_entry_without_a_bound_gets_one_once_all_its_cells_have_run(bench):
    bench.write(UNBOUNDED)
    bench.update(wrong(bench, 1e-7))
    assert bench.file.read_text() == UNBOUNDED
    bench.update(wrong(bench, 1e-7), wrong(bench, 3e-7, cell="b/export/linalg"))
    assert [(one.max_error, one.reason) for one in bench.manifest().entries] == [(6e-7, "Known.")]
    assert "# stays" in bench.file.read_text()
    assert not bench.update(wrong(bench, 2e-7), wrong(bench, 4e-7, cell="b/export/linalg"))


@pytest.mark.parametrize("failure", ["killed", "out-of-memory"])
def test_a_cell_that_the_host_stopped_is_neither_judged_nor_pinned(bench, failure):
    stopped = {"status": "crash", "failure": failure, "killed": True}
    assert bench.verdict(**stopped) is None
    bench.update(bench.result(ops=["aten.sin"]))
    before = bench.file.read_text()
    assert bench.verdict(**stopped) is None
    assert "Run it again" in bench.update(bench.result(**stopped))
    assert bench.file.read_text() == before


def test_an_interrupted_diagnosis_changes_no_entry(bench):
    bench.update(bench.result(ops=["aten.sin"]))
    before = bench.file.read_text()
    assert bench.verdict() == "changed"
    assert bench.verdict(diagnosis_interrupted=True) == "expected"
    assert bench.verdict(stage="compile", diagnosis_interrupted=True) == "changed"
    bench.update(bench.result(diagnosis_interrupted=True))
    assert bench.file.read_text() == before


def harder(bench, max_error, given, failure="values"):
    """As today's edition of the calls records it."""
    result = wrong(bench, max_error, failure=failure)
    result.comparison.given = Errors(**given)
    return result.model_copy(update={"edition": 2})


def test_a_bound_of_an_earlier_edition_holds_for_the_models_own_inputs(bench):
    bench.update(wrong(bench, 2.7e-3))
    assert "edition" not in bench.file.read_text()
    for failure in ("values", "not-finite"):
        assert judged(bench, harder(bench, 40, {"max_error": 3e-3}, failure)) == "expected"
    for given in ({"max_error": 0.1}, {"finite": False}):
        assert judged(bench, harder(bench, 40, given)) == "changed"


def test_a_new_call_that_fails_first_changes_no_bounded_entry(bench):
    bench.update(wrong(bench, 2.7e-3))
    before = bench.file.read_text()
    for matches, verdict in ((False, "changed"), (True, "expected")):
        result = harder(bench, 40, {"matches": matches})
        result.blockers[0].op = "aten.exp"
        assert judge(result, bench.manifest()).verdict == verdict
    bench.update(result)
    assert bench.file.read_text() == before


def test_update_bounds_an_entry_again_on_todays_calls(bench):
    bench.update(wrong(bench, 2.7e-3))
    bench.update(harder(bench, 40, {"max_error": 3e-3}))
    assert [(one.max_error, one.edition) for one in bench.manifest().entries] == [(80, 2)]
    assert judged(bench, harder(bench, 90, {"max_error": 3e-3})) == "changed"
    assert judged(bench, wrong(bench, 2.7e-3)) == "expected"


def test_the_errors_on_given_calls_are_judged_as_a_whole_comparison_once_was():
    """The first wrong output decides the kind of failure, and a derived call adds nothing."""
    ones = torch.ones(2)
    calls = [Call("", [], ones), Call("", [], ones), Call("", [], ones, given=False)]
    given = compare(calls, [ones + 1, torch.ones(3), ones + 50], Rule()).comparison.given
    assert (given.matches, given.max_error, given.finite) == (False, 1, True)


def test_a_stored_bound_holds_for_a_real_cell_whose_harder_calls_exceed_it(run_cell):
    model = """
    def build():
        return nn.AvgPool2d(2, divisor_override=3), (torch.randn(1, 2, 4, 4),)
    """
    result = run_cell(model, "onnx", "onnxruntime", diagnose=False)
    assert result.edition == EDITION and result.comparison.max_error > 3
    verdicts = [judge_entry(result, Entry(max_error=bound, reason="-")) for bound in (3, 0.01)]
    assert verdicts == ["expected", "changed"]
