import os
import subprocess
import sys

import pytest

from torch_conformance.core.vocabulary import Stage, Status

POOLED = """
class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 8, 3), nn.Linear(8, 5)

    def forward(self, unused, x):
        return self.fc(nn.functional.adaptive_avg_pool2d(self.conv(x), 1).flatten(1))

def build():
    return Pooled().eval(), (torch.ones(2), torch.randn(4, 3, 8, 8))
"""
SOFTSHRINK = """
def build():
    return nn.Sequential(nn.Linear(4, 4), nn.Softshrink(0.2)).eval(), (torch.randn(2, 4),)
"""


@pytest.mark.parametrize(
    ("exporter", "quantization"), [("onnx-legacy", "none"), ("export", "int8")]
)
def test_a_model_passes(run_cell, exporter, quantization):
    result = run_cell(POOLED, exporter, "openvino", quantization=quantization)
    assert result.status is Status.PASS, result.message
    assert (result.quantized is None) == (quantization == "none")


def test_an_op_without_a_conversion_rule_is_decomposed(run_cell):
    plain = run_cell(SOFTSHRINK, "export", "openvino", diagnose=False)
    assert plain.stage is Stage.CONVERT
    assert plain.message.startswith("No conversion rule found for operations: aten.softshrink")
    assert run_cell(SOFTSHRINK, "export", "openvino", ["openvino-core-aten"]).status is Status.PASS


def test_telemetry_is_off_before_openvino_is_imported(tmp_path):
    """The stand-in is imported in OpenVINO's place, so nothing could be sent if this failed."""
    (tmp_path / "openvino.py").write_text(
        "import os\nprint(os.environ['OPENVINO_TELEMETRY_OPTOUT'], os.environ['CI'])\n"
    )
    names = ("CI", "OPENVINO_TELEMETRY_OPTOUT")
    environment = {name: value for name, value in os.environ.items() if name not in names}
    command = [sys.executable, "-c", "import torch_conformance.backends.openvino.runtime"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"1 true\n"


def test_a_name_that_two_packages_register_is_an_error(suite):
    suite.write("theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    entry = "[torch_conformance.backends]\nopenvino = theirs:OpenVino\n"
    suite.write("theirs-1.dist-info/entry_points.txt", entry)
    suite.write("theirs.py", "class OpenVino: ...\n")
    why = "from torch_conformance.contracts.registry import broken; print(broken('backend'))"
    assert "'openvino' is registered twice, as theirs:OpenVino and" in suite.python("-c", why).out
