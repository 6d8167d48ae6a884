"""Live progress and the closing table. Text from tools is never read as markup."""

import contextlib
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from torch_conformance.cli.measurements import measurement_table
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import outcome_text, plural, starred, verdict_text
from torch_conformance.reporting.analysis.faults import SUPPORT, silent_faults, support_by_route
from torch_conformance.reporting.analysis.ranking import rank_blockers
from torch_conformance.reporting.runs.run import Run
from torch_conformance.reporting.wording import caveat_lines, failure_text, needless_recipes

#: Past this, the table is left to index.html.
MAX_ROWS = 80
MAX_RANKED = 8
MAX_DETAILED = 50
LEGEND = (
    "A stage's name means that it fails there. After + comes the best result with recipes, which "
    "are changes that get a model through. A star marks a pass with caveats."
)
STYLES = {Status.PASS: "green", Status.CONVERTED: "cyan", Status.UNAVAILABLE: "dim"}


class Terminal:
    """With `json`, standard output gets a record for each cell, and standard error the rest."""

    def __init__(self, *, json: bool = False, records_at_end: bool = False) -> None:
        self._json = json
        self._records_at_end = records_at_end
        #: By cell, the line that was shown for it. And the cells whose record was printed.
        self._shown: dict[str, Text] = {}
        self._printed: set[str] = set()
        self._console = Console(stderr=json, markup=False, highlight=False, emoji=False)
        self._progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )

    def say(self, text: str | Text = "", style: str | None = None) -> None:
        self._console.print(text, style=style, soft_wrap=True)

    @contextlib.contextmanager
    def progress(self, total: int, matrix: Path) -> Iterator[None]:
        self.say(f"Running {plural(total, 'cell')} of {matrix}")
        with self._progress:
            self._progress.add_task("", total=total)
            yield

    def cell_ended(self, result: Result) -> None:
        """A failure comes again after its diagnosis, and is shown again if its line changed."""
        if result.cell not in self._shown and not result.repair_of:
            for task in self._progress.task_ids:
                self._progress.advance(task)
        line = _line(result)
        if self._shown.get(result.cell) != line and not self._json:
            self.say(line)
        self._shown[result.cell] = line
        if not (self._records_at_end or result.diagnosis_interrupted):
            self.print_remaining_records([result])

    def print_remaining_records(self, results: Sequence[Result]) -> None:
        for result in results if self._json else ():
            if result.cell in self._shown and result.cell not in self._printed:
                self._printed.add(result.cell)
                print(result.to_json(), flush=True)

    def summary(self, run: Run, unexpected: Sequence[Result], troubles: Sequence[str]) -> None:
        of_ops = any(result.samples for result in run.results)
        if of_ops:
            self._op_summary(run)
        elif (table := _table(run.results)) is not None:
            # Wider than a narrow terminal, rather than cut short.
            wide = Console(stderr=self._json, width=1000, markup=False, emoji=False)
            wide.print(table)
            self.say(LEGEND, "dim")
        if (table := measurement_table(run.results)) is not None:
            Console(stderr=self._json, width=1000, markup=False, emoji=False).print(table)
        for line in caveat_lines(run.results):
            self.say(f"\n{line}", "yellow")
        if not of_ops and (ranked := rank_blockers(run.results)[:MAX_RANKED]):
            self.say("\nWhat to fix next", "bold")
            for one in ranked:
                self.say(f"  {one}")
        for line in needless_recipes(run.results):
            self.say(f"\n{line}")
        unavailable = Counter(r.message for r in run.results if r.status is Status.UNAVAILABLE)
        for message, count in unavailable.items():
            self.say(f"\n{count} unavailable: {message}")
        judged = [result for result in unexpected if result.status is not Status.UNAVAILABLE]
        # On a first run of the op suite, hundreds of refusals would bury the silent faults.
        detailed = [result for result in judged if result.has_manifest or not of_ops]
        for result in detailed[:MAX_DETAILED]:
            self.say(f"\n{failure_text(result)}", "red")
        if any(result.status is not Status.INVALID for result in judged):
            self.say(
                f"\nTo accept these results: conformance update {shlex.quote(str(run.folder))}"
            )
        for trouble in dict.fromkeys(troubles):
            self.say(f"\nThe runner itself failed: {trouble}", "red")
        counts = Counter(starred(result.status, result) for result in run.results)
        words = (f"{status}{star}" for status in Status for star in ("", "*"))
        totals = [f"{counts[word]} {word}" for word in words if counts[word]]
        faults = {"not as expected": len(unexpected), "missing": len(run.missing)}
        closing = ", ".join(f"{n} {what}" for what, n in faults.items() if n) or "all as expected"
        self.say(f"\n{', '.join(totals) or 'No cell ended'}; {closing}.", "bold")
        self.say(f"Report: {run.folder / 'index.html'}")

    def _op_summary(self, run: Run) -> None:
        causes = silent_faults(run.results)
        self.say(f"\n{plural(len(causes), 'silent fault')}", "bold")
        for cause in causes:
            fault, result = cause.fault, cause.result
            step = f", in {fault.step}" if fault.step else ""
            self.say(f"\n{cause.title} on {result.backend}{step}", "yellow")
            self.say(f"  {fault.call}: {fault.message}")
            self.say(f"  seen in: {', '.join(dict.fromkeys(one.model for one in cause.results))}")
            if fault.reproducer and result.folder:
                self.say(f"  reproducer: {run.folder / result.folder / fault.reproducer}")
            if cause.recipes:
                self.say(f"  repaired by: {' + '.join(cause.recipes)}")
        self.say()
        for route, counts in support_by_route(run.results).items():
            kinds = ", ".join(f"{counts[kind]} {kind}" for kind in SUPPORT)
            self.say(f"{route}: {plural(counts.total(), 'op')}: {kinds}")


def _line(result: Result) -> Text:
    remarks = {
        "xfail": result.status.is_failure and result.verdict is Verdict.EXPECTED,
        verdict_text(result).upper(): result.verdict not in (None, Verdict.EXPECTED),
        "cached": result.cached,
        "flaky": result.flaky,
    }
    remark = ", ".join(word for word, applies in remarks.items() if applies)
    line = Text(f"{outcome_text(result):<20}", _style(result))
    return line + Text(f" {result.cell}") + Text(f" [{remark}]" if remark else "", "dim")


def _style(result: Result) -> str:
    if result.verdict not in (None, Verdict.EXPECTED):
        return "bold red"
    return STYLES.get(result.status, "yellow")


def _word(result: Result) -> Text:
    word = str(result.stage) if result.status is Status.FAIL else str(result.status)
    word = starred(word, result)
    marked = result.verdict not in (None, Verdict.EXPECTED)
    return Text(f"{word}!" if marked else word, _style(result))


def _table(results: Sequence[Result]) -> Table | None:
    rows: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        axes = "".join(result.cell.partition(":")[1:])
        rows[result.model + axes, result.exporter][result.backend].append(result)
    if not 0 < len(rows) <= MAX_ROWS:
        return None
    backends = sorted({result.backend for result in results})
    table = Table("model", "exporter", *backends, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for (model, exporter), row in sorted(rows.items()):
        table.add_row(model, exporter, *(_entry(row[backend]) for backend in backends))
    return table


def _entry(results: Sequence[Result]) -> Text:
    words = [_word(result) for result in results if not result.recipes]
    if helped := [result for result in results if result.recipes]:
        words.append(Text("+") + _word(min(helped, key=lambda r: list(Status).index(r.status))))
    return Text(" ").join(words)
