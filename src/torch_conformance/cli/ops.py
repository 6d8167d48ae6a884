"""`conformance ops`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.axes import VALUES
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.sources.ops.catalog import DTYPES, installed_ops
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import load_matrix
from torch_conformance.suite.matrix.op_cells import dtype_of, op_matrix
from torch_conformance.suite.plan import make_plan, parse_shard


def _several(flag: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, help=f"{text} Repeatable.", metavar="NAME")  # type: ignore[no-any-return]


def ops(
    backend: Annotated[list[str], _several("--backend", "Any installed backend.")],
    op: Annotated[
        options.Names, _several("--op", "OpInfo's name, such as div, nn.LSTM or 'pattern.*'.")
    ] = None,
    dtype: Annotated[
        options.Names, _several("--dtype", "float32 (the default), float16, int64 or bool.")
    ] = None,
    shapes: Annotated[
        options.Names, _several("--shapes", "static (the default) or dynamic.")
    ] = None,
    exporter: Annotated[
        options.Names, _several("--exporter", "Default: the first that fits the backend.")
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Search for recipes where a result is wrong.")
    ] = False,
    repair_seconds: options.RepairSeconds = None,
    shard: options.ShardText = None,
    night: options.Night = None,
    workers: options.Workers = "1",
    no_cache: options.NoCache = False,
    report_only: options.ReportOnly = False,
    resume: options.Resume = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Test a backend on every op that PyTorch has samples for, and list its silent faults."""
    from torch_conformance.cli.session import run_folder, run_session
    from torch_conformance.plugin.request import Request

    count, part, file = options.worker_count(workers), parse_shard(shard), op_matrix()
    dtypes = _known("dtype", dtype or DTYPES[:1], DTYPES)
    kinds = _known("shapes", shapes or ["static"], VALUES["shapes"])
    cells = load_matrix(file, Filters(backend=backend, exporter=exporter or ())).cells
    _require_installed(cells)
    names = {name for given in op or ["*"] for name in _ops_named(given, dtypes)}
    ids = [
        cell.id
        for cell in cells
        if cell.model in names and dtype_of(cell.axes) in dtypes and cell.axes.shapes in kinds
    ]
    request = Request(
        matrix=file,
        out=run_folder(out, resume=resume),
        filters=Filters(backend=backend, exporter=exporter or (), cell=ids),
        shard=part,
        report_only=report_only,
        cache=not no_cache,
        resume=resume,
        repair_faults=repair,
        repair_seconds=repair_seconds,
        night=night,
    )
    plan = make_plan(file, request.filters, part)
    raise typer.Exit(run_session(request, plan, count, [], json=json))


def _known(option: str, given: Sequence[str], valid: Sequence[str]) -> Sequence[str]:
    for name in given:
        if name not in valid:
            raise InputError(f"--{option}: {unknown_name('value', name, valid)}")
    return given


def _require_installed(cells: Sequence[Cell]) -> None:
    """Hundreds of unavailable cells would end with exit status 0, having tested nothing."""
    for cell in {(one.exporter, one.backend): one for one in cells}.values():
        if reason := why_unavailable(cell):
            raise InputError(reason)


def _ops_named(given: str, dtypes: Sequence[str]) -> list[str]:
    """A name stands for all its variants, as `div` does for `div.floor_rounding`."""
    pattern = given.removeprefix("aten.")
    named = [op for op in installed_ops() if fnmatchcase(op.name, pattern) or op.family == pattern]
    if not named:
        raise InputError(f"--op: {unknown_name('op', given, [op.name for op in installed_ops()])}")
    if not (kept := [op for op in named if not op.why_left_out]):
        raise InputError(f"--op: {given} is left out, because {named[0].why_left_out}.")
    if not any(dtype in op.dtypes for op in kept for dtype in dtypes):
        takes = ", ".join(kept[0].dtypes) or "none of the suite's types"
        raise InputError(
            f"--op: PyTorch has no {given} in {' or '.join(dtypes)}. It takes {takes}."
        )
    return [op.name for op in kept]
