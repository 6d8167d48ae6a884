import pytest

from torch_conformance import InputError, check
from torch_conformance.reporting.runs.run import read_run
from torch_conformance.suite.matrix.loading import load_matrix

#: Everything that model files do and examples do not.
REAL = """
    import dataclasses
    from layers import Counter

    @dataclasses.dataclass
    class Output:
        parts: dict
        attention: object = None

    class Net(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout())
            self.counter = Counter()

        def forward(self, x, *, mask, scale=1.0):
            return Output({"y": self.counter(self.body(x * mask)) * scale, "loss": None})

    def build():
        model = Net(int(open("width.txt").read()))
        return model, (torch.randn(2, 3),), {"mask": torch.randn(3) > 0, "scale": 2.0}
"""
LAYERS = """
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            return x + self.calls.add_(1)
"""
UNSAVED_BUFFER = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("shift", torch.arange(3.0), persistent=False)

        def forward(self, x):
            return x + self.shift

    def build():
        return Net(), (torch.randn(2, 3),)
"""


def build():
    import torch

    return torch.nn.Linear(3, 2), (torch.randn(2, 3),)


def test_a_real_model_file_works_or_is_told_why_not(suite):
    suite.model(REAL, "nets/real.py")
    suite.model(LAYERS, "nets/layers.py")
    suite.write("width.txt", "4")
    routes = ["--exporter", "onnx", "--backend", "onnxruntime"]
    ran = suite.conformance("check", "nets/real.py:build", *routes, "--json", "--no-recipes")
    (record,) = ran.records
    # ONNX has no state, so the first call matches and the second cannot.
    assert (ran.code, record["cell"], record["stage"]) == (1, "real/onnx/onnxruntime", "compare")
    assert "output.parts.y" in ran.text and "call 2" in ran.text
    assert any("training mode" in note for note in record["notes"])
    assert any("updates its own state" in note for note in record["notes"])


def test_a_real_model_file_passes_where_its_state_is_kept(suite, run_cell):
    suite.model(LAYERS, "layers.py")
    suite.write("width.txt", "4")
    result = run_cell(REAL, "trace", "libtorch")
    assert result.status == "pass", result.message


def test_check_finds_the_recipe_and_leaves_a_run_that_repeats_it(suite):
    suite.model(UNSAVED_BUFFER, "net.py")
    routes = ["--exporter", "export", "--backend", "linalg"]
    ran = suite.conformance("check", "net.py:build", *routes, "--out", "out")
    assert ran.code == 1, ran.text
    assert "fail at convert" in ran.out
    assert "linalg  yes, by export with recipes persistent-buffers" in ran.out
    cells = ["net/export/linalg", "net/export/linalg+persistent-buffers"]
    assert [cell.id for cell in load_matrix(suite.folder / "out/matrix.yaml").cells] == cells
    run = read_run(suite.folder / "out")
    assert [key.cell for key in run.header.planned] == [one.cell for one in run.results] == cells


def test_a_model_that_cannot_be_built_is_said_once(suite):
    suite.model("def build(): ...")
    ran = suite.conformance("check", "model.py:biuld", "--backend", "onnxruntime", "--json")
    assert (ran.code, len(ran.records)) == (2, 1)
    assert "Did you mean 'build'" in ran.err


def test_the_api_takes_a_function_of_the_test_file_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (result,) = check(build, exporters="onnx-legacy", backends=["onnxruntime"])
    assert (result.status, result.verdict) == ("pass", "expected"), result.message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        ("nowhere.py:build", {}, "does not exist"),
        (lambda: None, {}, "top level of a file"),
        (build, {"backends": "tossa"}, "Did you mean 'tosa'"),
        (build, {"exporters": "trace", "backends": "tosa"}, "tosa takes export or onnx"),
        (build, {"backends": "tosa", "device": "cuda"}, "on cpu"),
        (build, {"device": "gpu"}, "unknown device"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_written(tmp_path, source, settings, words):
    with pytest.raises(InputError, match=words):
        check(source, **settings, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_users_own_matrix_is_never_replaced(suite):
    file = suite.write("matrix.yaml", "models: {}")
    with pytest.raises(InputError, match="left alone"):
        check(build, out=suite.folder)
    assert file.read_text() == "models: {}"
