"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from torch_conformance.core import host
from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.filters import Filters

Names = list[str] | None

MatrixFile = Annotated[
    Path | None,
    Option("--matrix", help="Default: matrix.yaml here, or else the bundled one.", metavar="FILE"),
]
Models = Annotated[Names, Option("--model", help="Only this model. Repeatable.", metavar="NAME")]
Exporters = Annotated[Names, Option("--exporter", help="Only this exporter.", metavar="NAME")]
Backends = Annotated[Names, Option("--backend", help="Only this backend.", metavar="NAME")]
Devices = Annotated[Names, Option("--device", help="cpu (the default) or cuda.", metavar="NAME")]
Tags = Annotated[
    Names,
    Option(
        "--tag",
        help="Only cells with this tag. All but `nightly` cells have `default`.",
        metavar="NAME",
    ),
]
Cells = Annotated[Names, Option("--cell", help="Only the cell with this id.", metavar="ID")]
ShardText = Annotated[
    str | None, Option("--shard", help="One of N parts, counted from 1.", metavar="I/N")
]
Out = Annotated[Path | None, Option(help="Default: a new folder in reports/.", metavar="DIR")]
Workers = Annotated[
    str, Option("-n", "--workers", help="How many cells at once, or `auto`.", metavar="N")
]
NoCache = Annotated[bool, Option("--no-cache", help="Ignore cached results.")]
Measure = Annotated[
    bool, Option("--measure", help="Then time each passing route alone, and size its artifact.")
]
RepairSeconds = Annotated[
    float | None,
    Option("--repair-seconds", help="The time limit of each search.", min=0, metavar="N"),
]
Night = Annotated[
    str | None,
    Option(
        envvar="CONFORMANCE_NIGHT",
        metavar="NAME",
        help="The dashboard's night that it belongs to. Default: today's date, in UTC.",
    ),
]
ReportOnly = Annotated[
    bool, Option("--report-only", help="Fail only on trouble of the runner itself.")
]
Resume = Annotated[bool, Option("--resume", help="Do only what the run in --out has not done.")]
Json = Annotated[bool, Option("--json", help="Print records, one a line.")]


def filters(*given: Names) -> Filters:
    """From the options, in the order of its fields."""
    return Filters(*(names or () for names in given))


def worker_count(text: str) -> int:
    if text == "auto":
        return host.sensible_workers()
    if not text.isdecimal():
        raise InputError(f"-n {text}: give a number, or auto.")
    return max(1, int(text))
