"""Where a recipe's assumption does not hold, the shipped script refuses the call."""

import runpy

import numpy as np
import pytest

from torch_conformance import ship

PACKED = """
    from torch.nn.utils import rnn
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.RNN(2, 2)
        def forward(self, x, lengths):
            packed = rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
            return rnn.pad_packed_sequence(self.rnn(packed)[0])[0].mean(0)
    def build():
        return Model(), (torch.randn(3, 2, 2), torch.tensor([3, 2]))
    """
SCALED = """
    class Model(nn.Module):
        def forward(self, ids):
            return ids * 1000 > 5000
    def build():
        return Model(), (torch.tensor([3, 15, 400]),)
    """


def shipped(suite, text, backend, exporter):
    out = suite.folder / "shipped"
    result = ship(f"{suite.model(text)}:build", backend=backend, exporter=exporter, out=out)
    assert result.status == "pass", result.message
    return runpy.run_path(str(out / "run.py"))["Model"](out)


def test_a_batch_in_which_no_sequence_fills_the_input(suite):
    model, x = shipped(suite, PACKED, "onnxruntime", "onnx"), np.ones((3, 2, 2), "float32")

    assert np.isfinite(model.run({"x": x, "lengths": np.array([1, 3])})["output"]).all()
    with pytest.raises(ValueError, match="no sequence is as long"):
        model.run({"x": x, "lengths": np.array([2, 1])})


def test_integers_whose_product_does_not_fit_int32(suite):
    model = shipped(suite, SCALED, "tosa", "export")

    assert model.run({"ids": np.array([0, 6, 2_000_000])})["output"].tolist() == [False, True, True]
    with pytest.raises(ValueError, match="ids has the value 3000000"):
        model.run({"ids": np.array([0, 6, 3_000_000])})
