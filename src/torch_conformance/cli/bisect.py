"""`conformance bisect`."""

import json
import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.cli.explain import RunMatrix
from torch_conformance.core.errors import InputError
from torch_conformance.core.wording import outcome_of

if TYPE_CHECKING:
    from torch_conformance.runner.bisect.search import Finding
    from torch_conformance.runner.bisect.trial import Trial

_WHAT = (
    "A model, with --exporter and --backend. Or else a cell's id, after a matrix file, a run, "
    "two runs (older first) or a site (its last two nights)."
)


def bisect(
    what: Annotated[list[str], typer.Argument(help=_WHAT, metavar="SOURCE | RUN... CELL")],
    exporter: Annotated[
        str | None, typer.Option(help="With SOURCE: the exporter.", metavar="NAME")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(help="With SOURCE: the backend.", metavar="NAME")
    ] = None,
    package: Annotated[
        options.Names,
        typer.Option(help="Repeatable. Default: each whose version differs.", metavar="NAME"),
    ] = None,
    start: Annotated[
        options.Names,
        typer.Option("--from", help="One for each package. Default: the run's.", metavar="VERSION"),
    ] = None,
    end: Annotated[
        options.Names,
        typer.Option(
            "--to", help="Default: the later run's, or the installed one.", metavar="VERSION"
        ),
    ] = None,
    matrix: RunMatrix = None,
    as_json: options.Json = False,
) -> None:
    """Find the two neighbouring releases of a package between which a cell's outcome changes.

    Releases are installed aside, with uv. Exits with 0 if it finds them, and 1 if it does not.
    """
    from torch_conformance.cli.bisect_arguments import moves_of, target_of
    from torch_conformance.runner.bisect.search import Bisection, NotFound

    target = target_of(what, exporter, backend, matrix)
    moves = moves_of(target, package or [], start or [], end or [])
    bisection = Bisection(
        target.cell,
        announce=lambda text: typer.echo(text, err=as_json),
        report=_print_trial_record if as_json else _print_trial,
    )
    # A CI runner cancels with SIGTERM: stop as on Ctrl-C, which ends the trial.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        finding = bisection.run(moves)
    except NotFound as why:
        nothing = {"before": None, "after": None, "message": str(why)}
        typer.echo(json.dumps(nothing) if as_json else f"\n{why}")
        raise typer.Exit(1) from None
    except OSError as error:
        file = Path(error.filename) if error.filename else None
        raise InputError(f"cannot bisect: {error.strerror}.", file) from None
    ends = ["--package", finding.package, "--from", finding.before, "--to", finding.after]
    _print_finding(finding, shlex.join(["conformance", "bisect", *target.words, *ends]), as_json)


def _print_trial(package: str, version: str, trial: "Trial") -> None:
    if trial.result is None:
        typer.echo(f"  {package} {version} is skipped: {trial.skipped}")
    else:
        typer.echo(f"  {outcome_of(trial.result)}: {trial.result.message}".removesuffix(": "))


def _print_trial_record(package: str, version: str, trial: "Trial") -> None:
    outcome = outcome_of(trial.result) if trial.result else "skipped"
    message = trial.result.message if trial.result else trial.skipped
    record = {"package": package, "version": version, "outcome": outcome, "message": message}
    typer.echo(json.dumps(record))


def _print_finding(finding: "Finding", command: str, as_json: bool) -> None:
    from torch_conformance.runner.bisect.text import conclusion, issue_text, when_line

    issue, when = issue_text(finding, command), when_line(finding)
    if as_json:
        record = {
            "cell": finding.new.cell,
            "package": finding.package,
            "before": finding.before,
            "after": finding.after,
            "old": outcome_of(finding.old),
            "new": outcome_of(finding.new),
            "skipped": finding.skipped,
            "issue": issue,
            "when": when,
        }
        typer.echo(json.dumps(record))
        return
    typer.echo(f"\n{conclusion(finding)}.")
    if between := finding.skipped_between:
        typer.echo(f"It may have changed in a release that was skipped: {', '.join(between)}.")
    typer.echo(
        f"\nFor an upstream issue (`conformance minimize` writes a script for it):\n\n{issue}"
    )
    if when:
        typer.echo(f"For its entry in conformance/xfail/{finding.new.backend}.yaml:\n\n    {when}")
