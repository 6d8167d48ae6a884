import pytest

CUSTOM_OP = """
from onnxscript import opset18
from onnxscript.function_libs.torch_lib.registration import torch_op

@torch.library.custom_op("mine::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)

def translation(x):
    return opset18.{op}(x, x)

if {registered}:
    torch_op("mine::twice", trace_only=True)(translation)

class Net(nn.Module):
    def forward(self, x):
        return twice(x)

def build():
    return Net(), (torch.randn(3, 4),)
"""


@pytest.mark.parametrize(
    ("op", "registered", "outcome"),
    [
        ("Add", True, ("pass", "compare")),
        ("Mul", True, ("fail", "compare")),
        ("Add", False, ("fail", "export")),
    ],
)
def test_each_export_uses_the_translations_that_its_model_registers(
    run_cell, op, registered, outcome
):
    source = CUSTOM_OP.format(op=op, registered=registered)
    result = run_cell(source, "onnx", "onnxruntime", diagnose=False)
    assert (result.status, result.stage) == outcome


def test_the_warm_up_still_fits_the_installed_exporter(suite):
    """The fork server goes on without one that fails, and every export is then a second slower."""
    ran = suite.python("-c", "import torch_conformance.exporters.warm_onnx")
    assert ran.code == 0, ran.text
