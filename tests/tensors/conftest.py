import pytest

TEMPLATE = """from torch_conformance import Case, Inputs, Tolerance
from torch_conformance.contracts.case import Previous
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {init}

    def forward(self, {parameters}):
        {body}

def build():
    return Case(Net(), [{sets}], {more})
"""


@pytest.fixture
def check(run_cell):
    """Run a model whose forward is `body`, on line 11. Strings in `case` are Python source."""

    def run(
        body,
        inputs="torch.randn(3, 4)",
        parameters="x",
        init="pass",
        route=("onnx-legacy", "onnxruntime"),
        sets=None,
        case="",
        **settings,
    ):
        sets = sets or f"Inputs({inputs})"
        source = TEMPLATE.format(init=init, parameters=parameters, body=body, sets=sets, more=case)
        return run_cell(source, *route, **{"diagnose": False} | settings)

    return run
