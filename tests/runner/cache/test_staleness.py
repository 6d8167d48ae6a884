"""Each way in which a cached result could go stale: one model for each, in one real suite."""

import os
import sqlite3
import sysconfig
import time

import pytest

PLUGIN = """
from torch_conformance import Backend, Package
class Jit(Backend):
    takes = frozenset({"trace"})
    requires = (Package("compiler"),)
    def load(self, artifact, job):
        import torch, compiler
        module = torch.jit.load(artifact.value)
        return lambda inputs: module(*inputs)
class Other(Jit):
    requires = ()
    def load(self, artifact, job):
        import torch
        module = torch.jit.load(artifact.value)
        return lambda inputs: module(*inputs)
"""
#: What each model does while it is built.
USES = {
    "untouched": "pass",
    "source": "pass",
    "neighbour": "import helper",
    "data": "open('da' + 'ta.txt').read()",
    "weights": "import safetensors.torch as s; s.load_file('w.safe' + 'tensors')",
    "native": "torch.from_file(os.path.join('w', 'scale') + '.bin', size=1)",
    "elsewhere": "import safetensors.numpy as s; s.load_file(os.getcwd() + '-' + 'outside')",
    "native_listing": "import ctypes; ctypes.CDLL(None).opendir(b'sha' + b'rds')",
    "native_program": "import ctypes; ctypes.CDLL(None).system(b'cat da' + b'ta.txt')",
    "looked_for": "os.path.exists('tuned' + '.pt')",
    "listed": "os.listdir('shards')",
    "variable": "os.environ.get('LAYERS')",
    "optional": "import contextlib\n    with contextlib.suppress(ImportError): import speedups",
    "lock_file": "open('poetry' + '.lock').read()",
    "access": "os.access('tool', os.X_OK)",
    "modified": "os.path.getmtime('stamp')",
    "newest": "max(os.scandir('saves'), key=lambda entry: entry.stat().st_mtime)",
    "found": "import importlib.util as u; u.find_spec('kernels_of_mine')",
    "library": "import settings",
    "database": "import sqlite3; sqlite3.connect('rows').execute('pragma user_version')",
    "tolerance": "pass",
    "recipe": "pass",
    "damaged": "pass",
}
MATRIX = """
models:
{models}
exporters: trace
backends: [jit, other]
recipes: {{mend: "mend.py:mend"}}
include:
- {{model: recipe, recipes: mend}}
- {{model: tolerance, tolerance: {{atol: {atol}}}}}
"""


def matrix(atol):
    def line(name):
        backends = "[jit, other]" if name == "untouched" else "other"
        return f"  {name}: {{source: '{name}.py:build', backends: {backends}}}"

    return MATRIX.format(models="\n".join(map(line, USES)), atol=atol)


def save_weights(file, value):
    import numpy
    from safetensors.numpy import save_file

    save_file({"w": numpy.full(2, value)}, file)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, make_suite):
    suite = make_suite(tmp_path_factory.mktemp("suite"))
    # A user's site-packages, so that the plugin is an installed package like any other.
    site = sysconfig.get_path("purelib", f"{os.name}_user", {"userbase": suite.folder / "base"})
    suite.write(f"{site}/plugin.py", PLUGIN)
    suite.write(f"{site}/compiler/__init__.py", "BUILD = 1")
    suite.write(f"{site}/compiler-1.dist-info/METADATA", "Name: compiler\nVersion: 1")
    suite.write(f"{site}/compiler-1.dist-info/RECORD", "compiler/__init__.py,,")
    points = "[torch_conformance.backends]\njit = plugin:Jit\nother = plugin:Other"
    points += "\nunused = broken:Backend"
    suite.write(f"{site}/compiler-1.dist-info/entry_points.txt", points)
    for name, use in USES.items():
        body = f"import os\ndef build():\n    {use}\n    return nn.Linear(2, 2), (torch.ones(2),)"
        suite.model(body, f"{name}.py")
    suite.write(f"{site}/settings.py", "import os; os.getenv('WIDTH')")
    suite.write(f"{site}/broken.py", "raise RuntimeError('no licence')")
    sqlite3.connect(suite.folder / "rows").execute("pragma user_version = 1").connection.close()
    for name in ("helper.py", "data.txt", "shards/1", "poetry.lock", "tool", "stamp", "saves/1"):
        suite.write(name, "1")
    suite.write("mend.py", "def mend(module): ...")
    suite.write("matrix.yaml", matrix("1e-4"))
    save_weights(suite.folder / "w.safetensors", 1.0)
    save_weights(f"{suite.folder}-outside", 1.0)
    suite.write("w/scale.bin", "1111")
    found = {}

    def run(name, *arguments):
        ran = suite.conformance("run", "--out", name, *arguments)
        found[name] = (ran, suite.results(name))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONFORMANCE_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONUSERBASE", str(suite.folder / "base"))
        patch.setenv("PYTHONPATH", site, prepend=os.pathsep)
        run("cold")
        with pytest.MonkeyPatch.context() as inner:
            # From here on, importing torch in any process of the run fails.
            suite.write(f"{site}/sitecustomize.py", "import sys; sys.modules['torch'] = None")
            manifest = suite.write("conformance/xfail/jit.yaml", "xfail: {reason: r}")
            inner.setenv("UNRELATED", str(time.time()))
            run("warm")
            manifest.unlink()
            os.remove(f"{site}/sitecustomize.py")  # noqa: PTH107

        (suite.folder / "source.py").write_text((suite.folder / "source.py").read_text() + "#")
        for name in ("helper.py", "data.txt", "shards/2", "tuned.pt", "speedups.py"):
            suite.write(name, "2")
        save_weights(suite.folder / "w.safetensors", 2.0)
        save_weights(f"{suite.folder}-outside", 2.0)
        suite.write("w/scale.bin", "2222")
        for name in ("poetry.lock", "kernels_of_mine.py"):
            suite.write(name, "2")
        (suite.folder / "tool").chmod(0o755)
        for name in ("stamp", "saves/1", "untouched.py"):
            (suite.folder / name).touch()
        sqlite3.connect(suite.folder / "rows").execute("pragma user_version = 2").connection.close()
        patch.setenv("LAYERS", "3")
        patch.setenv("WIDTH", "3")
        suite.write("mend.py", "def mend(module): pass")
        suite.write("matrix.yaml", matrix("2e-4"))
        suite.write(f"{site}/compiler/__init__.py", "BUILD = 2")
        for file in cache.glob("*.zip"):
            if b'"damaged/' in file.read_bytes():
                file.write_bytes(file.read_bytes()[:-30])
        run("changed")
        run("ignored", "--no-cache", "--cell", "untouched/trace/other")
    return suite, found


def test_a_rerun_comes_from_the_cache_with_its_logs_and_imports_no_torch(runs):
    suite, found = runs
    assert found["cold"][0].code == 0, found["cold"][0].text
    assert not any(result["cached"] for result in found["cold"][1].values())
    for result in found["warm"][1].values():
        assert (result["status"], result["cached"]) == ("pass", True), result["cell"]
        assert (suite.folder / "warm" / result["folder"] / "log.txt").is_file()


def test_a_cached_result_is_judged_against_todays_manifest(runs):
    ran, results = runs[1]["warm"]
    assert (ran.code, results["untouched/trace/jit"]["verdict"]) == (1, "fixed")


@pytest.mark.parametrize("model", [name for name in USES if name not in ("untouched", "recipe")])
def test_a_change_is_a_miss(runs, model):
    result = runs[1]["changed"][1][f"{model}/trace/other"]
    assert (result["status"], result["cached"]) == ("pass", False)


def test_a_changed_recipe_misses_only_its_cell(runs):
    results = runs[1]["changed"][1]
    assert not results["recipe/trace/other+mend"]["cached"]
    assert results["recipe/trace/other"]["cached"]


def test_a_compiler_rebuilt_in_place_misses_only_its_backend(runs):
    results = runs[1]["changed"][1]
    assert not results["untouched/trace/jit"]["cached"]
    assert results["untouched/trace/other"]["cached"]


def test_no_cache_ignores_it(runs):
    assert not runs[1]["ignored"][1]["untouched/trace/other"]["cached"]
