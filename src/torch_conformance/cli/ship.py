"""`conformance ship` and `conformance verify`."""

import functools
import shlex
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.cli.question import with_question
from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.core.wording import outcome_text, plural
from torch_conformance.runner.question import Question
from torch_conformance.shipping.evidence import Evidence, Tensor

#: A signature with more tensors, as a decoder's cache has, is cut short.
MAX_TENSORS = 8
_progress = functools.partial(print, file=sys.stderr, flush=True)


@with_question
def ship(
    question: Question,
    out: Annotated[Path, typer.Option(help="The folder to make.", metavar="DIR")],
    no_recipes: Annotated[
        bool, typer.Option("--no-recipes", help="Do not search for recipes that get through.")
    ] = False,
    repair_seconds: options.RepairSeconds = None,
    json: options.Json = False,
) -> None:
    """Write the file to deploy on one backend, with evidence, test vectors and a script.

    Exits with 0 if the folder was written, 1 if no route works, and 2 if the model cannot be built.
    """
    from torch_conformance.shipping.ship import Ship

    _stop_as_on_ctrl_c()
    job = Ship(question, out, repair=not no_recipes, repair_seconds=repair_seconds, say=_progress)
    result = job.run()
    if job.evidence:
        _show(result, _shipped(result, job.evidence, out), json)
        return
    _show(result, _not_shipped(question, job.attempts), json)
    raise typer.Exit(2 if (result.status, result.stage) == (Status.INVALID, Stage.BUILD) else 1)


@functools.partial(with_question, source_option="--against")
def verify(
    question: Question,
    file: Annotated[Path, typer.Argument(help="A file, or ship's folder.", metavar="FILE")],
    match: Annotated[
        options.Names,
        typer.Option(help="Which input or output is which.", metavar="FILE_NAME=MODEL_NAME"),
    ] = None,
    without: Annotated[
        options.Names, typer.Option(help="A model's output that the file lacks.", metavar="NAME")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare an existing file, from ship or any other tool, with the model.

    Exits with 0 if it matches, 1 if not or if it cannot be run, and 2 for bad input.
    """
    from torch_conformance.shipping.verify import verify_file

    pairs = [text.rpartition("=") for text in match or ()]
    if not all(name and other for name, _, other in pairs):
        raise InputError("write --match FILE_NAME=MODEL_NAME, as in --match input.1=pixels.")
    _stop_as_on_ctrl_c()
    result = verify_file(file, question, {a: b for a, _, b in pairs}, without or ())
    matches = result.status in THROUGH and result.comparison is not None
    _show(result, _verified(result, file, question.source, matches), json)
    raise typer.Exit(int(not matches))


def _stop_as_on_ctrl_c() -> None:
    """A CI runner cancels with SIGTERM. The workers must end, and the drafts go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _show(result: Result, lines: Iterable[str], json: bool) -> None:
    print(*lines, sep="\n", file=sys.stderr if json else sys.stdout)
    if json:
        print(result.to_json())


def _shipped(result: Result, evidence: Evidence, out: Path) -> Iterator[str]:
    state = "" if evidence.executed else ", not executed on this host"
    yield f"Shipped {out / evidence.artifact}{state}"
    yield f"  Route:   {result.cell.partition('/')[2]}"
    yield f"  Inputs:  {_tensors(evidence.signature.inputs)}"
    yield f"  Outputs: {_tensors(evidence.signature.outputs)}"
    if ranges := evidence.signature.ranges.items():
        ends = (
            f"{name} from {low}" + (f" to {high}" if high else "") for name, (low, high) in ranges
        )
        yield f"  Ranges:  {', '.join(ends)}"
    yield from _errors(result)
    yield from _section("Recipes", [recipe.explanation for recipe in evidence.recipes])
    yield from _section("Notes", [x for x in result.notes if x not in evidence.not_verified])
    yield from _section("Not verified", evidence.not_verified)
    purpose = "run it with the runtime alone" if evidence.executed else "finish the check elsewhere"
    yield f"\nTo {purpose}: python {shlex.quote(str(out / 'run.py'))}"


def _not_shipped(question: Question, attempts: list[Result]) -> Iterator[str]:
    from torch_conformance.reporting.wording import failure_text

    yield "Nothing was shipped."
    for result in attempts:
        yield f"\n{failure_text(result)}"
        yield from (f"  {line}" for line in (result.repair.explanation if result.repair else ()))
    if any(result.status.is_failure for result in attempts):
        words = shlex.join([question.source, "--backend", question.backends[0]])
        yield f"\nFor logs and a reproducer: conformance check {words}"
    if all(one.shapes == "dynamic" and one.status.is_failure for one in attempts):
        yield "For a file that takes only the example's sizes, pass --shapes static."


def _verified(result: Result, file: Path, source: str, matches: bool) -> Iterator[str]:
    from torch_conformance.shipping.ship import not_verified

    if matches:
        emulated = " in emulation" if result.status is Status.CONVERTED else ""
        yield f"{file} matches {source}{emulated}"
    elif result.status.is_failure:
        yield f"{file} does not match {source}\n  {outcome_text(result)}: {result.message}"
    else:
        yield f"{file} was not compared with {source}: {result.message}"
    yield from _errors(result)
    gaps = list(not_verified(result)) if matches else []
    yield from _section("Notes", [note for note in result.notes if note not in gaps])
    yield from _section("Not verified", gaps)


def _errors(result: Result) -> Iterator[str]:
    if (comparison := result.comparison) is None:
        return
    figures = [plural(comparison.calls, "input set")]
    if comparison.max_error is not None:
        figures.append(f"largest error {comparison.max_error:.2g}")
    if comparison.relative_l2 is not None:
        figures.append(f"relative L2 error {comparison.relative_l2:.2g}")
    if comparison.sqnr_db is not None and result.quantization != "none":
        figures.append(f"SQNR {comparison.sqnr_db:.0f} dB")
    yield f"  Checked: {', '.join(figures)}"
    if comparison.samples:
        yield f"           {comparison.samples}"


def _tensors(tensors: list[Tensor]) -> str:
    shown = [
        f"{one.name} {one.dtype}[{', '.join('?' if x is None else str(x) for x in one.shape)}]"
        for one in tensors
        if one.shape is not None
    ]
    more = [f"and {len(shown) - MAX_TENSORS} more"] if len(shown) > MAX_TENSORS else []
    return ", ".join(shown[:MAX_TENSORS] + more)


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{heading}"
        yield from (f"  {line}" for line in lines)
