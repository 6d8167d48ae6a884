"""`ship` and `verify` on narrow files, which are then judged by the bare runtime."""

import runpy
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

MODELS = """
import torch
from torch import nn
from torch_conformance import Case, Inputs

def network(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv1d(2, 8, 3), nn.ReLU(), nn.Conv1d(8, 4, 3)).eval()

def build(seed=0):
    samples = lambda: (Inputs(torch.randn(4, 2, 16)) for _ in range(16))
    return Case(network(seed), [Inputs(torch.randn(4, 2, 16))], samples=samples)

def other():
    return build(seed=1)

def no_data():
    return network(0), (torch.randn(4, 2, 16),)
"""
INT8 = "--backend", "onnxruntime", "--exporter", "onnx-legacy", "--quantization", "int8"


def test_an_int8_file_is_shipped_and_verified_against_the_float_model(suite):
    suite.write("models.py", MODELS)
    shipped = suite.conformance("ship", "models.py:build", *INT8, "--out", "out")
    assert shipped.code == 0, shipped
    assert "against the float32 model, on 8 samples that did not calibrate it" in shipped.out

    exec(MODELS, scope := {})
    sounds = torch.randn(4, 2, 16)
    session = onnxruntime.InferenceSession(suite.folder / "out/model.onnx")
    (actual,) = session.run(None, {session.get_inputs()[0].name: sounds.numpy()})
    exact = scope["network"](0)(sounds).detach().numpy()
    assert 0 < np.linalg.norm(actual - exact) < 0.1 * np.linalg.norm(exact)

    # Far louder sounds would be clipped.
    model = runpy.run_path(str(suite.folder / "out/run.py"))["Model"]()
    model([sounds.numpy()])
    with pytest.raises(ValueError, match="verified only from"):
        model([5 * sounds.numpy()])

    # Without its evidence, the file itself has to show that it is quantized.
    shutil.copy(suite.folder / "out/model.onnx", suite.folder / "alone.onnx")
    assert suite.conformance("verify", "alone.onnx", "--against", "models.py:build").code == 0
    wrong = suite.conformance("verify", "out", "--against", "models.py:other")
    assert (wrong.code, "loses too much" in wrong.out) == (1, True)


def test_ship_does_not_calibrate_on_made_up_inputs(suite):
    suite.write("models.py", MODELS)
    refused = suite.conformance("ship", "models.py:no_data", *INT8, "--out", "out")
    assert refused.code == 1
    assert "pass --data" in refused.out
    assert not (suite.folder / "out").exists()


def test_measuring_gives_the_error_of_the_quantized_file(suite):
    suite.write("models.py", MODELS)
    suite.conformance("check", "models.py:build", *INT8, "--measure", "-n", "1", "--out", "out")
    (result,) = suite.results().values()
    error = result["measurements"]["float32_relative_l2"]
    assert error == pytest.approx(result["comparison"]["fidelity"]["relative_l2"])
    assert error > 1e-3
