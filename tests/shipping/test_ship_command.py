import hashlib
import json
import runpy
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

from torch_conformance import InputError, check, ship, verify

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

class Centred(nn.Module):
    def forward(self, x):
        return x - x.sum(0) / int(x.shape[0])

def centred():
    return Centred(), (torch.randn(3, 4),)

def noted():
    case = build()
    notes = [f"With the weights of {__file__}."]
    return Case(case.module, case.inputs, case.dynamic, notes=notes)
"""
ROUTE = ("--backend", "onnxruntime", "--exporter", "onnx-legacy")
LEGACY = {"backend": "onnxruntime", "exporter": "onnx-legacy"}


@pytest.fixture(scope="module")
def project(make_suite, tmp_path_factory):
    project = make_suite(tmp_path_factory.mktemp("ship"))
    project.model(MODEL)
    ran = project.conformance(
        "ship", f"{project.folder}/model.py:noted", *ROUTE, "--out", "new/out"
    )
    assert ran.code == 0, ran.text
    assert "y float32[batch, 4]" in ran.out and "in eager PyTorch" in ran.out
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
    assert "changed since it was shipped: model.onnx" in ran.out


@pytest.mark.parametrize("name", ["model.onnx", "runtime.py", "vectors/2.npz"])
def test_verify_fails_a_folder_that_lacks_a_file(project, tmp_path, name):
    moved = shutil.copytree(project.folder / "new/out", tmp_path / "moved")
    (moved / name).unlink()
    result = verify(moved, against=f"{project.folder}/model.py:build")
    assert (result.status, result.message) == ("fail", f"missing since it was shipped: {name}")


def test_the_folder_holds_no_local_path(project):
    out = project.folder / "new/out"
    evidence = json.loads((out / "evidence.json").read_text())
    assert evidence["source"] == "model.py:noted"
    assert "With the weights of model.py." in evidence["result"]["notes"]
    files = [file for file in out.rglob("*") if file.is_file()]
    assert not [file for file in files if bytes(project.folder.parent) in file.read_bytes()]


def test_a_model_that_is_wrong_at_other_sizes_leaves_nothing(project):
    before = set(project.folder.iterdir())
    ran = project.conformance("ship", "model.py:baked", *ROUTE, "--no-recipes", "--out", "a/b")
    assert ran.code == 1, ran.text
    assert "--size batch=3" in ran.out and "--shapes static" in ran.out
    assert "fail at compare: values differ" in ran.err
    assert set(project.folder.iterdir()) == before


def test_a_fixed_size_is_shipped_into_an_empty_folder_and_verified_at_that_size(project, tmp_path):
    source, out = f"{project.folder}/model.py:baked", tmp_path / "mounted"
    (out / "lost+found").mkdir(parents=True)
    inode = out.stat().st_ino
    assert ship(source, **LEGACY, out=out, sizes={"batch": 5}).status == "pass"
    assert out.stat().st_ino == inode
    model = runpy.run_path(out / "run.py")["Model"]()
    assert (model([np.ones((5, 4), np.float32)])[0] == 5).all()
    result = verify(out, against=source)
    assert result.status == "pass", result.message
    assert "Compared on x[5, 4]." in result.notes


def test_a_backend_with_no_dynamic_shapes_fails_at_once(project, tmp_path):
    result = ship(f"{project.folder}/model.py:build", backend="tosa", out=tmp_path / "out")
    assert result.status == "fail" and "--size" in result.message
    assert not result.seconds and not (tmp_path / "out").exists()


def test_weights_that_we_made_up_are_not_shipped(project):
    ran = project.conformance("ship", "model.py:build", *ROUTE, "--reseed", "--out", "seeded")
    assert ran.code == 2 and "made up" in ran.out, ran.text
    assert not (project.folder / "seeded").exists()


def test_a_full_disk_is_no_failure_of_the_model(suite):
    model = suite.model("""
        import resource

        def build():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
            return nn.Linear(256, 256), (torch.randn(1, 256),)
    """)
    with pytest.raises(InputError, match="Free some space"):
        ship(f"{model}:build", backend="onnxruntime", out=suite.folder / "out")


def test_ship_takes_the_search_for_the_declared_shapes_from_check(suite, monkeypatch):
    model = suite.model("""
        from torch_conformance import Case, Inputs

        def softly():
            inputs = [Inputs(torch.linspace(-30, 3, 8))]
            return Case(nn.LogSigmoid(), inputs, dynamic={"input": {0: "n"}})
    """)
    source, route = f"{model}:softly", {"backend": "onnxruntime", "exporter": "onnx"}
    *_, found = check(source, exporters="onnx", backends="onnxruntime", find_recipes=True)
    assert (found.model, found.shapes, found.status) == ("softly", "dynamic", "pass")
    monkeypatch.delattr("torch_conformance.runner.cells.search_recipes")
    result = ship(source, **route, out=suite.folder / "out")
    assert (result.status, result.recipes) == ("pass", found.recipes) and found.recipes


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["free.onnx", "traced.pt"])
def test_a_file_is_judged_at_sizes_that_it_takes_and_the_model_does_not_declare(
    project, tmp_path, name
):
    module, example = runpy.run_path(project.folder / "model.py", run_name="own")["centred"]()
    file = tmp_path / name
    if file.suffix == ".pt":
        torch.jit.trace(module, example).save(file)
    else:
        axes = {"x": {0: "rows"}}
        torch.onnx.export(module, example, file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    result = verify(file, against=f"{project.folder}/model.py:centred")
    assert (result.status, result.failure, result.shapes) == ("fail", "values", "dynamic")


def test_a_file_that_no_backend_opens_is_refused(project):
    with pytest.raises(InputError, match=r"no backend opens such a file. Known: .*\.onnx"):
        verify(project.folder / "model.py", against="model.py:build")
