import pytest

from torch_conformance import Artifact, Job


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def artifact_of(tmp_path):
    """Trace or export a function or module in this process, for a backend called directly."""
    import torch

    from torch_conformance.contracts.flattening import tensors_in

    class Flat(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, *tensors):
            return tuple(tensors_in(self.model(*tensors)))

    def make(model, *inputs, kind="trace", dynamic=()):
        flat = Flat(model).eval()
        if kind == "export":
            return Artifact(kind, torch.export.export(flat, inputs), inputs)
        torch.jit.trace(flat, inputs, check_trace=False).save(tmp_path / "traced.pt")
        return Artifact(kind, tmp_path / "traced.pt", inputs, dynamic)

    return make
