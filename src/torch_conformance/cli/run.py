"""`conformance run`."""

from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.loading import default_matrix
from torch_conformance.suite.plan import make_plan, parse_shard


def run(
    matrix: options.MatrixFile = None,
    model: options.Models = None,
    exporter: options.Exporters = None,
    backend: options.Backends = None,
    device: options.Devices = None,
    tag: options.Tags = None,
    cell: options.Cells = None,
    shard: options.ShardText = None,
    night: options.Night = None,
    workers: options.Workers = "1",
    tx: Annotated[
        options.Names,
        typer.Option("--tx", help="A remote pytest-xdist worker. Repeatable.", metavar="SPEC"),
    ] = None,
    no_cache: options.NoCache = False,
    measure: options.Measure = False,
    repair_seconds: options.RepairSeconds = None,
    require: Annotated[bool, typer.Option("--require", help="Fail unavailable cells.")] = False,
    report_only: options.ReportOnly = False,
    keep_artifacts: Annotated[
        bool, typer.Option("--keep-artifacts", help="Keep large files of passing cells too.")
    ] = False,
    resume: options.Resume = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Run the cells through pytest, and write results.jsonl and index.html."""
    from torch_conformance.cli.session import run_folder, run_session
    from torch_conformance.plugin.request import Request

    count = options.worker_count(workers)
    if measure and tx:
        raise InputError("--measure times this machine, so it does not go with --tx.")
    request = Request(
        matrix=matrix or default_matrix(),
        out=run_folder(out, resume=resume),
        filters=options.filters(model, exporter, backend, device, tag, cell),
        shard=parse_shard(shard),
        require=require,
        report_only=report_only,
        cache=not no_cache,
        keep_artifacts=keep_artifacts,
        resume=resume,
        measure=measure,
        repair_seconds=repair_seconds,
        night=night,
    )
    plan = make_plan(request.matrix, request.filters, request.shard)
    raise typer.Exit(run_session(request, plan, count, tx or [], json=json))
