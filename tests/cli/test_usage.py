"""What breaks first under an old typer or a new click. The `lowest` environment runs it too."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from torch_conformance.cli.app import app


@pytest.mark.parametrize("command", get_command(app).commands)
def test_each_command_has_help(command):
    ran = CliRunner().invoke(app, [command, "--help"])
    assert (ran.exit_code, "Usage:" in ran.output) == (0, True)


def test_a_missing_argument_is_named():
    ran = CliRunner().invoke(app, ["diff"])
    assert (ran.exit_code, "Missing argument" in ran.output) == (2, True)
