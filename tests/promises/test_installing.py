"""The package as a user installs it, away from this checkout."""

import os
import subprocess

import pytest

from torch_conformance.contracts.job import find_tool

CELL = "attention_scores/onnx-legacy/onnxruntime"


@pytest.mark.parametrize(
    "origin", ["{}", "torch-conformance @ git+file://{}"], ids=["wheel", "git"]
)
def test_the_bundled_matrix_runs_in_an_empty_folder(
    suite, repository, tmp_path_factory, monkeypatch, origin
):
    target = tmp_path_factory.mktemp("installed")
    install = ["pip", "install", "--no-deps", "--target", target, origin.format(repository)]
    subprocess.run([find_tool("uv"), *install], check=True)
    monkeypatch.setenv("PYTHONPATH", str(target), prepend=os.pathsep)

    ran = suite.conformance("run", "--cell", CELL, "--out", "out")
    assert f"{target}/torch_conformance/bundled/matrix.yaml" in ran.out, ran.text
    assert suite.results()[CELL]["status"] == "pass"
    assert (target / "torch_conformance/bundled/conformance/xfail/tosa.yaml").is_file()
    tutorial = target / "torch_conformance/bundled/docs/tutorial.md"
    assert str(tutorial) in suite.conformance("--help").out and tutorial.is_file()
    assert "bundled manifests" in suite.conformance("update", "out").err
    assert suite.conformance("init").code == 0
    assert "example/export/tosa" in suite.conformance("list").out
