import pytest

from torch_conformance import Artifact, Job, StageFailure
from torch_conformance.backends.aoti import AotInductor


def test_state_a_write_to_an_input_and_nested_outputs_survive(run_cell):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = nn.Linear(4, 4)
                self.register_buffer("total", torch.zeros(4))

            def forward(self, x, *, mask):
                self.total.add_(x.sum(0))
                x.mul_(2)
                return {"y": self.linear(x).relu() * mask + self.total, "best": x.argmax(1)}, None

        def build():
            return Model(), (torch.randn(3, 4),), {"mask": torch.rand(3, 4) > 0.5}
    """
    result = run_cell(source, "export", "aoti")
    assert result.status == "pass", result.message
    assert result.comparison.calls > 1


def test_aoti_without_a_compiler_is_unavailable(run_cell, monkeypatch):
    assert AotInductor().missing("cpu") is None
    monkeypatch.setenv("CXX", "no-such-compiler")
    result = run_cell("models/vit.py:build", "export", "aoti")
    assert result.status == "unavailable"
    assert "needs a C++ compiler" in result.message


def test_an_op_that_inductor_cannot_lower_is_named(tmp_path, monkeypatch):
    import torch
    from torch._inductor import config, lowering

    def refuse(*args):
        raise NotImplementedError("not today")

    monkeypatch.setitem(lowering.lowerings, torch.ops.aten.tanh.default, refuse)
    # Spares the test Inductor's slow probe of the CPU.
    monkeypatch.setattr(config.cpp, "vec_isa_ok", False)
    inputs = (torch.ones(4),)
    artifact = Artifact("export", torch.export.export(torch.nn.Tanh(), inputs), inputs)
    with pytest.raises(
        StageFailure, match=r"^Inductor cannot lower aten.tanh.default: .*not today$"
    ):
        AotInductor().compile(artifact, Job(tmp_path))
