"""Whatever happens to a run, finished cells stay and no process is left."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

MODELS = """
import os, pathlib, subprocess, time, psutil
def quick(): return nn.Linear(4, 2), (torch.randn(3, 4),)
def slow():
    if not os.path.exists("started"):
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("started").touch()
        time.sleep(600)
    return quick()
class BakesItsSum(nn.Module):
    def forward(self, x):
        started = pathlib.Path(__file__).with_name("started")
        # Only the diagnosis calls the model from another process than the one that built it.
        if os.getpid() != self.built_in and not started.exists():
            started.touch()
            time.sleep(600)
        return x * x.sum().item()
def slow_to_diagnose():
    model = BakesItsSum()
    model.built_in = os.getpid()
    return model, (torch.randn(3),)
def kills_its_pytest_worker():
    psutil.Process().parent().parent().kill()
    time.sleep(600)
"""


@pytest.fixture
def project(suite, monkeypatch):
    monkeypatch.setenv("RUN_UNDER_TEST", uuid.uuid4().hex)
    suite.model(MODELS)

    def write(*functions):
        models = {f"m{number}": f"model.py:{name}" for number, name in enumerate(functions)}
        matrix = {"models": models, "exporters": "onnx-legacy", "backends": "onnxruntime"}
        suite.write("matrix.yaml", json.dumps(matrix))
        return suite

    return write


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def processes_of_the_run():
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("RUN_UNDER_TEST") == os.environ["RUN_UNDER_TEST"]
    ]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_a_stopped_run_keeps_its_cells_and_resumes(project, stop):
    suite = project("quick", "slow")
    run = subprocess.Popen(
        [sys.executable, "-m", "torch_conformance", "run", "--no-cache", "--out", "out"],
        cwd=suite.folder,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until((suite.folder / "started").exists)
    os.killpg(run.pid, stop)
    assert run.wait() == (130 if stop is signal.SIGINT else -9)
    wait_until(lambda: not processes_of_the_run(), 60)
    assert list(suite.results()) == ["m0/onnx-legacy/onnxruntime"]

    with (suite.folder / "out/results.jsonl").open("a") as file:
        file.write('{"schema": 1, "cell": "m1/on')
    assert suite.conformance("report", "out", "--out", "site").code in (0, 1)
    assert (suite.folder / "site/index.html").is_file()
    resumed = suite.conformance("run", "--no-cache", "--out", "out", "--resume", "--json")
    assert (resumed.code, [record["model"] for record in resumed.records]) == (0, ["m1"])
    assert [result["status"] for result in suite.results().values()] == ["pass", "pass"]


def test_a_dead_xdist_worker_is_a_crash_and_the_run_goes_on(project):
    suite = project("kills_its_pytest_worker", "quick")
    assert suite.conformance("run", "-n", "2", "--out", "out").code == 1
    statuses = {result["model"]: result["status"] for result in suite.results().values()}
    assert statuses == {"m0": "crash", "m1": "pass"}
    wait_until(lambda: not processes_of_the_run(), 60)


def test_a_full_disk_ends_the_run_with_its_name(project, suite):
    project("quick", "fills")
    fills = """
def fills():
    results = pathlib.Path("out/results.jsonl")
    results.rename("kept.jsonl")
    results.symlink_to("/dev/full")
    return quick()
"""
    suite.model(MODELS + fills)
    ran = suite.conformance("run", "--out", "out", "--report-only")
    assert (ran.code, "Traceback" in ran.text) == (1, False)
    assert "No space left on device" in ran.out
    assert "1 cell never reported" in ran.out
    assert json.loads((suite.folder / "kept.jsonl").read_text())["model"] == "m0"


@pytest.mark.parametrize("command", ["run", "check model.py:slow_to_diagnose"])
def test_a_result_is_shown_and_stored_before_its_diagnosis(project, command):
    suite, cell = project("slow_to_diagnose"), "/onnx-legacy/onnxruntime"
    flags = ["--exporter", "onnx-legacy", "--backend", "onnxruntime", "--out", "out"]
    run = subprocess.Popen(
        [sys.executable, "-m", "torch_conformance", *command.split(), *flags],
        cwd=suite.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    wait_until((suite.folder / "started").exists)
    run.terminate()
    assert re.search(f"fail at compare +\\w+{cell}", run.communicate()[0])
    assert run.returncode == 130
    wait_until(lambda: not processes_of_the_run(), 60)
    (record,) = suite.results().values()
    assert (record["stage"], record["diagnosis_interrupted"]) == ("compare", True)
    if command == "run":
        (record,) = suite.conformance("run", "--resume", "--out", "out", "--json").records
        assert record["blockers"] and not record["diagnosis_interrupted"]
        assert len((suite.folder / "out/results.jsonl").read_text().splitlines()) == 1
