import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from torch_conformance.runner.cells import CellRunner
from torch_conformance.suite.matrix.loading import load_matrix

ROOT = Path(__file__).parents[1]
PRELUDE = "import torch\nfrom torch import nn\n"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_result_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE", str(tmp_path_factory.mktemp("cache")))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@dataclass
class Suite:
    """A project in a temporary folder, and the real command."""

    folder: Path

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def model(self, text, name="model.py"):
        """Write a model's file, with `torch` and `nn` imported on its first two lines."""
        return self.write(name, PRELUDE + textwrap.dedent(text).lstrip("\n"))

    def python(self, *arguments, timeout=900):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=timeout, check=False
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    def conformance(self, *arguments, timeout=900):
        return self.python("-P", "-m", "torch_conformance", *arguments, timeout=timeout)

    def results(self, run="out"):
        lines = (self.folder / run / "results.jsonl").read_text().splitlines()
        return {record["cell"]: record for record in map(json.loads, lines)}


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.fixture(scope="session")
def make_suite():
    """For a fixture that outlives one test."""
    return Suite


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def engine():
    """One fork server for all tests, so that torch is imported once."""
    with CellRunner() as shared:
        yield shared


@pytest.fixture
def make_cell(suite):
    """A cell for `source`: `models/vit.py:build` of the zoo, or the text of a file with `build`."""

    def make(source, exporter, backend, recipes=(), *, own_recipes=None, options=None, **settings):
        if "\n" in source:
            source = f"{suite.model(source)}:build"
        elif source.startswith("models/"):
            source = str(ROOT / source)
        matrix = {
            "models": {"m": source},
            "exporters": [exporter],
            "backends": {backend: {"options": options or {}}},
            "recipes": own_recipes or {},
            "include": [{"recipes": list(recipes), "device": "cpu", **settings}],
        }
        cells = load_matrix(suite.write("cell.yaml", json.dumps(matrix))).cells
        wanted = [cell for cell in cells if cell.axes.device == settings.get("device", "cpu")]
        return max(wanted, key=lambda cell: len(cell.id))

    return make


@pytest.fixture
def run_cell(engine, make_cell, suite):
    """Run one real cell and return its Result. Its files are in `suite.folder / "cell"`."""

    def run(*arguments, **settings):
        # The same path may hold another model than in the call before.
        engine.pool.discard_preparation()
        return engine.run(make_cell(*arguments, **settings), suite.folder / "cell")

    return run
