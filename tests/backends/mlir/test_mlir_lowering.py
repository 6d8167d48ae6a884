import shlex
import subprocess

import pytest
import torch
from torch_mlir import fx

from torch_conformance.backends.mlir import lowering
from torch_conformance.backends.mlir.tools import describe_crash
from torch_conformance.contracts.job import find_tool

X = torch.tensor([[-1.5, 0.25, 2.0], [3.0, -0.5, 1.0]])


def text_of(module, **how):
    return module.operation.get_asm(**how)


@pytest.mark.parametrize(
    ("backend", "output_type"),
    [("tosa", "tosa"), ("linalg", "linalg-on-tensors"), ("stablehlo", "stablehlo")],
)
def test_the_pipelines_are_those_of_export_and_import(through, backend, output_type):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4))
    ours = lowering.load(through(f"export/{backend}", model, X).folder / f"{backend}.mlirbc")
    assert text_of(ours) == text_of(fx.export_and_import(model, X, output_type=output_type))


def test_a_failure_names_the_op_and_its_command_repeats_it(through):
    result = through("export/tosa", torch.atan2, X, X + 1)
    assert result.end == "fail at convert"
    assert result.message == (
        "failed to legalize operation 'torch.aten.atan2' that was explicitly marked illegal"
    )
    tool, *arguments = shlex.split(result.commands[-1])
    again = subprocess.run(
        [find_tool(tool), *arguments], cwd=result.folder, capture_output=True, text=True
    )
    assert again.returncode != 0
    assert result.message in again.stderr


def test_an_op_that_torch_mlir_does_not_know_is_named(through):
    assert through("export/linalg", torch.lgamma, X).message.endswith(": torch.aten.lgamma")


def test_python_lines_survive_in_the_lowered_ir(through):
    folder = through("export/tosa", torch.nn.Linear(3, 4), X).folder
    assert "linear.py" in text_of(lowering.load(folder / "tosa.mlirbc"), enable_debug_info=True)


def test_onnx_node_names_survive_in_the_lowered_ir(through):
    result = through("onnx-legacy/tosa", torch.nn.Linear(3, 4), X)
    assert result.end == "pass"
    module = lowering.load(result.folder / "tosa.mlirbc")
    assert '/Gemm"' in text_of(module, enable_debug_info=True)


def test_a_crash_of_the_compiler_names_its_place(through):
    index = torch.tensor([[2, 0, 1], [0, 1, 2]])
    result = through("export/stablehlo", lambda x, index: x.scatter(1, index, x), X, index)
    assert result.end == "crash at compile"
    assert result.message.startswith("iree-compile crashed in mlir::iree_compiler::")


def test_a_failed_assertion_says_more_than_its_backtrace():
    output = "opt: a.cpp:3: f(): Assertion `rank > 0' failed.\nStack dump:\n #0 0x1 mlir::run()"
    assert describe_crash("opt", output) == "opt crashed: Assertion `rank > 0' failed"
