import json
import shlex

import pytest

MODELS = """
class Branch(nn.Module):
    def forward(self, x):
        return x + 1 if x.sum() > 0 else x * 3
def good(): return nn.Linear(4, 2), (torch.randn(3, 4),)
def bad(): return Branch(), (torch.rand(4),)
def nothing(module): ...
"""
MATRIX = """
models: {good: "model.py:good", bad: "model.py:bad"}
exporters: onnx-legacy
backends: onnxruntime
include: {model: good, recipes: "model.py:nothing"}
"""


@pytest.fixture
def project(suite):
    suite.model(MODELS)
    suite.write("matrix.yaml", MATRIX)
    return suite


def test_from_a_regression_to_an_expected_failure(project):
    project.write("conftest.py", "raise RuntimeError('the surrounding configuration was read')")
    project.write("pytest.ini", "[pytest]\naddopts = --no-such-option")
    first = project.conformance("run", "--out", "out")
    assert first.code == 1, first.text
    results = project.results()
    bad = results["bad/onnx-legacy/onnxruntime"]
    assert (bad["schema"], bad["status"], bad["verdict"]) == (1, "fail", "regression")
    assert results["good/onnx-legacy/onnxruntime"]["status"] == "pass"
    assert "its recipes (nothing) are no longer needed" in first.out
    assert "values differ" in (project.folder / "out/index.html").read_text()
    assert project.conformance("run", "--out", "out", "--report-only").code == 0

    assert project.conformance("update", "out").code == 0
    again = [word for word in shlex.split(bad["rerun"])[1:] if word != "--no-cache"]
    last = project.conformance(*again, "--json")
    assert (last.code, [record["verdict"] for record in last.records]) == (0, ["expected"])


def test_require_fails_a_run_of_nothing(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert project.conformance("run", "--device", "cuda").code == 0
    required = project.conformance("run", "--device", "cuda", "--require")
    assert required.code == 1
    assert "NVIDIA GPU" in required.out


def test_resume_refuses_an_edited_model(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    command = ["run", "--device", "cuda", "--out", "out", "--resume"]
    assert project.conformance(*command).code == project.conformance(*command).code == 0
    project.model(MODELS + "# edited")
    assert "another matrix, model or recipe" in project.conformance(*command).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--model", "goood"], "Did you mean 'good'"),
        (["run", "--shard", "0/2"], "I from 1"),
        (["run", "-n", "many"], "give a number"),
        (["run", "--matrix", "absent.yaml"], "absent.yaml: cannot be read"),
        (["run", "--out", "site"], "left alone"),
        (["run", "--out", "other"], "left alone"),
        (["update", "site"], "not a run"),
        (["init"], "exists already"),
    ],
)
def test_bad_input_is_exit_2_without_a_traceback(project, arguments, words):
    project.write("site/index.html", "mine")
    project.write("other/run.json", "{}")
    ran = project.conformance(*arguments)
    assert (ran.code, "Traceback" in ran.text) == (2, False)
    assert words in ran.err
    assert (project.folder / "site/index.html").read_text() == "mine"


def test_list_prints_records(project):
    records = project.conformance("list", "--json", "--model", "good").records
    assert [record["recipes"] for record in records] == [[], ["nothing"]]


def test_doctor_says_what_is_missing(suite, monkeypatch):
    monkeypatch.setenv("PATH", "")
    records = map(json.loads, suite.conformance("doctor", "--json").out.splitlines())
    states = {(one["name"], one["device"]): one["state"] for one in records}
    assert (states["tosa", "cpu"], states["linalg", "cuda"]) == ("ready", "unavailable")
    assert "tosa-tools" in suite.conformance("doctor").out
