import os
import subprocess
import sysconfig
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from torch_conformance.core.axes import Axes
from torch_conformance.core.store import Store
from torch_conformance.runner.cache import key
from torch_conformance.runner.cache.dependencies import States
from torch_conformance.runner.cells import CellRunner

ROUTE = ("onnx-legacy", "onnxruntime")
LINEAR = "def build():\n    return nn.Linear(4, 2), (torch.randn(3, 4),)\n"


def store_and_read(key):
    for _ in range(30):
        Store().put(key, b"words" * 1000)
        assert Store().get(key) == b"words" * 1000


@pytest.mark.parametrize("executor", [ProcessPoolExecutor, ThreadPoolExecutor])
def test_runs_and_threads_can_share_an_entry(executor):
    with executor(2) as pool:
        list(pool.map(store_and_read, ["key"] * 2))


def test_the_entries_used_longest_ago_go_first(monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE_SIZE", "250kB")
    store = Store()
    for age, name in enumerate("abc"):
        store.put(name, bytes(100_000))
        os.utime(next(store.folder.glob(f"{name}.*")), (age, age))
    store.get("a")
    store.prune()
    assert [store.get(name) is not None for name in "abc"] == [True, False, True]


def test_a_flipped_bit_in_a_stored_file_is_a_miss(suite):
    store = Store()
    store.put_files("key", suite.folder, [suite.write("a/weights", "1" * 1000)])
    assert store.get_files("key", suite.folder / "copy")
    assert (suite.folder / "copy/a/weights").read_text() == "1" * 1000
    (file,) = store.folder.iterdir()
    file.write_bytes(file.read_bytes().replace(b"111", b"101", 1))
    assert not store.get_files("key", suite.folder / "copy")


def key_of(cell):
    return key.key_of(cell, States())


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
    assert key_of(replace(cell, tags=("x",))) == key_of(cell)
    assert key_of(replace(cell, **change)) != key_of(cell)


@pytest.mark.parametrize(
    "changed",
    ["runner.cache.key._own_code", "sources.hub.commit_of", "core.host.installed_version"],
)
def test_the_key_covers_our_code_a_hub_revision_and_versions(make_cell, monkeypatch, changed):
    cell = make_cell("hf:maker/net", *ROUTE)
    monkeypatch.setattr("torch_conformance.sources.hub.commit_of", lambda name: "one")
    before = key_of(cell)
    monkeypatch.setattr(f"torch_conformance.{changed}", lambda *_: "another")
    assert key_of(cell) != before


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
    with CellRunner(cache=True) as engine:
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
