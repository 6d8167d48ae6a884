"""What `conformance check` prints. Text from tools is never read as markup."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torch_conformance.cli.terminal import STYLES
from torch_conformance.core.files import LOG
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.core.wording import blocker_text, outcome_text
from torch_conformance.reporting.runs.run import Run
from torch_conformance.runner.check import stops_every_route

MAX_BLOCKERS = 10


class CheckReport:
    def __init__(self, *, json: bool) -> None:
        self._json = json
        self._console = Console(stderr=json, markup=False, highlight=False, emoji=False)
        self._aside = Console(stderr=True, markup=False, highlight=False, emoji=False)

    def started(self, routes: int) -> None:
        self.remark(f"Checking {routes} route{'s' * (routes != 1)}")

    def remark(self, text: str) -> None:
        self._aside.print(text, style="dim", soft_wrap=True)

    def cell_ended(self, result: Result) -> None:
        if self._json:
            print(result.to_json(), flush=True)
        self.remark(f"{outcome_text(result):<20} {result.cell}")

    def summary(self, run: Run, code: Mapping[str, str], *, searched: bool) -> None:
        last = run.results[-1]
        if stops_every_route(last):
            words = f"error: no route was tried, as the model is {outcome_text(last)}"
            self._aside.print(f"{words}: {last.message}", style="red", soft_wrap=True)
            self.remark(f"Log: {run.folder / str(last.folder) / LOG}")
            return
        plain = [result for result in run.results if not result.recipes]
        # Wider than a narrow terminal, rather than wrapped.
        self._console.width = max(self._console.width, 160)
        self._console.print(_table(plain))
        for note in _shared_notes(plain):
            self._say(f"Note: {note}")
        self._blockers([result for result in plain if result.status.is_failure])
        self._say("\nWhere it can be deployed", "bold")
        backends = sorted({result.backend for result in plain})
        for backend in backends:
            own = [result for result in run.results if result.backend == backend]
            self._say(f"  {backend:<{max(map(len, backends))}}  {_answer(own, searched)}")
        for cell, lines in code.items():
            self._say(f"\nThe recipes of {cell}, in your own export script", "bold")
            self._say(textwrap.indent(lines, "  "))
        if failed := [result for result in plain if result.status.is_failure]:
            words = shlex.join([str(run.folder), failed[0].cell])
            self._say(f"\nMore on a route: conformance explain {words}")
        self._say(f"\nReport: {run.folder / 'index.html'}")

    def _blockers(self, failed: Sequence[Result]) -> None:
        alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for result in failed:
            lines = [blocker_text(blocker) for blocker in result.blockers[:MAX_BLOCKERS]]
            if (more := len(result.blockers) - MAX_BLOCKERS) > 0:
                lines.append(f"and {more} more")
            alike[f"{outcome_text(result)}: {result.message}", *lines].append(
                f"{result.exporter}/{result.backend}"
            )
        if alike:
            self._say("\nWhat blocks it", "bold")
        for (message, *blockers), routes in alike.items():
            self._say(f"  {', '.join(routes)}: {message}")
            for blocker in blockers:
                self._say(f"    {blocker}")

    def _say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style, soft_wrap=True)


def _table(results: Sequence[Result]) -> Table:
    words = {
        (one.backend, one.exporter): Text(outcome_text(one), STYLES.get(one.status, "yellow"))
        for one in results
    }
    exporters = sorted({exporter for _, exporter in words})
    table = Table("backend", *exporters, box=box.SIMPLE_HEAD)
    for backend in sorted({backend for backend, _ in words}):
        table.add_row(backend, *(words.get((backend, exporter), "") for exporter in exporters))
    return table


def _shared_notes(results: Sequence[Result]) -> list[str]:
    """A note that every route has is about the model."""
    tried = [result.notes for result in results if result.stage is not None]
    return [note for notes in tried[:1] for note in notes if all(note in one for one in tried)]


def _answer(results: Sequence[Result], searched: bool) -> str:
    """For one backend."""
    for status in THROUGH:
        if through := [result for result in results if result.status is status]:
            routes = " or ".join(
                one.exporter + (f" with recipes {', '.join(one.recipes)}" if one.recipes else "")
                for one in through
            )
            if status is Status.PASS:
                return f"yes, by {routes}"
            return f"converts by {routes}, but {through[0].message}"
    if all(result.status is Status.UNAVAILABLE for result in results):
        return f"not tried: {results[0].message}"
    return "no, and no known recipe gets it through" if searched else "not as it is"
