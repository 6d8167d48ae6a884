import importlib

import pytest

from torch_conformance import Result


@pytest.fixture
def ops(repository, monkeypatch):
    """Imports a script of ops/."""
    monkeypatch.syspath_prepend(repository / "ops")
    return importlib.import_module


def test_the_matrices_follow_the_samples_and_the_manifests(ops, repository):
    written = ops("write_matrices")
    assert (repository / "ops/matrix.yaml").read_text() == written.by_op()
    assert (repository / "ops/by_sample/matrix.yaml").read_text() == written.by_sample()
    assert (repository / "ops/repair.yaml").read_text() == written.with_repair()
    assert (repository / "ops/runtimes/matrix.yaml").read_text() == written.on_runtimes()


def test_every_core_op_has_samples_or_a_reason(ops):
    harvest, counts = ops("harvest"), ops("write_matrices").sample_counts()
    assert set(harvest.core_ops()) - set(counts) - harvest.EXCLUDED == set()
    assert not set(counts) & harvest.EXCLUDED
    assert max(counts.values()) <= harvest.CAP


def test_remainder_meets_negative_integer_divisors(ops):
    case = ops("cases").aten_remainder()
    pairs = [pair for one in case.inputs for pair in one.kwargs.values() if len(pair) == 2]
    assert any((b < 0).any() and (a > 0).any() for a, b in pairs if not b.is_floating_point())


def test_values_without_one_right_answer_are_not_used(ops):
    import torch

    harvest, samples = ops("harvest"), ops("samples")
    stored = samples.Stored("int32", [2], [1, 2])

    def defined(op, overload, *values):
        sample = samples.Sample(op, overload, "", "int32", [stored] * len(values), {})
        return harvest.is_defined(sample, [torch.tensor(one).int() for one in values])

    assert defined("mul", "Tensor", [3, 4], [5, -6])
    assert not defined("mul", "Tensor", [2**20, 4], [2**20, 1])
    assert not defined("remainder", "Tensor", [3, 4], [0, 1])
    assert not defined("log", "default", [-1, 1])
    assert not defined("sort", "default", [1, 1])


def test_a_wrong_result_behind_a_sample_that_does_not_lower_is_counted(ops):
    def result(model, status, stage):
        key = {"model": model, "exporter": "export", "backend": "tosa"}
        return Result(cell=model, status=status, stage=stage, **key)

    summary = ops("summary")
    whole = result("aten.abs", "fail", "convert")
    unlowered = result("aten.abs.1", "fail", "convert")
    wrong, right = (result("aten.abs.2", status, "compare") for status in ("fail", "pass"))
    assert summary.state_of(whole, [unlowered, wrong], 2) == summary.WRONG
    assert summary.state_of(whole, [unlowered, right], 2) == summary.PARTLY
    assert summary.state_of(whole, [unlowered], 2) == summary.UNSPLIT
    assert "- `aten.abs.2`" in summary.summary([whole, unlowered, wrong])
    repaired = result("aten.abs", "pass", "compare").model_copy(update={"recipes": ["any"]})
    assert "| 0 | 0 | 0 | 0 | 1 | 143 | 1 |" in summary.summary([whole, repaired])


def test_a_sample_is_a_cell_like_any_other(run_cell, repository):
    result = run_cell(f"{repository}/ops/cases.py:aten_abs__2", "export", "linalg")
    assert (result.status, result.ops, result.comparison.calls) == ("pass", ["aten.abs"], 4)
    assert "aten.abs.default(int32" in result.notes[0]
