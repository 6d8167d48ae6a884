"""The scripts that are linked from a backend's modules stand alone, and compute what it does."""

import subprocess
import sys

import pytest
import torch

from torch_conformance import Backend
from torch_conformance.contracts import registry
from torch_conformance.contracts.standalone import bound_source, joined, source_of

ROUTES = [
    (exporter, backend)
    for backend in registry.entries("backend")
    for exporter in registry.entries("exporter")
    if registry.exporter_class(exporter).makes in registry.backend_class(backend).takes
]


def test_no_script_needs_this_project_or_has_a_name_twice_or_not_at_all(tmp_path):
    main = source_of("torch_conformance.diagnosis.reproducer.parts", "reproduce", "Around")
    for exporter_name, backend_name in ROUTES:
        exporter = registry.exporter_class(exporter_name)()
        backend = registry.backend_class(backend_name)()
        (tmp_path / f"{backend_name}.py").write_text(backend.script())
        whole = joined(exporter.reproducer([]), backend.reproducer(exporter.makes) or "", main)
        (tmp_path / f"{exporter_name}-{backend_name}.py").write_text(whole)
    for file in tmp_path.iterdir():
        lines = file.read_text().splitlines()
        assert not [line for line in lines if "torch_conformance" in line]
        defined = [line.split("(")[0] for line in lines if line.startswith(("def ", "class "))]
        assert len(defined) == len(set(defined)), file.name
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", tmp_path]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("name", ["onnxruntime", "openvino", "litert", "tosa", "linalg", "coreml"])
def test_a_runtime_that_has_no_use_for_torch_is_shipped_without_it(name):
    assert "import torch" not in registry.backend_class(name)().script()


@pytest.mark.parametrize(
    ("name", "switch"), [("onnxruntime", "ORT_DISABLE_TELEMETRY"), ("openvino", "TELEMETRY_OPTOUT")]
)
def test_telemetry_is_turned_off_before_the_runtime_is_imported(name, switch):
    backend = registry.backend_class(name)()
    for source in (backend.script(), backend.reproducer("onnx")):
        assert source.index(switch) < source.index(f"\nimport {name}")


def test_a_bound_value_stays_a_value():
    text, names = "a'\"\\\n\n  b\n" * 30, {}
    exec(
        bound_source("f", "torch_conformance.contracts.shipping", "updated", input_name=text), names
    )
    assert names["f"]() == f"{text}_updated"


def test_a_backend_says_what_it_lacks_for_shipping():
    class Half(Backend):
        suffixes = (".half",)

        def script(self):
            return ""

    assert Half.cannot_ship() == "does not define `save`"
    assert not any(registry.backend_class(name).cannot_ship() for _, name in ROUTES)


class IgnoresItsFirstInput(torch.nn.Module):
    def forward(self, *tensors):
        return (tensors[1].relu() - tensors[2],)


@pytest.mark.parametrize(
    ("exporter_name", "backend_name"),
    [
        ("onnx-legacy", "onnxruntime"),
        ("onnx-legacy", "openvino"),
        ("export", "openvino"),
        ("export", "tosa"),
        ("export", "executorch"),
    ],
)
def test_a_reproducer_runs_the_model(exporter_name, backend_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exporter, names = registry.exporter_class(exporter_name)(), {}
    load = registry.backend_class(backend_name)().reproducer(exporter.makes)
    exec(joined(exporter.reproducer([]), load), names)
    model, inputs = IgnoresItsFirstInput(), tuple(torch.randn(3, 2, 4))
    inputs = tuple(tensor.clone() for tensor in inputs)
    run = names["load"](names["export"](model, inputs), inputs)
    torch.testing.assert_close(tuple(run(inputs)), model(*inputs))
