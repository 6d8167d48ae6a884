"""`conformance check`."""

import signal
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.cli.question import with_question
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.runner.question import Question


@with_question
def check(
    question: Question,
    no_recipes: Annotated[
        bool, typer.Option("--no-recipes", help="Do not search for recipes that get through.")
    ] = False,
    repair_seconds: options.RepairSeconds = None,
    measure: options.Measure = False,
    workers: options.Workers = "auto",
    no_cache: options.NoCache = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Take one model along every route, and say where it can be deployed.

    Exits with 0 if no route fails as it is, 1 if one does or none could run, and 2 if the model
    cannot be built.
    """
    from torch_conformance.cli.check_report import CheckReport
    from torch_conformance.reporting.runs.writer import default_folder
    from torch_conformance.runner.check import Check, CheckSettings

    settings = CheckSettings(
        options.worker_count(workers),
        cache=not no_cache,
        repair=not no_recipes,
        repair_seconds=repair_seconds,
        measure=measure,
    )
    report = CheckReport(json=json)
    job = Check(question, out or default_folder(), settings, report.cell_ended, report.progress)
    # A CI runner cancels with SIGTERM: stop as on Ctrl-C, which ends the workers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with report.running():
        run = job.run()
    report.summary(run, {cell.id for cell, _ in job.deciding()})
    if any(one.status is Status.INVALID and one.stage is Stage.BUILD for one in run.results):
        raise typer.Exit(2)
    statuses = [result.status for result in run.results]
    failed = any(status.is_failure for status in statuses)
    raise typer.Exit(int(failed or not any(status in THROUGH for status in statuses)))
