"""A cell that misbehaves gets a result, and leaves nothing behind."""

import psutil
import pytest

from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cells import CellRunner

ROUTE = ("onnx-legacy", "onnxruntime")
LINEAR = "def build():\n    return nn.Linear(4, 2), (torch.randn(3, 4),)\n"


@pytest.fixture
def run_with_fault(run_cell, suite):
    """No real backend fails on demand, so a recipe does it in the backend's process."""

    def run(statement, **settings):
        imports = "import ctypes, os, pathlib, subprocess, sys, time"
        suite.write("fault.py", f"{imports}\ndef strike(options):\n    {statement}\n")
        own = {"fault": {"source": "fault.py:strike", "point": "options"}}
        return run_cell(LINEAR, *ROUTE, ["fault"], own_recipes=own, **settings)

    return run


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("ctypes.string_at(0)", "killed by SIGSEGV"),
        ("print('error: no such op', file=sys.stderr); os.abort()", "SIGABRT: no such op"),
        ("os._exit(0)", "exited with status 0"),
        ("sys.exit(3)", "exited with status 3"),
        ("os.fork() or time.sleep(600); os._exit(1)", "exited with status 1"),
    ],
)
def test_a_death_is_a_crash_at_its_stage(run_with_fault, run_cell, statement, words):
    result = run_with_fault(statement)
    assert (result.status, result.stage) == ("crash", "convert")
    assert words in (result.tool_message or result.message)
    assert run_cell(LINEAR, *ROUTE).status == "pass"


def test_the_run_goes_on_when_the_fork_server_is_killed(run_with_fault, run_cell):
    kill = "import psutil; psutil.Process().parent().parent().kill(); raise ValueError"
    assert run_with_fault(kill, diagnose=False).stage == "convert"
    assert run_cell(LINEAR, *ROUTE).status == "pass"


def test_a_hang_is_a_timeout(run_with_fault):
    result = run_with_fault("time.sleep(600)", timeout=5)
    assert (result.status, result.stage, result.killed) == ("timeout", "convert", True)


def test_memory_is_capped(run_with_fault):
    result = run_with_fault(
        "[b'x' * (1 << 24) for _ in range(400)]; time.sleep(600)", memory="1.5GiB"
    )
    assert (result.status, result.stage) == ("crash", "convert")
    assert "memory cap of 1.5 GiB" in result.message
    assert result.peak_memory_bytes < 3 << 30


@pytest.mark.parametrize(
    "statement",
    [
        "import torch; torch.empty(1 << 60, dtype=torch.uint8)",
        "bytearray(1 << 60)",
        "import torch; raise torch.OutOfMemoryError('Tried to allocate 2.00 GiB')",
        "raise RuntimeError('g++: fatal error: Killed signal terminated program cc1plus')",
        "print('what():  std::bad_alloc', flush=True); os.abort()",
    ],
)
def test_running_out_of_memory_is_the_hosts_trouble(run_with_fault, statement):
    result = run_with_fault(statement)
    assert (result.status, result.failure, result.killed) == ("unavailable", "out-of-memory", True)
    assert not result.blockers and not result.flaky


def test_a_tool_that_is_killed_is_the_hosts_trouble(run_with_fault):
    job = "from torch_conformance import Job; Job(pathlib.Path())"
    result = run_with_fault(f"{job}.run_tool(['sh', '-c', 'kill -9 $$'])")
    assert (result.status, result.failure) == ("unavailable", "killed")


def test_a_job_over_its_share_goes_when_the_machine_runs_short(monkeypatch):
    from torch_conformance.core import host
    from torch_conformance.isolation.memory import reason_to_kill

    monkeypatch.setattr(host, "memory_bytes", lambda: 16 << 30)
    monkeypatch.setattr(host, "free_bytes", lambda: 8 << 30)
    assert reason_to_kill(5 << 30, 8 << 30, workers=4) is None
    monkeypatch.setattr(host, "free_bytes", lambda: 1 << 30)
    assert "running out" in reason_to_kill(5 << 30, 8 << 30, workers=4)[0]
    assert reason_to_kill(1 << 30, 8 << 30, workers=4) is None


def test_a_gigabyte_of_output_leaves_a_small_log(run_with_fault, suite):
    flood = "print('first'); [os.write(1, b'x' * (1 << 20)) for _ in range(1024)]; print('last')"
    assert run_with_fault(flood).status == "pass"
    log = (suite.folder / "cell" / "log.txt").read_text()
    assert len(log) < 3 << 20
    assert all(words in log for words in ("first", "bytes left out", "last"))


def test_a_daemon_does_not_outlive_its_cell(run_with_fault, suite):
    start = "subprocess.run(['sh', '-c', 'setsid sleep 600 & echo $! > pid'])"
    assert run_with_fault(start).status == "pass"
    assert not psutil.pid_exists(int((suite.folder / "cell" / "pid").read_text()))


def test_a_cell_that_passes_on_its_retry_is_flaky(run_with_fault, suite):
    mark = f"pathlib.Path({str(suite.folder / 'tried')!r})"
    result = run_with_fault(f"{mark}.exists() or ({mark}.touch(), os.abort())")
    assert (result.status, result.flaky) == ("pass", True)
    assert "SIGABRT" in result.notes[-1]


def test_a_death_while_preparing_has_its_stage_too(run_cell):
    source = "import os\nclass Net(nn.Module):\n    def forward(self, x): os.abort()\n"
    result = run_cell(source + "def build(): return Net(), (torch.ones(1),)", *ROUTE)
    assert (result.status, result.stage) == ("crash", "reference")


def test_a_message_is_one_plain_line_and_the_rest_is_logged(run_with_fault, suite):
    result = run_with_fault(r"raise ValueError('\x1b[31mbad op\x1b[0m\npages of dump')")
    assert (result.tool_message or result.message) == "recipe fault: ValueError: bad op"
    assert "pages of dump" in (suite.folder / "cell" / "log.txt").read_text()


def test_a_full_disk_is_not_blamed_on_the_backend(run_with_fault):
    with pytest.raises(OSError, match="No space left"):
        run_with_fault("pathlib.Path('/dev/full').write_text('x')")


def test_no_state_reaches_the_next_cell(run_cell):
    polluter = """
import os, tempfile
def build():
    assert torch.get_default_dtype() == torch.float32 and "LEFT" not in os.environ
    assert not hasattr(torch.ops.leftover, "op")
    assert "x" not in os.listdir(tempfile.gettempdir())
    module, inputs = nn.Linear(4, 2), (torch.randn(3, 4),)
    torch.library.define("leftover::op", "(Tensor x) -> Tensor")
    torch.set_default_dtype(torch.float64)
    os.environ["LEFT"] = "1"
    open(f"{tempfile.gettempdir()}/x", "w").close()
    return module, inputs
"""
    first, second = run_cell(polluter, *ROUTE), run_cell(polluter, *ROUTE)
    assert first.status == second.status == "pass"
    assert first.comparison == second.comparison


def builds(engine, make_cell, suite, statement):
    """How often a model is built for two cells that share its export."""
    source = f"def build():\n    {statement}\n    open('builds', 'a').write('x')\n" + LINEAR[13:]
    engine.pool.discard_preparation()
    for level in ("all", "none"):
        cell = make_cell(source, *ROUTE, options={"optimization": level}, timeout=120)
        assert engine.run(cell, suite.folder / "cell").status == "pass"
    return len((suite.folder / "builds").read_text())


def test_cells_share_one_export(engine, make_cell, suite):
    assert builds(engine, make_cell, suite, "pass") == 1


def test_a_process_with_threads_is_never_forked(engine, make_cell, suite):
    threads = (
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    pool = "torch.set_num_threads(2); torch.randn(900, 900).exp()"
    assert builds(engine, make_cell, suite, f"{threads}; {pool}") == 2


def test_jobs_can_start_fresh_as_on_macos(make_cell, suite):
    with CellRunner(WorkerPool(forks=False)) as engine:
        assert engine.run(make_cell(LINEAR, *ROUTE), suite.folder / "cell").status == "pass"


def test_what_the_host_lacks_is_unavailable(run_cell, monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.gpus", tuple)
    result = run_cell(LINEAR, *ROUTE, device="cuda")
    assert (result.status, result.stage) == ("unavailable", None)
    assert "NVIDIA GPU" in result.message
    monkeypatch.setattr("torch_conformance.core.host.installed_version", lambda name: None)
    assert 'pip install ".[onnxruntime]"' in run_cell(LINEAR, *ROUTE).message


def test_what_the_engine_logs_reaches_the_cells_log(run_with_fault, suite):
    run_with_fault("import logging; logging.getLogger('torch_conformance.x').info('%d ops', 37)")
    assert (suite.folder / "cell" / "log.txt").read_text().count("37 ops") == 1
