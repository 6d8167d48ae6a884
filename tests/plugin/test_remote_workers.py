"""Workers that share no disk with the controller, over loopback sockets."""

import socket
import subprocess
import sys

import pytest

MODEL = "def build(): return nn.Linear(4, 2), (torch.randn(3, 4),)"
MATRIX = """
models: {first: "model.py:build", second: "model.py:build"}
exporters: onnx-legacy
backends: onnxruntime
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def start_worker(suite, make_suite, tmp_path_factory):
    # The controller's own model cannot be built, so a pass comes from a remote checkout.
    suite.model("")
    suite.write("matrix.yaml", MATRIX)
    servers = []

    def start():
        checkout, address = make_suite(tmp_path_factory.mktemp("remote")), free_address()
        checkout.model(MODEL)
        checkout.write("matrix.yaml", MATRIX)
        command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
        servers.append(subprocess.Popen(command, cwd=checkout.folder, stdout=subprocess.PIPE))
        servers[-1].stdout.readline()
        return checkout, f"--tx=socket={address}"

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def files_in(folder):
    return sorted(file for file in folder.rglob("*") if "__pycache__" not in file.parts)


def test_results_and_logs_reach_the_controller_which_judges_them(suite, start_worker):
    (one, first), (other, second) = start_worker(), start_worker()
    one.write("pytest/notes.txt", "Mine.")
    other.write("conformance/xfail/onnxruntime.yaml", "xfail: {reason: Stale.}")
    before = files_in(one.folder)

    ran = suite.conformance("run", "--no-cache", "--out", "out", first, second)
    assert ran.code == 0, ran.text
    assert [result["verdict"] for result in suite.results().values()] == ["expected"] * 2
    for result in suite.results().values():
        log = suite.folder / "out" / result["folder"] / "log.txt"
        assert "pass at compare" in log.read_text()
    assert files_in(one.folder) == before


def test_a_worker_with_another_matrix_is_refused(suite, start_worker):
    checkout, worker = start_worker()
    checkout.write("matrix.yaml", MATRIX.replace("second", "third"))
    ran = suite.conformance("run", "--out", "out", worker)
    assert ran.code == 1
    assert "has another matrix: second/onnx-legacy/onnxruntime is on one side only" in ran.err
    assert suite.results() == {}


def test_a_worker_that_is_not_there_is_named(suite, start_worker):
    absent = f"socket={free_address()}"
    ran = suite.conformance("run", "--out", "out", start_worker()[1], "--tx", absent)
    assert ran.code == 1
    assert f"--tx {absent}: the worker did not start" in ran.err
    assert "No cell ended; 2 missing." in ran.out
    assert "Traceback" not in ran.text
