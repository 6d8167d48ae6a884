"""`conformance ship` and `conformance verify`."""

import functools
import shlex
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.cli.question import with_question
from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.core.wording import outcome_text, plural, starred
from torch_conformance.runner.question import Question
from torch_conformance.runner.routes import stops_every_route
from torch_conformance.shipping.evidence import Evidence, Tensor

#: A longer list, such as the tensors of a decoder's cache, is cut short.
MAX_LISTED = 8
_progress = functools.partial(print, file=sys.stderr, flush=True)


@with_question
def ship(
    question: Question,
    out: Annotated[Path, typer.Option(help="The folder to make.", metavar="DIR")],
    no_recipes: Annotated[
        bool, typer.Option("--no-recipes", help="Do not search for recipes that get through.")
    ] = False,
    repair_seconds: options.RepairSeconds = None,
    no_cache: options.NoCache = False,
    json: options.Json = False,
) -> None:
    """Write the file to deploy on one backend, with evidence, test vectors and a script.

    Exits with 0 if the folder was written, 1 if no route works, and 2 for bad input, a model
    that cannot be built or whose weights are made up, or a full disk.
    """
    from torch_conformance.shipping.ship import Ship

    _stop_as_on_ctrl_c()
    job = Ship(
        question,
        out,
        repair=not no_recipes,
        repair_seconds=repair_seconds,
        cache=not no_cache,
        say=_progress,
    )
    result = job.run()
    if job.shipped:
        _show(result, _shipped(job.shipped, out), json)
        return
    _show(result, _not_shipped(question, [*job.attempts.values()], job.fixed_sizes), json)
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
    _show(result, _verified(result, file, question.source), json)
    raise typer.Exit(int(result.status not in THROUGH))


def _stop_as_on_ctrl_c() -> None:
    """A CI runner cancels with SIGTERM. The workers must end, and the drafts go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _show(result: Result, lines: Iterable[str], json: bool) -> None:
    print(*lines, sep="\n", file=sys.stderr if json else sys.stdout)
    if json:
        print(result.to_json())


def _shipped(shipped: Mapping[Path, Evidence], out: Path) -> Iterator[str]:
    for folder, evidence in shipped.items():
        yield from _shipped_file(evidence, folder)
        yield ""
    executed = shipped[out].executed
    purpose = "run it with the runtime alone" if executed else "finish the check elsewhere"
    yield f"To {purpose}: python {shlex.quote(str(out / 'run.py'))}"


def _shipped_file(evidence: Evidence, folder: Path) -> Iterator[str]:
    result, signature = evidence.result, evidence.signature
    assert result is not None
    state = "" if evidence.executed else ", not executed on this host"
    yield f"Shipped {folder / evidence.artifact}{state}"
    yield f"  Route:   {result.cell.partition('/')[2]}"
    yield f"  Status:  {outcome_text(result)}"
    yield f"  Inputs:  {_tensors(signature.inputs)}"
    yield f"  Outputs: {_tensors(signature.outputs)}"
    for heading, ends in (("Ranges:", signature.ranges), ("Values:", signature.values)):
        if ends:
            yield f"  {heading}  {', '.join(_between(name, *own) for name, own in ends.items())}"
    for name, reason in signature.checks.items():
        yield f"  Refuses: if {name} is negative, {reason}"
    yield from _errors(result)
    if delegation := result.delegation:
        layers = list(dict.fromkeys(one.module or one.op for one in delegation.left))
        rest = f"; on the host: {_first_few(layers)}" if layers else ""
        yield f"  Runs:    {delegation}{rest}"
    if (speed := result.measurements) and speed.latency_seconds and speed.eager_latency_seconds:
        both = speed.latency_seconds, speed.eager_latency_seconds
        own, eager = (float(f"{seconds * 1e3:.3g}") for seconds in both)
        threads = plural(speed.threads, "thread")
        yield f"  Speed:   {own:g} ms a call, and {eager:g} ms in eager PyTorch, on {threads}"
    yield from _section("Recipes", [recipe.explanation for recipe in evidence.recipes])
    yield from _section("Notes", [x for x in result.notes if x not in evidence.not_verified])
    yield from _section("Not verified", evidence.not_verified)


def _between(name: str, low: float | None, high: float | None) -> str:
    ends = (f"{word} {end}" for word, end in (("from", low), ("to", high)) if end is not None)
    return " ".join([name, *ends])


def _not_shipped(question: Question, attempts: list[Result], fixed_sizes: str) -> Iterator[str]:
    from torch_conformance.reporting.wording import failure_text

    yield "Nothing was shipped."
    for result in attempts:
        yield f"\n{failure_text(result)}"
        yield from (f"  {line}" for line in (result.repair.explanation if result.repair else ()))
    failures = [result for result in attempts if result.status.is_failure]
    # A route that was refused at once has no log.
    if any(result.seconds for result in failures):
        words = [question.source, "--backend", question.backends[0]]
        words += [x for axis, own in question.axes.items() for x in (f"--{axis}", own[0])]
        words += [x for name, size in question.sizes.items() for x in ("--size", f"{name}={size}")]
        words += [x for option in question.options for x in ("--option", option)]
        yield f"\nFor logs and a reproducer: conformance check {shlex.join(words)}"
    too_narrow = any(one.failure and one.failure.needs_another_form for one in failures)
    if fixed_sizes and failures and not too_narrow and not any(map(stops_every_route, failures)):
        yield (
            f"\nFor a file with fixed sizes, choose them as in {fixed_sizes}, or pass --shapes "
            "static for the example's. --size NAME=MIN:MAX narrows a dimension."
        )


def _verified(result: Result, file: Path, source: str) -> Iterator[str]:
    from torch_conformance.shipping.completion import not_verified

    if matches := result.status in THROUGH:
        emulated = " in emulation" if result.status is Status.CONVERTED else ""
        yield f"{file} {starred('matches', result)} {source}{emulated}"
    elif result.status.is_failure:
        yield f"{file} does not match {source}\n  {outcome_text(result)}: {result.message}"
    else:
        yield f"{file} was not compared with {source}: {result.message}"
    yield from _errors(result)
    gaps = list(not_verified(result)) if matches else []
    yield from _section("Notes", [note for note in result.notes if note not in gaps])
    yield from _section("Not verified", gaps)
    if result.status.is_failure and result.shapes == "dynamic" and result.stage is not Stage.LOAD:
        yield "\nIf the file is meant for fewer sizes, say which with --size or --shapes static."


def _errors(result: Result) -> Iterator[str]:
    if (comparison := result.comparison) is None:
        return
    figures = [plural(comparison.calls, "input set")]
    if comparison.fidelity:
        # The other errors are against the narrow model, which is not what the user has.
        yield f"  Keeps:   {comparison.fidelity}"
    else:
        if comparison.max_error is not None:
            figures.append(f"largest error {comparison.max_error:.2g}")
        if comparison.relative_l2 is not None:
            figures.append(f"relative L2 error {comparison.relative_l2:.2g}")
    yield f"  Checked: {', '.join(figures)}"
    if comparison.samples and (not comparison.fidelity or comparison.samples.metric is not None):
        yield f"           {comparison.samples}"


def _tensors(tensors: list[Tensor]) -> str:
    shown = [
        f"{one.name} {one.dtype}[{', '.join(map(str, one.shape))}]"
        for one in tensors
        if one.shape is not None
    ]
    return _first_few(shown)


def _first_few(items: list[str]) -> str:
    more = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return ", ".join(items[:MAX_LISTED] + more)


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{heading}"
        yield from (f"  {line}" for line in lines)
