"""What `conformance check` prints. Text from tools is never read as markup."""

import contextlib
import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from rich.console import Console
from rich.status import Status as Spinner
from rich.text import Text

from torch_conformance.cli.measurements import measurement_table
from torch_conformance.cli.terminal import STYLES
from torch_conformance.core.files import EXPORT_SCRIPT, LOG
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.core.wording import outcome_text, plural, starred
from torch_conformance.reporting.runs.run import Run
from torch_conformance.runner.routes import stops_every_route, target_of
from torch_conformance.suite.matrix.loading import MATRIX_NAME

#: How many different failures are shown, and how much of each. `explain` has the rest.
MAX_FAILURES = 6
MAX_MESSAGE = 240


class CheckReport:
    """Progress on standard error. Then the answer, and below it the reasons."""

    def __init__(self, *, json: bool) -> None:
        self._json = json
        self._console = Console(stderr=json, markup=False, highlight=False, emoji=False)
        self._aside = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._spinner = Spinner("", console=self._aside)
        self._ended = 0

    def running(self) -> contextlib.AbstractContextManager[object]:
        return self._spinner if self._aside.is_terminal else contextlib.nullcontext()

    def progress(self, text: str) -> None:
        """In a terminal each line replaces the last, so that the answer stays on the screen."""
        if self._aside.is_terminal:
            self._spinner.update(Text(f"{self._ended} done. {text}", "dim"))
        else:
            self._aside.print(text, soft_wrap=True)

    def cell_ended(self, result: Result) -> None:
        self._ended += 1
        self.progress(f"{outcome_text(result):<20} {result.cell}")

    def summary(self, run: Run, deciding: Set[str]) -> None:
        """`deciding` has the ids of the cells that the answer rests on."""
        if self._json:
            print("\n".join(result.to_json() for result in run.results), flush=True)
        folder = _nearby(run.folder)
        tried = [result for result in run.results if result.stage is not None]
        if tried and all(map(stops_every_route, tried)):
            words = f"error: no route was tried, as the model is {outcome_text(tried[0])}"
            self._aside.print(f"{words}: {tried[0].message}", style="red", soft_wrap=True)
            self._aside.print(f"Log: {folder / str(tried[0].folder) / LOG}", soft_wrap=True)
            return
        results = [result for result in run.results if result.cell in deciding]
        self._answers(results, run.results)
        if (table := measurement_table(run.results)) is not None:
            # Wider than a narrow terminal, rather than wrapped.
            Console(stderr=self._json, width=1000, markup=False, emoji=False).print(table)
        self._section("Keep in mind", list(_caveats(results)))
        self._section("Recipes", list(_recipes(results, folder)))
        failed = _failures_by_importance(results, run.results)
        self._section("What fails as it is", _failure_lines(failed))
        self._say("")
        if failed:
            words = shlex.join([str(folder), failed[0].cell])
            self._say(f"More on a failure: conformance explain {words}")
        self._say(f"Every route, and the files that passed: {folder / 'index.html'}")

    def _answers(self, results: Sequence[Result], every: Sequence[Result]) -> None:
        targets: dict[tuple[str, ...], list[Result]] = defaultdict(list)
        for result in sorted(results, key=target_of):
            targets[target_of(result)].append(result)
        changed = [result.changed_axes().items() for result in results]
        common = {axis for axis in changed[0] if all(axis in axes for axes in changed)}
        tested = f" ({', '.join(map('='.join, sorted(common)))})" if common else ""
        self._say(f"Where {results[0].model} can be deployed{tested}", "bold")
        absent = {t: own for t, own in targets.items() if all(one.stage is None for one in own)}
        if len(absent) in (1, len(targets)):
            absent = {}
        rows = []
        for own in (own for target, own in targets.items() if target not in absent):
            axes = [f"{a}={v}" for a, v in own[0].changed_axes().items() if (a, v) not in common]
            rows.append((" ".join([own[0].backend, *axes]), _answer(own, every)))
        for name, answer in rows:
            self._say(Text(f"  {name:<{max(len(name) for name, _ in rows)}}  ") + answer)
        if absent:
            names = ", ".join(dict.fromkeys(target[0] for target in absent))
            self._say(f"  Not on this host (see conformance doctor): {names}", "dim")

    def _section(self, heading: str, lines: Sequence[str]) -> None:
        if lines:
            self._say(f"\n{heading}", "bold")
            self._say("\n".join(f"  {line}" for line in dict.fromkeys(lines)))

    def _say(self, text: str | Text, style: str | None = None) -> None:
        self._console.print(text, style=style, soft_wrap=True)


def _answer(own: Sequence[Result], every: Sequence[Result]) -> Text:
    """For one backend."""
    for status in THROUGH:
        if through := [result for result in own if result.status is status]:
            routes = " or ".join(map(_route, through))
            if status is Status.PASS:
                word = starred("yes", min(through, key=lambda one: len(one.caveats)))
                return Text.assemble((word, STYLES[status]), f", by {routes}")
            return Text.assemble(
                ("converts", STYLES[status]), f" by {routes}, but was not executed"
            )
    if not any(result.status.is_failure for result in own):
        return Text(f"not tried: {own[0].message}", "dim")
    searches = [result.repair for result in own if result.repair]
    if any(search.out_of_time for search in searches):
        text = "not as it is, and the search ran out of time: raise --repair-seconds"
    else:
        text = "no, and no recipe was found" if searches else "not as it is"
    static = target_of(own[0].model_copy(update={"shapes": "static"}))
    if sizes := next((search.sizes for search in searches if search.sizes), None):
        text += f" (it does get through with --size {' --size '.join(sizes)})"
    elif any(one.status in THROUGH and target_of(one) == static for one in every):
        text += " (it does get through with fixed shapes)"
    return Text(text, "yellow")


def _route(result: Result) -> str:
    recipes = f" with recipes {', '.join(result.recipes)}" if result.recipes else ""
    fidelity = result.comparison and result.comparison.fidelity
    facts = [str(fact) for fact in (fidelity, result.delegation) if fact]
    facts += [f"{name} {amount:,.0f}" for name, amount in result.resources.items()]
    return f"{starred(result.exporter, result)}{recipes}" + (
        f" ({'; '.join(facts)})" if facts else ""
    )


def _caveats(results: Sequence[Result]) -> Iterator[str]:
    """The notes that are about the model, and what each pass rests on."""
    notes = [result.notes for result in results if result.stage is not None]
    shared = [note for own in notes[:1] for note in own if all(note in one for one in notes)]
    yield from shared
    routes: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if result.status in THROUGH and result.comparison:
            samples = [str(result.comparison.samples)] if result.comparison.samples else []
            for line in (*result.comparison.caveats, *samples):
                routes[line].append(_short_id(result))
    yield from (f"{', '.join(own)}: {line}" for line, own in routes.items() if line not in shared)


def _recipes(results: Sequence[Result], folder: Path) -> Iterator[str]:
    found = {result.repair_of: result for result in results if result.repair_of}
    repairs = [(one, one.repair) for one in results if one.repair and one.cell in found]
    yield from (line for _, repair in repairs for line in repair.explanation)
    for failed, repair in repairs:
        if repair.script:
            script = folder / str(found[failed.cell].folder) / EXPORT_SCRIPT
            yield f"The export script for {failed.backend}: {script}"
    if repairs:
        yield f"To replay them with no search: the include lines of {folder / MATRIX_NAME}"


def _failures_by_importance(results: Sequence[Result], every: Sequence[Result]) -> list[Result]:
    """First those of the backends that nothing reaches, then those that needed recipes."""
    reached = {target_of(one) for one in results if one.status in THROUGH}
    failed = [result for result in every if result.status.is_failure]
    return sorted(
        failed, key=lambda one: (one not in results, target_of(one) in reached, not one.repair)
    )


def _failure_lines(failed: Sequence[Result]) -> list[str]:
    alike: dict[str, list[Result]] = defaultdict(list)
    for result in failed:
        alike[f"{outcome_text(result)}: {result.message}"].append(result)
    lines = []
    for message, results in list(alike.items())[:MAX_FAILURES]:
        short = textwrap.shorten(message, MAX_MESSAGE, placeholder=" ...")
        lines.append(f"{', '.join(map(_short_id, results))}: {short}")
        for result in results:
            if result.repair and result.repair.recipes is None:
                said = [result.diagnosis_note, *result.repair.explanation]
                fresh = (line for line in said if line and not line.endswith(result.message))
                lines += [f"  {line}" for line in fresh]
    if more := sum(map(len, list(alike.values())[MAX_FAILURES:])):
        lines.append(f"and {plural(more, 'more route')}")
    return lines


def _nearby(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _short_id(result: Result) -> str:
    return result.cell.partition("/")[2]
