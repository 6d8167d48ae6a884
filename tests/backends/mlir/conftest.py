import copy
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from torch_conformance import Inputs, Job, Point, Subject
from torch_conformance.contracts import registry
from torch_conformance.suite.matrix.cell import Cell


@pytest.fixture
def through(tmp_path):
    """Take a module or function along a route, such as `export/tosa+tosa-int32`, in-process."""
    import torch

    from torch_conformance.contracts.flattening import Signature, tensors_in
    from torch_conformance.execution.reference import Reference
    from torch_conformance.execution.route import route
    from torch_conformance.tensors.comparison.outputs import Call

    class Function(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, *tensors):
            return self.function(*tensors)

    def run(way, model, *inputs, then=(), dynamic=(), threads=1, **options):
        exporter, _, rest = way.partition("/")
        backend, *names = rest.split("+")
        recipes = tuple(registry.recipes()[name] for name in names)
        cell = Cell("model", None, exporter, backend, recipes, backend_options=options)
        module = Function(copy.deepcopy(model)).eval()
        with torch.no_grad():
            eager = copy.deepcopy(module)
            outputs = [eager(*each) for each in (inputs, *then)]
        calls = [
            Call(f"call {number}", each, tuple(tensors_in(output)))
            for number, (each, output) in enumerate(zip((inputs, *then), outputs, strict=True), 1)
        ]
        for recipe in cell.recipes_at(Point.MODULE):
            module = recipe.apply(module)
        reported = defaultdict(list)
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        job = Job(folder, threads=threads, report=lambda key, value: reported[key].append(value))
        subject = Subject(module, Signature(Inputs(*inputs), outputs[0]), inputs, dynamic)
        outcome = route(cell, cell.new_exporter().export(subject, job), Reference(calls), job)
        return SimpleNamespace(
            end=f"{outcome.status} at {outcome.stage}" if outcome.message else outcome.status,
            message=outcome.message,
            folder=folder,
            notes=" ".join(reported["notes"]),
            commands=reported["commands"],
        )

    torch.manual_seed(0)
    return run
