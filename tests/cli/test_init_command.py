import importlib.metadata
import json
import os
import subprocess
import sysconfig
from unittest.mock import Mock

import pytest
from packaging.requirements import Requirement
from ruamel.yaml import YAML

from torch_conformance.cli.init import init
from torch_conformance.cli.init_requirements import own_location


def steps(file, job):
    return [step["run"] for step in YAML().load(file)["jobs"][job]["steps"] if "run" in step]


def test_the_workflow_installs_the_pins_and_publishes_a_night_without_runs(suite, monkeypatch):
    suite.write("requirements.txt", "mine")
    suite.write(".gitignore", "/site/\n*.bin")
    init(suite.folder)
    assert (suite.folder / "requirements.txt").read_text() == "mine"
    ignored = (suite.folder / ".gitignore").read_text().splitlines()
    assert ignored[:2] == ["/site/", "*.bin"] and "/reports/" in ignored

    lines = (suite.folder / "conformance/requirements.txt").read_text().splitlines()
    own, *pins = (Requirement(line) for line in lines if not line.startswith("#"))
    assert own.name == "torch-conformance"
    assert {"torch", "onnxruntime", "torch-mlir", "numpy"} <= {pin.name for pin in pins}
    assert all(importlib.metadata.version(pin.name) in pin.specifier for pin in pins)

    install, _, publish, _ = steps(suite.folder / ".github/workflows/conformance.yml", "report")
    assert install.endswith("-r conformance/requirements.txt")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("CONFORMANCE_NIGHT", "run-7")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    subprocess.run(["bash", "-ec", publish], cwd=suite.folder, check=True)
    assert "never reported" in (suite.folder / "summary").read_text()


@pytest.mark.parametrize(
    "file", [".github/workflows/nightly.yml", "src/torch_conformance/cli/starter/workflow.yml"]
)
@pytest.mark.parametrize(("live", "code"), [("tonight", 0), ("yesterday", 1)])
def test_the_night_fails_if_the_live_page_is_another(
    suite, repository, monkeypatch, file, live, code
):
    def step(script):
        script = f"gh() {{ echo true; }}; sleep() {{ :; }}; {script}"
        return subprocess.run(["bash", "-ec", script], cwd=suite.folder, check=False).returncode

    suite.write("site/index.html", "tonight")
    monkeypatch.setenv("GITHUB_OUTPUT", "output")
    step(steps(repository / file, "report")[-1])
    monkeypatch.setenv("DIGEST", (suite.folder / "output").read_text().strip().partition("=")[2])
    monkeypatch.setenv("ADDRESS", f"{suite.write('live/index.html', live).parent.as_uri()}/")
    assert step(steps(repository / file, "pages")[-1]) == code


@pytest.mark.parametrize(
    "url", ["https://me:token@example.org/us/it.git", "ssh://git@example.org/us/it.git"]
)
def test_the_requirement_is_one_that_a_runner_can_fetch(monkeypatch, url):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    monkeypatch.setattr(
        importlib.metadata, "distribution", lambda _: Mock(read_text=lambda _: origin)
    )
    assert own_location() == "git+https://example.org/us/it.git@abc"
