"""What programs and stored files rely on. Add to these lists; never take from them."""

import re
from pathlib import Path

import pytest
import typer

import torch_conformance
from torch_conformance.cli.app import app
from torch_conformance.reporting.runs.run import read_run
from torch_conformance.suite.manifests.judge import judge
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.plan import make_plan

FORMAT_1 = Path(__file__).with_name("format-1")
NAMES = """Artifact Backend Blocker CannotExecute Case Exporter InputError Inputs Job Numerics
Options Package Point Recipe Result Runner Stage StageFailure Status Subject Tolerance Unavailable
Verdict check"""
FILTERS = "--matrix --model --exporter --backend --device --tag --cell --shard --json"
OPTIONS = {
    "run": f"{FILTERS} -n --tx --no-cache --require --report-only --keep-artifacts --resume --out",
    "list": FILTERS,
    "check": "--exporter --backend --device --no-recipes --trust-remote-code --out --json "
    "--shapes --precision --quantization -n --measure",
    "explain": "--try-recipes --matrix",
    "minimize": "--exporter --backend --out --seconds --matrix",
    "update": "--matrix",
    "report": "--out --keep --durations --expect --expect-cuda",
    "bisect": "--exporter --backend --package --from --to --matrix --json",
    "diff": "--markdown --json",
    "ship": "--backend --exporter --out --shapes --precision --quantization",
    "verify": "--against",
    "ops": "--backend --op --dtype --shapes --exporter --out --json --shard -n",
    "doctor": "--json",
    "init": "",
}


def test_the_public_names_stay_and_are_documented(repository):
    assert set(NAMES.split()) <= set(torch_conformance.__all__)
    page = (repository / "docs/api.md").read_text()
    assert [name for name in torch_conformance.__all__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("command", OPTIONS)
def test_the_commands_keep_their_options(command):
    parameters = typer.main.get_command(app).commands[command].params
    assert set(OPTIONS[command].split()) <= {flag for one in parameters for flag in one.opts}


def test_a_suite_and_run_of_format_1_open_whole():
    plan = make_plan(FORMAT_1 / "matrix.yaml", Filters(tag=["default", "nightly"]))
    run = read_run(FORMAT_1 / "run")
    assert [cell.key for cell in plan.cells] == run.header.planned
    assert {result.status for result in run.results} == {"pass", "fail"}
    assert not run.missing
    for result in run.results:
        assert not result.model_extra
        assert judge(result, plan.manifests[result.backend]).verdict == "expected"


def test_the_docs_name_only_commands_and_environments_that_exist(repository):
    environments = (repository / "tox.ini").read_text()
    for page in [repository / "README.md", *repository.glob("docs/*.md")]:
        text = page.read_text()
        for command in re.findall(r"(?:^|`)conformance ([a-z]+)", text, re.MULTILINE):
            assert command in OPTIONS, f"{page.name}: {command}"
        for name in re.findall(r"tox (?:-r )?-e ([a-z-]+)", text):
            assert re.search(rf"\[testenv:.*\b{name}\b", environments), f"{page.name}: {name}"


def test_a_folder_that_the_first_release_shipped_opens_whole_and_verifies():
    from torch_conformance.shipping.evidence import Evidence

    frozen = Path(__file__).with_name("evidence-1")
    evidence = Evidence.read(frozen / "shipped")
    assert not evidence.model_extra and not evidence.result.model_extra
    result = torch_conformance.verify(frozen / "shipped", against=f"{frozen}/model.py:build")
    assert (result.status, result.shapes) == ("pass", "dynamic"), result.message
