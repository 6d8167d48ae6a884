import pydantic
import pytest
import torch

from torch_conformance.backends.mlir.tosa import Tosa, TosaOptions

X = torch.tensor([[-1.5, 0.25, 2.0], [3.0, -0.5, 1.0]])
WHOLE = torch.tensor([1, -2, 2**40])
DRAFT = {"version": "1.1.draft", "extensions": "int64"}


def test_the_default_target_is_shown(through):
    result = through("export/tosa", torch.relu, X)
    assert result.end == "pass"
    assert "TOSA 1.0, profiles pro_int, pro_fp, extensions none, level 8k" in result.notes


def test_int64_needs_the_draft_and_its_extension(through):
    refused = through("export/tosa", torch.flipud, WHOLE)
    assert refused.end == "fail at compile"
    assert "[int64]" in refused.message
    assert through("export/tosa", torch.flipud, WHOLE, **DRAFT).end == "pass"


def test_valid_tosa_is_still_compared(through):
    # torch-mlir adds int64 tensors as int32.
    result = through("export/tosa", torch.add, WHOLE, WHOLE, **DRAFT)
    assert result.end == "fail at compare"


def test_floats_need_their_profile(through):
    assert "pro_fp" in through("export/tosa", torch.relu, X, profiles="pro_int").message


def test_the_level_limits_the_rank(through):
    deep = X.reshape(1, 1, 1, 1, 1, 2, 3)
    assert "MAX_RANK" in through("export/tosa", torch.abs, deep).message


def test_an_unpredictable_result_is_a_failure(through):
    result = through("export/tosa", lambda x: x**3, X.abs(), then=[(X,)])
    assert result.end == "fail at run"
    assert result.message.endswith("unpredictable result: OpPow: x is less than 0 (call 2)")


def test_iree_executes_only_what_is_valid(through):
    result = through("export/tosa", lambda x: x @ x.t(), X, executor="iree")
    assert result.end == "pass"
    assert result.commands[-1].startswith("iree-compile tosa.mlirbc")
    assert through("export/tosa", torch.flipud, WHOLE, executor="iree").end == "fail at compile"


def test_iree_is_needed_only_as_the_executor():
    def needs_iree(**options):
        return any("iree" in package.name for package in Tosa(TosaOptions(**options)).packages())

    assert needs_iree(executor="iree")
    assert not needs_iree()


def test_a_version_may_be_typed_as_a_number():
    assert TosaOptions(version=1.0).version == "1.0"


@pytest.mark.parametrize(
    "options", [{"version": 2}, {"profiles": []}, {"extensions": "int64 level=none"}, {"level": 8}]
)
def test_a_wrong_target_is_refused(options):
    with pytest.raises(pydantic.ValidationError):
        TosaOptions(**options)
