"""Which samples and values the op suite uses, and what it makes of them on a real runtime."""

import pytest
import torch

from torch_conformance.sources.ops.catalog import LEFT_OUT, OpSpec
from torch_conformance.sources.ops.choice import samples_of
from torch_conformance.sources.ops.opinfo import MODULES, OPS, is_among
from torch_conformance.sources.ops.sample import Sample
from torch_conformance.sources.ops.values import defined_call


@pytest.mark.parametrize(
    ("name", "operands", "is_defined"),
    [
        ("mul", ([3, 4], [5, -6]), True),
        ("mul", ([2**40, 4], [2**40, 1]), False),
        ("remainder", ([3, 4], [0, 1]), False),
        ("log", ([-1.0, 1.0],), False),
        ("sort", ([1.0, 1.0],), False),
        ("sort", ([2.0, 1.0],), True),
        ("bernoulli", ([0.5, 0.5],), False),
        # The next float has a tangent of the other sign.
        ("tan", ([1.5707963],), False),
    ],
)
def test_only_values_with_one_right_result_are_used(name, operands, is_defined):
    tensors = tuple(map(torch.tensor, operands))
    sample = Sample(name, getattr(torch, name), tensors, data=range(len(tensors)))

    assert (defined_call(sample, tensors, "") is not None) == is_defined


def test_remainder_meets_negative_divisors_and_integers_beyond_float64():
    samples = samples_of(OpSpec("remainder", "int64"), dynamic=False)
    pairs = [call.inputs for one in samples for call in one.calls if len(call.inputs) == 2]

    assert any((b < 0).any() and (a > 2**53).any() for a, b in pairs)


def test_a_dynamic_sample_is_called_with_other_sizes_and_with_a_size_of_one():
    samples = samples_of(OpSpec("cumsum", "float32"), dynamic=True)

    for sample in samples:
        shapes = {call.inputs[0].shape for call in sample.calls}
        assert len(shapes) > 2 and any(shape.numel() == 1 for shape in shapes)


def test_a_size_that_torch_export_fixes_is_not_asked_of_a_backend():
    for sample in samples_of(OpSpec("unbind", "float32"), dynamic=True):
        assert len({len(call.expected) for call in sample.calls}) == 1
        assert len({call.inputs[0].shape for call in sample.calls}) > 1


def test_what_is_left_out_exists():
    for pattern in " ".join(LEFT_OUT.values()).split():
        assert any(is_among(name, pattern) for name in (*OPS, *MODULES)), pattern


@pytest.mark.parametrize(
    ("op", "step"),
    [
        ("pattern.clip-relu@float32", "the exporter's optimizer"),
        # ONNX Runtime refuses the file that is not optimized.
        ("pattern.clip-relu@int64", "the exporter's optimizer"),
        ("pattern.reciprocal-times@float32", "the runtime's optimizer"),
        ("logaddexp@float32", "the translation to ONNX"),
    ],
)
def test_a_fault_names_its_step(run_cell, op, step):
    result = run_cell(f"op:{op}", "onnx", "onnxruntime")

    assert [fault.step for fault in result.faults] == [step]


@pytest.mark.parametrize(("op", "backend"), [("atan2", "linalg"), ("logcumsumexp", "tosa")])
def test_a_reproducer_shows_its_fault_with_the_bare_tools(run_cell, suite, op, backend):
    [fault] = run_cell(f"op:{op}@float32", "export", backend).faults

    ran = suite.python(suite.folder / "cell" / fault.reproducer)

    assert "AssertionError: Tensor-likes are not close" in ran.err


def test_a_wrong_op_is_repaired(engine, make_cell, suite):
    from torch_conformance.contracts import registry

    cell = make_cell("op:logaddexp@float32", "onnx", "onnxruntime")
    result = engine.run(cell, suite.folder / "cell")

    engine.repair(cell, result, registry.recipes())

    assert result.repair.recipes == ["logarithms-without-overflow"]
