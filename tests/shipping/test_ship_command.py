import hashlib
import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

from torch_conformance import InputError, ship, verify

MODEL = """
from torch_conformance import Case, Inputs

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x, bias):
        return {"y": self.linear(x) - bias, "sum": x + bias}

def build():
    inputs = [Inputs(torch.randn(3, 4), torch.randn(3, 4))]
    return Case(Net(), inputs, dynamic={"x": {0: "batch"}, "bias": {0: "batch"}})

class Baked(nn.Module):
    def forward(self, x):
        return x * int(x.shape[0])

def baked():
    return Case(Baked(), [Inputs(torch.randn(3, 4))], dynamic={"x": {0: "batch"}})

class Minus(nn.Module):
    def forward(self, x, y):
        return x - y

def minus():
    return Minus(), (torch.randn(3), torch.randn(3))
"""
ROUTE = ("--backend", "onnxruntime", "--exporter", "onnx-legacy")


@pytest.fixture(scope="module")
def project(make_suite, tmp_path_factory):
    project = make_suite(tmp_path_factory.mktemp("ship"))
    project.model(MODEL)
    ran = project.conformance("ship", "model.py:build", *ROUTE, "--out", "new/out")
    assert ran.code == 0, ran.text
    return project


def test_the_folder_is_whole_and_plain_onnx_runtime_runs_it_at_any_size(project):
    out = project.folder / "new/out"
    evidence = json.loads((out / "evidence.json").read_text())
    files = [file for file in out.rglob("*") if file.is_file() and file.name != "evidence.json"]
    hashes = {str(x.relative_to(out)): hashlib.sha256(x.read_bytes()).hexdigest() for x in files}
    assert evidence["sha256"] == hashes
    assert evidence["executed"] and evidence["result"]["shapes"] == "dynamic"
    session = onnxruntime.InferenceSession(out / "model.onnx")
    assert session.get_inputs()[0].shape == ["batch", 4]
    ones = np.ones((9, 4), np.float32)
    assert (session.run(["sum"], {"x": ones, "bias": ones})[0] == 2).all()


def test_the_script_and_verify_notice_changed_weights(project, tmp_path):
    import onnx

    moved = shutil.copytree(project.folder / "new/out", tmp_path / "moved")
    assert project.python(moved / "run.py").code == 0
    model = onnx.load(moved / "model.onnx")
    model.graph.initializer[0].raw_data = bytes(len(model.graph.initializer[0].raw_data))
    onnx.save(model, moved / "model.onnx")
    assert project.python(moved / "run.py").code == 1
    ran = project.conformance("verify", moved, "--against", "model.py:build")
    assert ran.code == 1, ran.text
    assert "Changed since it was shipped: model.onnx" in ran.out


def test_a_model_that_is_wrong_at_other_sizes_leaves_nothing(project):
    before = set(project.folder.iterdir())
    ran = project.conformance("ship", "model.py:baked", *ROUTE, "--no-recipes", "--out", "a/b")
    assert ran.code == 1, ran.text
    assert "--shapes static" in ran.out
    assert set(project.folder.iterdir()) == before


@pytest.mark.parametrize("out", ["new", "model.py", "model.py/below"])
def test_nothing_is_overwritten(project, out):
    with pytest.raises(InputError, match="Choose another --out"):
        ship(f"{project.folder}/model.py:build", backend="onnxruntime", out=project.folder / out)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_another_tools_file_is_matched_by_name(project, tmp_path):
    class Swapped(torch.nn.Module):
        def forward(self, y, x):
            return x - y

    file, inputs = tmp_path / "other.onnx", (torch.ones(3), torch.zeros(3))
    torch.onnx.export(Swapped(), inputs, file, input_names=["y", "first"], dynamo=False)
    result = verify(file, against=f"{project.folder}/model.py:minus")
    assert result.status == "pass", result.message
    assert "Not matched by name: the file's first is x." in result.notes


def test_a_file_that_no_backend_opens_is_refused(project):
    with pytest.raises(InputError, match=r"no backend opens such a file. Known: .*\.onnx"):
        verify(project.folder / "model.py", against="model.py:build")
