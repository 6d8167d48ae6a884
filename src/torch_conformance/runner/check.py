"""One model on every route, with no matrix file of the user's."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from torch_conformance.contracts import registry
from torch_conformance.core.axes import VALUES
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.files import cell_folder, write_atomically
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.repair.search import search_recipes
from torch_conformance.reporting.dashboard.site import write_run_page
from torch_conformance.reporting.runs.environment import new_header
from torch_conformance.reporting.runs.run import HEADER, Run
from torch_conformance.reporting.runs.writer import RunWriter
from torch_conformance.runner.cells import CellRunner
from torch_conformance.sources.source import LIBRARIES, SAVED_SUFFIX, name_source
from torch_conformance.suite.matrix.cell import Cell, fits
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import MATRIX_NAME
from torch_conformance.suite.plan import Plan, make_plan

#: Tells a matrix file that may be replaced from one that somebody wrote.
STAMP = "# Written by `conformance check`.\n"


@dataclass(frozen=True)
class Question:
    source: str
    #: Every one that is registered, where empty.
    exporters: Sequence[str] = ()
    backends: Sequence[str] = ()
    device: str = "cpu"
    find_recipes: bool = False
    trust_remote_code: bool = False


def model_name(spec: str) -> str:
    """What the model is called in cell ids: its file, module or name in its library."""
    prefix, _, name = spec.partition(":")
    if prefix in LIBRARIES:
        name = Path(name).name
    elif spec.endswith(SAVED_SUFFIX):
        name = Path(spec).stem
    else:
        name = Path(spec.rpartition(":")[0]).name.removesuffix(".py")
    return re.sub(r"[^\w.-]|^[.-]", "_", name, flags=re.ASCII) or "model"


def matrix_for(question: Question) -> dict[str, Any]:
    """Raises InputError, before anything is written."""
    try:
        source = name_source(question.source, Path.cwd())
    except ValueError as error:
        raise InputError(str(error)) from None
    if question.device not in VALUES["device"]:
        raise InputError(unknown_name("device", question.device, VALUES["device"]))
    exporters = question.exporters or list(registry.entries("exporter"))
    backends = question.backends or list(registry.entries("backend"))
    routes = [(e, b) for e in exporters for b in backends if fits(e, b, question.device)]
    for position, named in enumerate((question.exporters, question.backends)):
        for name in set(named) - {route[position] for route in routes}:
            raise InputError(f"{name} is on none of these routes: {_needs(backends)}.")
    model: dict[str, Any] = {"source": source.spec, "folder": str(source.folder)}
    if question.trust_remote_code:
        model["trust_remote_code"] = True
    return {
        "models": {model_name(source.spec): model},
        "exporters": list(dict.fromkeys(exporter for exporter, _ in routes)),
        "backends": list(dict.fromkeys(backend for _, backend in routes)),
        "devices": [question.device],
    }


def _needs(backends: Sequence[str]) -> str:
    return "; ".join(
        f"{name} takes {' or '.join(sorted(kind.takes))}, on {' or '.join(kind.devices)}"
        for name, kind in zip(backends, map(registry.backend_class, backends), strict=True)
    )


class Check:
    """Leaves an ordinary run in `out`, with the matrix file that repeats it."""

    def __init__(self, question: Question, out: Path) -> None:
        self._question = question
        self._matrix = matrix_for(question)
        self._file = out.resolve() / MATRIX_NAME
        try:
            if self._file.exists() and not self._file.read_bytes().startswith(STAMP.encode()):
                problem = f"holds a {MATRIX_NAME}, which is left alone. Choose another --out."
                raise InputError(problem, out)
            out.mkdir(parents=True, exist_ok=True)
            self._plan = self._write_matrix()
        except OSError as error:
            problem = f"cannot be written: {error.strerror}. Choose another --out."
            raise InputError(problem, out) from None
        self.cells = self._plan.cells
        #: By cell id, the code that applies its recipes in the user's own export script.
        self.code: dict[str, str] = {}

    def run(
        self,
        on_result: Callable[[Result], None] = lambda result: None,
        say: Callable[[str], None] = lambda text: None,
    ) -> Run:
        header = new_header(self._file, [cell.key for cell in self.cells])
        writer = RunWriter(self._file.parent, header)
        run = writer.run
        try:
            with CellRunner(WorkerPool(1, self.cells)) as runner:
                for result in self._results(runner, run, say):
                    writer.append(result)
                    on_result(result)
            # Recipes added cells, and a model that is invalid cut the plan short.
            ran = {result.cell for result in run.results}
            header.planned = [cell.key for cell in self._plan.cells if cell.id in ran]
            write_atomically(run.folder / HEADER, header.model_dump_json(by_alias=True).encode())
            write_run_page(run)
        finally:
            writer.close()
        return run

    def _results(
        self, runner: CellRunner, run: Run, say: Callable[[str], None]
    ) -> Iterator[Result]:
        for cell in self.cells:
            yield (result := self._run_cell(runner, cell))
            if stops_every_route(result):
                return
        if not self._question.find_recipes:
            return
        plain = list(zip(self.cells, run.results, strict=True))
        for backend in self._matrix["backends"]:
            own = [(cell, result) for cell, result in plain if cell.backend == backend]
            if any(result.status in THROUGH for _, result in own):
                continue
            failed = [(cell, result) for cell, result in own if result.status.is_failure]
            # The exporter that got furthest has least to mend.
            failed.sort(key=lambda pair: -(pair[1].stage or Stage.BUILD).position)
            for cell, result in failed:
                if (way := search_recipes(runner.run, cell, result, say=say)).found:
                    self.code[way.cell.id] = way.code()
                    yield self._run_cell(runner, self._include(way.cell))
                    break

    def _include(self, cell: Cell) -> Cell:
        recipes = [recipe.name for recipe in cell.recipes]
        entry = {"exporter": cell.exporter, "backend": cell.backend, "recipes": recipes}
        self._matrix.setdefault("include", []).append(entry)
        self._plan = self._write_matrix()
        return cell

    def _write_matrix(self) -> Plan:
        text = io.StringIO()
        yaml = YAML()
        yaml.width = 4096
        yaml.dump(self._matrix, text)
        write_atomically(self._file, (STAMP + text.getvalue()).encode())
        return make_plan(self._file, Filters(device=[self._question.device]))

    def _run_cell(self, runner: CellRunner, cell: Cell) -> Result:
        return self._plan.concluded(runner.run(cell, self._file.parent / cell_folder(cell.id)))


def stops_every_route(result: Result) -> bool:
    """Whether the model itself, and not this route, is what does not work."""
    return result.stage in (Stage.BUILD, Stage.REFERENCE)
