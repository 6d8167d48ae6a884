"""`conformance ops` as a converter's maintainer uses it: a plugin, in an empty folder."""

import pytest

PLUGIN = """
import os
import time

from torch_conformance import Backend


class Flawed(Backend):
    takes = frozenset({"export"})

    def load(self, compiled, job):
        import torch

        aten, module = torch.ops.aten, compiled.value.module()
        for node in module.graph.nodes:
            rank = node.meta["val"].ndim if "val" in node.meta and node.op != "output" else 0
            if node.target is aten.maximum.default and rank == 3:
                raise ValueError("at most two dimensions")
            if node.target is aten.minimum.default and rank == 3:
                os.abort()
            if node.target is aten.cumsum.default and rank == 0:
                time.sleep(600)
            if node.target is aten.square.default:
                raise ValueError("no square")
            if node.target is aten.maximum.default:
                node.target = lambda x, y: x.maximum(y).clamp(max=50)
        module.recompile()
        return lambda tensors: module(*tensors)
"""
OPS = [f"--op={name}" for name in ("maximum", "neg", "square", "minimum")]
MANIFEST = "ops/conformance/xfail/flawed.yaml"


@pytest.fixture(scope="module")
def maintainer(make_suite, tmp_path_factory):
    site, suite = (
        make_suite(tmp_path_factory.mktemp("site")),
        make_suite(tmp_path_factory.mktemp("own")),
    )
    site.write("flawed.py", PLUGIN)
    site.write("flawed-1.dist-info/METADATA", "Name: flawed\nVersion: 1\n")
    points = "[torch_conformance.backends]\nflawed = flawed:Flawed\n"
    site.write("flawed-1.dist-info/entry_points.txt", points)
    variables = {"PYTHONPATH": site.folder, "CONFORMANCE_CACHE": tmp_path_factory.mktemp("cache")}
    # A new __pycache__ in the plugin's folder would make the first run's results stale.
    (site.folder / "__pycache__").mkdir()
    return suite, {name: str(value) for name, value in variables.items()}


@pytest.fixture(scope="module")
def first_run(maintainer):
    suite, variables = maintainer
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        ran = suite.conformance("ops", "--backend", "flawed", *OPS, "--out", "out")
    return ran, {record["model"]: record for record in suite.results().values()}


@pytest.fixture
def own(maintainer, first_run, own_result_cache, monkeypatch):
    suite, variables = maintainer
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return suite


def test_a_refusal_hides_no_wrong_result(first_run):
    ran, records = first_run

    assert ran.code == 1
    assert (records["maximum"]["stage"], records["neg"]["status"]) == ("compare", "pass")
    assert records["maximum"]["samples"]["refused"] > 0 < records["maximum"]["samples"]["wrong"]
    assert "aten.maximum: wrong values on flawed, in the backend" in ran.out
    assert "4 ops: 1 right, 1 wrong, 1 partly refused, 1 refused" in ran.out


def test_a_crash_costs_only_its_own_sample(first_run):
    record = first_run[1]["minimum"]

    assert (record["status"], record["stage"]) == ("crash", "load")
    assert 0 < record["samples"]["refused"] < record["samples"]["tried"]


def test_a_hang_costs_only_its_own_sample(own, make_suite, tmp_path):
    suite = make_suite(tmp_path)
    matrix = "version: 1\ntimeout: 30\nexporters: [export]\nbackends: [flawed]\n"
    suite.write("ops/matrix.yaml", matrix + "models: {ops: 'op:*'}\n")

    suite.conformance("ops", "--backend", "flawed", "--op", "cumsum", "--out", "out")

    [record] = suite.results().values()
    assert (record["status"], record["stage"]) == ("timeout", "load")
    assert 0 < record["samples"]["refused"] < record["samples"]["tried"]


def test_the_reproducer_is_short_and_shows_the_fault(own, first_run):
    record = first_run[1]["maximum"]
    script = own.folder / "out" / record["folder"] / record["faults"][0]["reproducer"]

    ran = own.python(script)

    assert "50.]" in ran.out.replace(")", "]") and "AssertionError" in ran.err
    assert len(script.read_text().splitlines()) <= 30


def test_the_dashboard_lists_the_silent_faults(own):
    assert "aten.maximum: wrong values" in (own.folder / "out/faults.html").read_text()
    assert 'href="faults.html"' in (own.folder / "out/index.html").read_text()


def test_update_starts_manifests_that_the_next_run_is_judged_by(own):
    assert "added maximum/export/flawed: write its reason" in own.conformance("update", "out").out
    text = (own.folder / MANIFEST).read_text()
    [line] = [line for line in text.splitlines() if "square" in line]
    assert line.startswith("  - {model: square") and line.endswith("no square'}")

    again = own.conformance("ops", "--backend", "flawed", *OPS, "--resume", "--out", "out")
    assert again.code == 0, again.text

    own.write(MANIFEST, text.replace("right: ", "right: 9"))
    worse = own.conformance("ops", "--backend", "flawed", *OPS, "--resume", "--out", "out")
    assert worse.code == 1 and "samples right, but only" in worse.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "absolut"], "Did you mean"),
        (["--op", "bernoulli"], "left out, because its result is random"),
        (["--op", "bitwise_and"], "no bitwise_and in float32. It takes int64, bool"),
        (["--dtype", "int8"], "Valid: bool, float16, float32, int64"),
        (["--exporter", "onnx"], "Give --exporter export"),
    ],
)
def test_bad_input_says_what_to_do(own, arguments, message):
    ran = own.conformance("ops", "--backend", "flawed", *arguments)

    assert ran.code == 2 and message in ran.text


def test_the_bundled_matrix_takes_an_installed_plugin(own):
    assert "vit/export/flawed" in own.conformance("list", "--backend", "flawed").out.split()
