"""The commands, and their exit statuses: 0 all as expected, 1 not, 2 bad input or usage."""

import io
import sys

import typer

from torch_conformance.cli import (
    bisect,
    check,
    diff,
    doctor,
    explain,
    init,
    listing,
    minimize,
    ops,
    report,
    run,
    ship,
    update,
)
from torch_conformance.core.bundled import manual_page
from torch_conformance.core.errors import InputError

app = typer.Typer(
    help="Does this PyTorch model go through this exporter to this backend, and compute the same?",
    # A paragraph that starts with \b is not wrapped, which would break the path.
    epilog=f"\b\nThe manual starts at {manual_page('tutorial')}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command("list")(listing.list_cells)
app.command()(check.check)
app.command()(ops.ops)
app.command()(ship.ship)
app.command()(ship.verify)
app.command()(explain.explain)
app.command()(minimize.minimize)
app.command()(update.update)
app.command()(report.report)
app.command()(diff.diff)
app.command()(bisect.bisect)
app.command()(doctor.doctor)
app.command()(init.init)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="conformance")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
