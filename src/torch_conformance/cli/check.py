"""`conformance check`."""

import signal
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.vocabulary import THROUGH, Stage, Status

SOURCES = "file.py:function, module:function, file.pt2, hf:NAME, torchvision:NAME or timm:NAME."


def check(
    source: Annotated[str, typer.Argument(help=SOURCES, metavar="SOURCE")],
    exporter: options.Exporters = None,
    backend: options.Backends = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.", metavar="NAME")] = "cpu",
    no_recipes: Annotated[
        bool, typer.Option("--no-recipes", help="Do not search for recipes that get through.")
    ] = False,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code in an hf: repository.")
    ] = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Take one model along every route, and say where it can be deployed.

    Exits with 0 if no route fails as it is, 1 if one does or none could run, and 2 if the model
    cannot be built.
    """
    from torch_conformance.cli.check_report import CheckReport
    from torch_conformance.reporting.runs.writer import default_folder
    from torch_conformance.runner.check import Check, Question

    question = Question(
        source, exporter or (), backend or (), device, not no_recipes, trust_remote_code
    )
    job = Check(question, out or default_folder())
    report = CheckReport(json=json)
    # A CI runner cancels with SIGTERM: stop as on Ctrl-C, which ends the workers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report.started(len(job.cells))
    run = job.run(report.cell_ended, report.remark)
    report.summary(run, job.code, searched=question.find_recipes)

    statuses = [result.status for result in run.results]
    if statuses[-1] is Status.INVALID and run.results[-1].stage is Stage.BUILD:
        raise typer.Exit(2)
    failed = any(status.is_failure for status in statuses)
    raise typer.Exit(int(failed or not any(status in THROUGH for status in statuses)))
