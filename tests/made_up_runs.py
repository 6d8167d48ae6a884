"""Made-up runs, for what reads runs: other hosts, other nights, hostile text."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from torch_conformance.core.files import cell_folder
from torch_conformance.core.record import CellKey, Result
from torch_conformance.reporting.dashboard import site
from torch_conformance.reporting.runs.run import Environment, Run, RunHeader, Shard, read_run

FIRST_NIGHT = datetime(2026, 3, 1, 2, tzinfo=UTC)
_STAGES = {"pass": "compare", "unavailable": None, "invalid": "reference"}


def key(cell):
    model, exporter, backend, recipes, axes = re.fullmatch(
        r"(.+)/(.+)/([^+:]+)([^:]*):?(.*)", cell
    ).groups()
    fields = dict(axis.split("=") for axis in axes.split(":") if axis)
    names = {"model": model, "exporter": exporter, "backend": backend}
    return CellKey(cell=cell, recipes=recipes.split("+")[1:], **names, **fields)


def result(cell, status="pass", blocked_by=(), **fields):
    defaults = {
        "stage": _STAGES.get(status, "convert"),
        "verdict": "expected",
        "blockers": [{"op": op} for op in blocked_by],
        "folder": cell_folder(cell),
    }
    return Result(**key(cell).model_dump() | defaults | fields, status=status)


def run(
    *results,
    night=0,
    host="cpu",
    silent=(),
    shard=None,
    whole=(),
    matrix="matrix.yaml",
    commit=None,
    **header,
):
    """`silent` cells are planned and never report; `shard` is (index, count) of `whole`."""
    environment = Environment(
        started=FIRST_NIGHT + timedelta(days=night),
        host=host,
        os="macos" if host == "mac" else "linux",
        machine="x86_64",
        python="3.11.9",
        commit=commit,
    )
    written = RunHeader(
        id=f"{host}-{night}-{shard}",
        environment=environment,
        matrix=matrix,
        planned=[key(cell) for cell in (*(result.cell for result in results), *silent)],
        shard=shard and Shard(index=shard[0], count=shard[1], whole=list(map(key, whole))),
        **header,
    )
    return Run(Path("nowhere"), written, list(results))


def store(run, folder, log="the log"):
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(run.header.model_dump_json(by_alias=True))
    (folder / "results.jsonl").write_text("".join(f"{r.to_json()}\n" for r in run.results))
    for result in run.results:
        (folder / cell_folder(result.cell)).mkdir(parents=True)
        (folder / cell_folder(result.cell) / "log.txt").write_text(log)
    return read_run(folder)


def publish(*arguments, **options):
    """What the site shows afterwards."""
    return site.publish(*arguments, **options)[1]
