"""torch still calls each private method that we patch or override."""

import subprocess
import sys

import torch

from torch_conformance.graph import torch_hooks


class Model(torch.nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, x):
        return self.step(x)


def test_an_ops_stack_has_the_line_in_a_helper():
    def helper(x):
        return x.sin()

    with torch_hooks.whole_stacks():
        program = torch.export.export(Model(helper), (torch.ones(2),))

    (sine,) = program.graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)
    assert "return x.sin()" in sine.meta["stack_trace"]


def test_an_assumption_about_a_size_is_told():
    guards, shapes = [], ({0: torch.export.Dim.DYNAMIC},)
    model = Model(lambda x: x.sin() if x.shape[0] < 37 else x)

    with torch_hooks.on_guard(lambda _, guard: guards.append(str(guard))):
        torch.export.export(model, (torch.ones(5),), dynamic_shapes=shapes)

    assert any(guard.endswith("< 37") for guard in guards)


def test_an_export_goes_on_with_the_examples_value():
    values = []

    with torch_hooks.with_real_values(lambda _, value: values.append(bool(value))):
        torch.export.export(Model(lambda x: x.sin() if x.sum() > 0 else x), (torch.ones(2),))

    assert values == [True]


def test_watching_ops_does_not_import_dynamo():
    program = """
import sys, torch
from torch_conformance.graph.executed import _OpNames
with _OpNames() as seen:
    torch.ones(2).sin()
assert "aten.sin" in seen.names and "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_composite_op_that_is_defined_late_is_still_looked_up(monkeypatch):
    from torch._export import utils

    look_ups, look_up = [], utils._materialize_cpp_cia_ops
    monkeypatch.setattr(utils, "_materialize_cpp_cia_ops", lambda: look_ups.append(look_up()))
    monkeypatch.setattr(torch._ops, "Callable", torch._ops.Callable)
    torch_hooks.spare_repeated_work()

    utils._collect_all_valid_cia_ops()
    library = torch.library.Library("defined_late", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: x + x, "CompositeImplicitAutograd")

    assert "defined_late.twice.default" in map(str, utils._collect_all_valid_cia_ops())
    assert len(look_ups) == 2
