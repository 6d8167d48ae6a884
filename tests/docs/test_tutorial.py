"""The tutorial's commands are run, and must print what it shows."""

import re
import shlex

import pytest


def as_pattern(line):
    """The last digits of a float depend on the processor."""
    pattern = re.escape(line).replace(re.escape("..."), ".*")
    return re.sub(r"(\d\\\.\d\d)\d+", r"\1\\d*", pattern)


def follow(suite, text):
    written, commands = None, 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "diff":
            old, new = ("".join(re.findall(rf"(?m)^\{sign}(.*\n)", block)) for sign in "-+")
            assert old in written.read_text()
            written.write_text(written.read_text().replace(old, new))
        elif language == "console":
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                run_step(suite, *step.splitlines())
                commands += 1
        else:
            written = suite.write(block.split()[1], block)
    return commands


def run_step(suite, command, *shown):
    program, *arguments = shlex.split(command)
    ran = getattr(suite, program)(*arguments)
    if "hf:" in command and "unavailable" in ran.text:
        pytest.skip("the model hub cannot be reached")
    lines = iter(ran.out.splitlines())
    for line in filter(None, shown):
        if line != "...":
            assert any(re.fullmatch(as_pattern(line), one) for one in lines), (line, ran.text)


@pytest.mark.parametrize(("part", "commands"), [(0, 7), (1, 3)], ids=["checking", "shipping"])
def test_the_tutorial(suite, repository, part, commands):
    parts = (repository / "docs" / "tutorial.md").read_text().split("## Ship a file")
    assert follow(suite, parts[part]) == commands
