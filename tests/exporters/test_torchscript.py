import pickle

import pytest
import torch

from torch_conformance import Inputs, Job, StageFailure, Subject
from torch_conformance.contracts.flattening import Signature, input_tensors
from torch_conformance.core.errors import Mismatch
from torch_conformance.exporters.torchscript import Script, Trace

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")
X = torch.tensor([1.0, -2.0, 3.0])


@pytest.fixture
def export(tmp_path):
    def export(exporter, module, inputs=None, outputs=X):
        inputs = inputs or Inputs(X)
        subject = Subject(module.eval(), Signature(inputs, outputs), input_tensors(inputs))
        return exporter().export(subject, Job(tmp_path))

    return export


class Accumulates(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.weight = torch.nn.Parameter(torch.ones(3))

    def forward(self, x):
        return self.total.add_(x.mul_(2) * self.weight).clone()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_holds_the_state_from_before_tracing(export):
    x = X.clone()
    artifact = export(Trace, Accumulates(), Inputs(x))
    assert torch.equal(torch.jit.load(artifact.value).model.total, torch.zeros(3))
    assert torch.equal(x, X)


def test_a_failed_trace_check_names_the_op_that_differs(export):
    class ChangesItsMind(torch.nn.Module):
        def forward(self, x):
            self.calls = getattr(self, "calls", 0) + 1
            return x.relu() if self.calls == 1 else x.clamp(min=0)

    with pytest.raises(StageFailure, match=r"Graphs differed .*only the second has aten::clamp"):
        export(Trace, ChangesItsMind())


class Branches(torch.nn.Module):
    def forward(self, x, scale: float = 2.0, shift: torch.Tensor | None = None):
        if shift is None:
            return torch.cumsum(x, 0)
        return x * scale + shift


def test_script_lists_the_ops_of_every_branch(export):
    assert {"aten.cumsum", "aten.mul", "aten.add"} <= set(export(Script, Branches()).ops)


@pytest.mark.parametrize("prepare", [lambda module: module, torch.jit.script])
def test_script_binds_keywords_to_positions_in_another_process_too(export, prepare):
    artifact = export(Script, prepare(Branches()), Inputs(shift=X, x=X))
    assert pickle.loads(pickle.dumps(artifact.arguments))(["shift", "x"]) == ["x", 2.0, "shift"]


def test_script_outputs_follow_eagers_order_and_lose_their_padding(export):
    flatten = export(Script, Branches(), outputs=[{"boxes": X, "scores": X}]).flatten_outputs
    boxes, scores = flatten(({}, [{"scores": X + 1, "boxes": X + 2}]))
    assert torch.equal(boxes, X + 2) and torch.equal(scores, X + 1)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({"scores": X}, "returns no output.boxes"),
        ({"boxes": X, "scores": X}, "returns output.scores, and eager does not"),
        (({"loss": X}, {"boxes": X}), "returns no output.boxes"),
    ],
)
def test_script_outputs_of_another_structure_are_a_mismatch(export, returned, message):
    flatten = export(Script, Branches(), outputs={"boxes": X}).flatten_outputs
    with pytest.raises(Mismatch, match=message):
        flatten(returned)


class TakesAnything(torch.nn.Module):
    def forward(self, x, **options):
        return x


class SetsInOneBranch(torch.nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            y = x
        return y


class CallsPython(torch.nn.Module):
    @torch.jit.ignore
    def helper(self, x):
        return x

    def forward(self, x):
        return self.helper(x)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (TakesAnything, r"^Compiled functions can't take variable .* \(test_torchscript.py:\d+\)$"),
        (SetsInOneBranch, r"^y is not defined in the false branch \(test_torchscript.py:\d+\)$"),
        (CallsPython, r"^Could not export Python function call 'helper'"),
    ],
)
def test_script_gives_the_cause_in_one_line(export, module, message):
    with pytest.raises(StageFailure, match=message):
        export(Script, module())
