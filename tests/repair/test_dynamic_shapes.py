"""Repair keeps dynamic sizes dynamic, and the diagnosis names what it repairs."""

from pathlib import Path

import pytest

from torch_conformance.contracts.registry import recipes
from torch_conformance.core import kinds
from torch_conformance.repair.sizes import Dimension, loosened

MODELS = Path(__file__).with_name("dynamic_models.py")


@pytest.fixture
def repaired(engine, make_cell, suite):
    """The failure as the diagnosis leaves it, and as the search does."""

    def search(model, *route, shapes="dynamic"):
        cell = make_cell(f"{MODELS}:{model}", *route, shapes=shapes)
        result = engine.run(cell, suite.folder / "cell")
        diagnosed = result.model_copy(deep=True)
        engine.repair(cell, result, recipes())
        return diagnosed, result

    return search


@pytest.mark.parametrize(
    ("model", "exporter", "backend", "op", "recipe"),
    [
        ("pooled", "onnx", "onnxruntime", "aten.adaptive_avg_pool2d", "resize-by-matrices"),
        ("convolved", "export", "executorch", "aten.conv1d", "convolution-in-2d"),
        ("gated", "export", "executorch", "aten.chunk", "move-by-slices"),
        ("linear", "export", "linalg", "aten.linear", "linalg-dynamic-sizes"),
        ("recurrent", "export", "coreml", "aten.lstm", "dynamic-recurrence coreml-recurrent"),
    ],
)
def test_the_op_that_is_repaired_is_the_one_that_was_blamed(
    repaired, model, exporter, backend, op, recipe
):
    diagnosed, result = repaired(model, exporter, backend)

    assert diagnosed.confirmed_ops == {op}, diagnosed.diagnosis_note
    assert result.repair.recipes == recipe.split(), result.repair.explanation


@pytest.mark.parametrize(
    ("model", "backend", "recipe"),
    [("windowed", "coreml", "limit-rank-5"), ("unsorted", "executorch", "constant-by-shape")],
)
def test_a_probe_fails_for_no_reason_of_its_own(repaired, model, backend, recipe):
    """Its input has six dimensions, or its result is uninitialised memory."""
    _, result = repaired(model, "export", backend)

    assert recipe in (result.repair.recipes or ()), result.repair.explanation


def test_a_branch_on_a_size_is_found_behind_another_failure(repaired):
    diagnosed, result = repaired("scaled_by_length", "export", "coreml")

    assert diagnosed.stage == "convert"
    assert "static-flow" in (result.repair.recipes or ()), result.repair.explanation


@pytest.mark.parametrize("backend", ["linalg", "coreml", "executorch"])
def test_arithmetic_on_sizes_gets_through(run_cell, backend):
    recipe = f"{backend}-dynamic-sizes"

    result = run_cell(f"{MODELS}:arithmetic", "export", backend, [recipe], shapes="dynamic")

    assert result.status in ("pass", "converted"), result.message


def test_a_recurrent_layer_is_written_out_to_its_longest_length(run_cell):
    names = ["dynamic-recurrence", "linalg-dynamic-sizes"]

    result = run_cell(f"{MODELS}:recurrent", "export", "linalg", names, shapes="dynamic")

    assert result.status == "pass", result.message


def test_an_example_that_the_model_shrinks_to_one_row_fixes_no_size(run_cell):
    result = run_cell(f"{MODELS}:shrunk_to_one", "export", "coreml", shapes="dynamic")

    assert result.status == "converted", result.message


def test_only_the_dimension_without_an_end_is_given_one(repaired):
    _, result = repaired("unbounded", "export", "executorch")

    assert (result.repair.recipes, result.repair.sizes) == (None, ["length=1:12"])


def test_of_dimensions_that_exclude_each_other_the_batch_is_fixed():
    dimensions = {"batch": Dimension(2, (1, 4)), "length": Dimension(8, (1, 32))}

    assert loosened(dimensions, bool) == {"batch": (2, 2)}


def test_a_buffer_that_starts_at_zero_is_blamed(repaired):
    diagnosed, result = repaired("total", "export", "executorch", shapes="static")

    assert [(one.op, one.kind) for one in diagnosed.blockers] == [
        ("aten.add_", kinds.LOST_FIRST_VALUE)
    ]
    assert result.repair.recipes == ["executorch-initialize-buffers"]


def test_what_the_search_learns_goes_into_the_diagnosis(engine, make_cell, suite):
    cell = make_cell(f"{MODELS}:pooled", "onnx", "onnxruntime", shapes="dynamic")
    result = engine.run(cell, suite.folder / "cell")
    result.blockers, result.diagnosis_note = [], "No op is to blame."

    engine.repair(cell, result, recipes())

    assert (result.confirmed_ops, result.diagnosis_note) == ({"aten.adaptive_avg_pool2d"}, None)
    assert result.message.startswith("aten.adaptive_avg_pool2d")
