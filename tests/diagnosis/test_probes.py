"""The one engine of probes: what a probe keeps of its model, and when it is remembered."""

from dataclasses import replace

import pytest
import torch

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.diagnosis.probes.cache import ProbeCache, recipes_digest
from torch_conformance.diagnosis.probes.parts import Part
from torch_conformance.diagnosis.probes.prober import Prober
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.exporters.export import Export
from torch_conformance.repair.op_repair import OpRepair
from torch_conformance.repair.programs import to_probe
from torch_conformance.runner.cache import key
from torch_conformance.runner.cache.results import ResultCache
from torch_conformance.tensors.comparison.call import Call

FAILED = Outcome(Status.FAIL, Stage.CONVERT, "no such op")


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.fixture
def cell(make_cell):
    return make_cell("def build(): ...\n", "onnx-legacy", "onnxruntime")


def later_run(folder, cell):
    """What a run knows that has only the user's cache in common with the others."""
    pool = WorkerPool()
    tools = ResultCache(pool).tools_of(cell)
    pool.close()
    return ProbeCache(folder, tools).of_route(cell)


@pytest.mark.parametrize(
    "file", ["recipes/mlir_options.py", "backends/mlir/lowering.py", "comparison/outputs.py"]
)
def test_a_probe_outlasts_its_run_but_no_change_to_our_code(cell, tmp_path, monkeypatch, file):
    later_run(tmp_path / "1", cell).put("op", FAILED)
    assert later_run(tmp_path / "2", cell).get("op") == FAILED

    unchanged = key.sha256_of
    monkeypatch.setattr(key, "sha256_of", lambda one: one.match(file) or unchanged(one))
    monkeypatch.setattr(key, "_own_code", key._own_code.__wrapped__)

    assert later_run(tmp_path / "3", cell).get("op") is None


def test_a_failure_is_forgotten_when_a_plugins_rewrite_is_fixed(cell, suite, monkeypatch):
    suite.write("my_forms/__init__.py", "from my_forms.exact import form")
    form = suite.write("my_forms/exact.py", "def form(op, x): return NotImplemented")
    monkeypatch.syspath_prepend(suite.folder)
    cell = replace(cell, recipes=(Rewrite(name="mine", form="my_forms:form", assumption=""),))
    later_run(suite.folder / "1", cell).put("op", FAILED)
    searched = recipes_digest(cell.recipes)
    assert later_run(suite.folder / "1", cell).get("op") == FAILED
    assert later_run(suite.folder / "2", cell).get("op") is None

    form.write_text("def form(op, x): return x")

    assert later_run(suite.folder / "1", cell).get("op") is None
    assert recipes_digest(cell.recipes) != searched


def test_repair_allows_the_ties_that_a_cell_does(cell, tmp_path):
    scores = torch.tensor([1.0, 0.0]).repeat(2, 32)
    exported = torch.export.export(Function(lambda x: x.topk(5)), (scores,))
    program = to_probe(exported, [Call("", [scores], None)], {})
    repair = OpRepair(Prober(cell, Job(tmp_path), Stage.COMPARE), ())

    # ONNX Runtime takes the first of equal values, and eager does not.
    assert scores.topk(5).indices[0].tolist() != [0, 2, 4, 6, 8]
    assert repair._wrong_ops(Part(program, tuple(program.graph.ops)), ()) == []


def test_a_part_keeps_the_declared_ranges_and_values(tmp_path):
    def rows(x):
        return x.flatten(0, 1).sin().view(x.shape)

    calls, hint = [[torch.rand(2, 7, 4)], [torch.rand(3, 5, 4)]], torch.export.Dim.DYNAMIC
    shapes = ({0: hint(min=1, max=8), 1: hint(min=4, max=16)},)
    exported = torch.export.export(Function(rows), tuple(calls[0]), dynamic_shapes=shapes)
    program = to_probe(exported, [Call("", one, None) for one in calls], {0: (0.0, 1.0)})
    flatten, sin, view = (Part(program, (op,)).model for op in program.graph.ops[-3:])

    assert list(flatten.subject().ranges.values()) == [(1, 8), (4, 16)]
    assert (flatten.subject().values, sin.subject().values) == ({0: (0.0, 1.0)}, {})
    assert list(sin.subject().ranges.values()) == [(1, 128)]
    alone = Export().export(view.subject(), Job(tmp_path)).value.module()
    assert alone(*view.calls()[1].inputs)[0].shape == (3, 5, 4)
