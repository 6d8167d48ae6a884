import os
import subprocess
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from torch_conformance import Result
from torch_conformance.core.axes import Axes
from torch_conformance.runner.cache import key
from torch_conformance.runner.cache.store import Entry, Store
from torch_conformance.runner.cells import CellRunner

ROUTE = ("onnx-legacy", "onnxruntime")
LINEAR = "def build():\n    return nn.Linear(4, 2), (torch.randn(3, 4),)\n"
RESULT = Result(cell="m/e/b", model="m", exporter="e", backend="b", status="pass")


def store_and_read(folder):
    for _ in range(30):
        Store().write("key", Entry(result=RESULT, dependencies=[]), folder)
        assert Store().read("key") is not None


def test_two_runs_can_share_an_entry(suite):
    suite.write("cell/log.txt", "words" * 1000)
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(store_and_read, [suite.folder / "cell"] * 2))
    assert Store().read("key")[1] == {"log.txt": b"words" * 1000}


def test_the_entries_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE_SIZE", "250kB")
    (tmp_path / "artifact").write_bytes(os.urandom(100_000))
    store = Store()
    for age, name in enumerate("abc"):
        store.write(name, Entry(result=RESULT, dependencies=[]), tmp_path)
        os.utime(next(Path(os.environ["CONFORMANCE_CACHE"]).glob(f"{name}.*")), (age, age))
    store.read("a")
    store.prune()
    assert [store.read(name) is not None for name in "abc"] == [True, False, True]


@pytest.mark.parametrize(
    "change",
    [
        {"axes": Axes(device="cuda")},
        {"axes": Axes(precision="float16")},
        {"backend_options": {"optimization": "none"}},
    ],
)
def test_the_key_covers_a_cells_settings_but_not_its_tags(make_cell, change):
    cell = make_cell(LINEAR, *ROUTE)
    assert key.key_of(replace(cell, tags=("x",))) == key.key_of(cell)
    assert key.key_of(replace(cell, **change)) != key.key_of(cell)


@pytest.mark.parametrize(
    "changed",
    ["runner.cache.key._own_code", "runner.cache.key._revision", "core.host.installed_version"],
)
def test_the_key_covers_our_code_a_hub_revision_and_versions(make_cell, monkeypatch, changed):
    cell = make_cell(LINEAR, *ROUTE)
    before = key.key_of(cell)
    monkeypatch.setattr(f"torch_conformance.{changed}", lambda *_: "another")
    assert key.key_of(cell) != before


def test_a_kill_and_a_file_edited_meanwhile_are_not_cached(make_cell, suite):
    killed = "import os\ndef build():\n    os.kill(os.getpid(), 9)\n"
    edited = "def build():\n    open(__file__, 'a').write('#')\n" + LINEAR[13:]
    with CellRunner(cache=True) as engine:
        for source, status in ((killed, "crash"), (edited, "pass")):
            engine.pool.discard_preparation()
            assert engine.run(make_cell(source, *ROUTE), suite.folder / "cell").status == status
    assert not list(Path(os.environ["CONFORMANCE_CACHE"]).iterdir())


def test_a_hub_model_that_moves_on_is_a_miss(make_cell, suite, monkeypatch):
    downloaded = suite.write("hub/models--maker--net/snapshots/abc/config.json", "{}")
    cell = make_cell(f"def build():\n    open('{downloaded}')\n{LINEAR[13:]}", *ROUTE)
    commits = {"maker/net": "abc"}
    monkeypatch.setattr("torch_conformance.sources.hub.commit_of", commits.__getitem__)
    with CellRunner(cache=True) as engine:
        assert [engine.run(cell, suite.folder / "cell").cached for _ in "12"] == [False, True]
        commits["maker/net"] = "def"
        assert not engine.run(cell, suite.folder / "cell").cached


def test_an_iree_build_whose_library_is_rebuilt_is_a_miss(make_cell, suite, monkeypatch):
    """Laid out as IREE's own build is: a small executable, and the compiler in a library."""
    wheel = f"{sysconfig.get_path('platlib')}/iree/compiler/_mlir_libs/iree-compile"

    def build(statement, *flags):
        source = f"#include <unistd.h>\nint run(char **words);\n{statement}\n"
        command = ["cc", suite.write("source.c", source), *flags]
        subprocess.run(command, cwd=suite.folder, check=True)

    library = ("-shared", "-fPIC", "-o", "libcompiler.so")
    build(f'int run(char **words) {{ return execv(words[0] = "{wheel}", words); }}', *library)
    linked = ("-L.", "-lcompiler", "-Wl,-rpath,$ORIGIN", "-o", "iree-compile")
    build("int main(int count, char **words) { return run(words); }", *linked)
    monkeypatch.setenv("IREE_TOOL_PATH", str(suite.folder))
    cell = make_cell(LINEAR, "export", "linalg", diagnose=False)
    with CellRunner(cache=True) as engine:
        results = [engine.run(cell, suite.folder / "cell") for _ in "12"]
        build("int run(char **words) { return 1; }", *library)
        results.append(engine.run(cell, suite.folder / "cell"))
    seen = [(result.status, result.cached) for result in results]
    assert seen == [("pass", False), ("pass", True), ("fail", False)]
