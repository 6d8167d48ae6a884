"""What a plugin or a subprocess reads, and what is not cached because it cannot be seen."""

from dataclasses import replace

import pytest

from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cache.resuming import is_stale
from torch_conformance.runner.cells import CellRunner

ROUTE = ("onnx-legacy", "onnxruntime")


def model(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return f"import os, sys\ndef build():\n{body}    return nn.Linear(4, 2), (torch.randn(3, 4),)\n"


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONFORMANCE_CACHE", str(tmp_path_factory.mktemp("cache")))
        with CellRunner(cache=True) as runner:
            yield runner


@pytest.mark.parametrize(
    "line",
    [
        "import subprocess; subprocess.run([sys.executable, '-c', 'pass'])",
        "os.system('true')",
        "import multiprocessing as m; p = m.get_context('spawn').Process(); p.start(); p.kill()",
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.socket().connect(s.getsockname())",  # noqa: E501
    ],
    ids=["subprocess", "system", "spawn", "network"],
)
def test_what_cannot_be_seen_is_not_cached_and_says_so(cached, make_cell, suite, line):
    cell = make_cell(model(line), *ROUTE)
    result = cached.run(cell, suite.folder / "cell")
    assert (result.status, result.notes[-1][:11]) == ("pass", "Not cached:")
    assert not cached.run(cell, suite.folder / "cell").cached


@pytest.mark.parametrize(
    ("line", "survives"),
    [("pass", True), ("[name for name in os.environ if name.startswith('MINE_')]", False)],
)
def test_a_new_variable_matters_to_a_model_that_scans_them(
    cached, make_cell, suite, monkeypatch, line, survives
):
    cell = make_cell(model(line), *ROUTE)
    assert [cached.run(cell, suite.folder / "cell").cached for _ in "12"] == [False, True]
    monkeypatch.setenv("MINE_DEPTH", "3")
    assert cached.run(cell, suite.folder / "cell").cached == survives


def test_an_edited_helper_makes_a_finished_cell_stale_for_resume(cached, make_cell, suite):
    helper = suite.write("helper.py", "WIDTH = 1")
    cached.run(make_cell(model("import helper"), *ROUTE), suite.folder / "cell")
    assert not is_stale(suite.folder / "cell")
    helper.write_text("WIDTH = 2")
    assert is_stale(suite.folder / "cell")


def test_a_large_artifact_is_cached_whole_or_not_at_all(cached, make_cell, suite, monkeypatch):
    monkeypatch.setattr(cached._cache._store, "max_bytes", 400_000)
    wide = "def build():\n    return nn.Linear(300, 300), (torch.randn(3, 300),)\n"
    cell = replace(make_cell(wide, "onnx", "onnxruntime"), keep_files=True)
    cached.run(cell, suite.folder / "first")
    again = cached.run(cell, suite.folder / "second")
    assert (suite.folder / "first/model.onnx.data").is_file()
    assert again.cached and "model.onnx is not cached" in again.notes[-1]
    assert not list((suite.folder / "second").glob("model.onnx*"))


def test_a_fixed_program_recipe_is_a_miss_where_workers_cannot_fork(make_cell, suite):
    recipe = suite.write("mend.py", "def mend(program):\n    raise ValueError('unfinished')\n")
    own = {"mend": {"source": "mend.py:mend", "point": "program"}}
    cell = make_cell(model(), "export", "linalg", ["mend"], own_recipes=own)
    with CellRunner(WorkerPool(forks=False), cache=True) as runner:
        assert runner.run(cell, suite.folder / "cell").status == "fail"
        assert runner.run(cell, suite.folder / "cell").cached
        recipe.write_text("def mend(program):\n    return program\n")
        assert runner._cache.read(cell, suite.folder / "cell") is None


def test_a_model_is_not_cached_where_the_system_hides_what_it_reads(
    cached, make_cell, suite, monkeypatch
):
    monkeypatch.setattr("torch_conformance.isolation.worker.Worker.watch_accesses", lambda _: None)
    cell = make_cell(model(), *ROUTE)
    result = cached.run(cell, suite.folder / "cell")
    assert (result.status, result.notes[-1][:23]) == ("pass", "Not cached: this system")
    assert not cached.run(cell, suite.folder / "cell").cached
