"""Faults that the example does not show are repaired like any other."""

import pytest

from torch_conformance.contracts.registry import recipes
from torch_conformance.repair.planning import MAX_CALLS

LOG_SIGMOID = """
    from torch_conformance import Case, Inputs
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(6, 6)
        def forward(self, x):
            return nn.functional.logsigmoid(self.layer(x)).softmax(1), nn.functional.logsigmoid(x)
    def build():
        return Case(Model(), [Inputs(torch.randn(3, 6)) for _ in range(14)])
    """
HASHED = """
    from torch_conformance import Case, Inputs
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(89, 3)
        def forward(self, ids):
            return self.table(ids * 1013 % 89)
    def build():
        return Case(Model(), [Inputs(torch.tensor([[7, 21, 350]]))], values=VALUES)
    """
LATE_STATE = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("age", torch.zeros(()))
        def forward(self, x):
            self.age += 1
            return torch.where(self.age > 5000, -x, x)
    def build():
        return Model(), (torch.randn(2, 3),)
    """


@pytest.fixture
def repaired(engine, make_cell, suite):
    def search(*route):
        engine.pool.discard_preparation()
        cell = make_cell(*route)
        result = engine.run(cell, suite.folder / "cell")
        engine.repair(cell, result, recipes(), try_script=True)
        return result

    return search


def test_an_op_that_is_wrong_only_on_extreme_values(repaired):
    result = repaired(LOG_SIGMOID, "onnx", "onnxruntime")

    assert result.failed_call > MAX_CALLS
    assert result.confirmed_ops == {"aten.log_sigmoid"}
    assert len(result.repair.recipes) == 1
    assert result.repair.script


def test_an_op_that_is_wrong_only_on_large_ids(repaired):
    result = repaired(HASHED.replace("VALUES", "{'ids': (0, 10**6)}"), "export", "openvino")

    assert result.confirmed_ops == {"aten.remainder"}
    assert result.repair.recipes == ["floor-by-truncation"]


def test_a_product_that_overflows_the_backends_integers_gets_a_proved_range(repaired):
    result = repaired(HASHED.replace("VALUES", "{}"), "export", "openvino")

    assert result.repair.recipes == ["in-int32.aten.mul"]
    assert any("integers fit int32" in line for line in result.repair.explanation)


def test_state_that_no_call_shows(repaired):
    result = repaired(LATE_STATE, "onnx", "onnxruntime")

    assert (result.failure, result.repair.recipes) == ("lost-state", ["explicit-state"])
