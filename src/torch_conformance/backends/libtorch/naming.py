"""Saving a traced model with the model's own names for inputs and outputs."""

import importlib.util
import sys
from pathlib import Path

import torch

from torch_conformance.contracts.shipping import Names, identifier

_WRAPPER = """\
import typing as _typing

import torch as _torch

Outputs = _typing.NamedTuple("Outputs", [(name, _torch.Tensor) for name in {outputs!r}])


class Model(_torch.nn.Module):
    def __init__(self, traced):
        super().__init__()
        self.traced = traced

    def forward(self, {parameters}):
        return Outputs(*self.traced({parameters}))
"""


def save_named(source: Path, target: Path, names: Names, scratch: Path) -> None:
    """A trace's forward takes `argument_1` and so on. This wraps it in one that has `names`."""
    parameters = ", ".join(map(identifier, names.inputs))
    outputs = list(map(identifier, names.outputs))
    # TorchScript compiles from a module's source file.
    file = scratch / "shipped.py"
    file.write_text(_WRAPPER.format(parameters=parameters, outputs=outputs), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec is not None and spec.loader is not None
    sys.modules[file.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    torch.jit.script(module.Model(torch.jit.load(source)).eval()).save(str(target))
