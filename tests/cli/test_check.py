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

    # Unchanged, neither a cell nor the search runs again.
    again = suite.conformance("check", "net.py:build", *routes, "--json")
    assert [(one["cell"], one["cached"]) for one in again.records] == [(one, True) for one in cells]
    assert again.records[0]["repair"] == suite.results()[cells[0]]["repair"]
    assert (suite.folder / "reports/latest" / again.records[1]["folder"] / "export.py").is_file()


def test_a_matrix_can_ask_for_repair(suite):
    suite.model(UNSAVED_BUFFER)
    matrix = "{models: {m: 'model.py:build'}, exporters: export, backends: linalg, repair: true}"
    suite.write("matrix.yaml", matrix)
    failed, found = suite.conformance("run", "--json", "--measure", "--out", "out").records
    assert (failed["status"], found["status"]) == ("fail", "pass")
    assert (found["repair_of"], found["recipes"]) == (failed["cell"], failed["repair"]["recipes"])
    assert failed["measurements"] is None and found["measurements"]["latency_seconds"] > 0
    run = read_run(suite.folder / "out")
    assert [key.cell for key in run.header.planned] == [failed["cell"], found["cell"]]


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


DECLARED = """
    from torch_conformance import Case, Inputs

    class Net(nn.Module):
        def forward(self, x):
            return x.tanh() / int(x.shape[1])

    def build():
        return Case(Net(), [Inputs(torch.randn(2, 3))], dynamic={"x": {1: "length"}})
"""
LEGACY = ["--exporter", "onnx-legacy", "--backend", "onnxruntime"]


def test_a_model_that_declares_dynamic_sizes_is_judged_by_them(suite):
    suite.model(DECLARED)
    ran = suite.conformance("check", "model.py:build", *LEGACY, "--no-recipes", "--out", "out")
    assert {cell: one["status"] for cell, one in suite.results().items()} == {
        "model/onnx-legacy/onnxruntime": "pass",
        "model/onnx-legacy/onnxruntime:shapes=dynamic": "fail",
    }
    assert ran.out.splitlines()[:2] == [
        "Where model can be deployed (shapes=dynamic)",
        "  onnxruntime  not as it is (it does get through with fixed shapes)",
    ]
    assert ran.code == 1


def test_axes_options_and_measurements_need_no_yaml(suite):
    suite.model("def build():\n    return nn.Linear(600, 600), (torch.randn(2, 600),)")
    flags = ["--precision", "float32", "--precision", "float16", "--option", "optimization=none"]
    ran = suite.conformance("check", "model.py:build", *LEGACY, *flags, "--measure", "--json")
    wide, half = ran.records
    assert (wide["precision"], half["precision"], ran.code) == ("float32", "float16", 0), ran.text
    assert wide["options"]["optimization"] == "none"
    for record, width in ((wide, 4), (half, 2)):
        figures = record["measurements"]
        assert figures["latency_seconds"] > 0 and figures["eager_latency_seconds"] > 0
        assert 600 * 601 * width < figures["artifact_bytes"] < 600 * 605 * width
        assert figures["runtime_memory_bytes"] > 600 * 600 * width
        kept = suite.folder / "reports/latest" / record["folder"] / "model.onnx"
        assert kept.stat().st_size > 600 * 600 * width
    errors = [record["measurements"]["float32_relative_l2"] for record in ran.records]
    assert errors[0] < 1e-5 < errors[1] < 1e-2
    again = suite.conformance("check", "model.py:build", *LEGACY, *flags, "--json").records
    assert [(one["cached"], one["measurements"]) for one in again] == [(True, None)] * 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--option", "opset"], "write NAME.KEY=VALUE"),
        (["--option", "onnx-legacy.opsat=3"], "Did you mean 'onnx-legacy.opset'"),
        (["--option", "optimization=most"], "--option onnxruntime.optimization: Input should be"),
        (["--shapes", "dynamo"], "Did you mean 'dynamic'"),
        (["--memory", "8"], "Give a unit"),
        (["-n", "many"], "give a number"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_is_written(suite, flags, words):
    suite.model("def build(): ...")
    ran = suite.conformance("check", "model.py:build", *LEGACY, *flags)
    assert (ran.code, words in ran.err) == (2, True), ran.text
    assert not (suite.folder / "reports").exists()
