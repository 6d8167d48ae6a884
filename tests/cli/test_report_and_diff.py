import json

import pytest
from made_up_runs import result, run, store

A, B = "a/export/tosa", "b/export/tosa"

MODELS = """
def build():
    return nn.Linear(4, 2), (torch.randn(3, 4),)

class Gate(nn.Module):
    def forward(self, x):
        return {}

def gate():
    return Gate(), (torch.linspace(-1, 1, 8),)
"""


def test_two_shards_two_nights_and_a_regression_between(suite):
    def night(name, gate):
        suite.model(MODELS.format(gate))
        shards = [("--shard", f"{i}/2", "--out", f"{name}/{i}") for i in (1, 2)]
        codes = sorted(suite.conformance("run", *shard).code for shard in shards)
        published = suite.conformance("report", name, "--out", "site")
        assert published.code == 0, published.text
        return codes

    suite.write(
        "matrix.yaml",
        """
        models: {linear: "model.py:build", gate: "model.py:gate"}
        exporters: [onnx-legacy]
        backends: [onnxruntime]
        """,
    )
    site = suite.folder / "site"
    assert night("monday", "x.relu()") == [0, 0]
    assert "2/2 pass" in (site / "badges/onnxruntime.svg").read_text()
    assert night("tuesday", "torch.special.bessel_j0(x)") == [0, 1]
    assert "1 cell broke" in (site / "index.html").read_text()
    assert "bessel_j0" in (site / "summary.md").read_text()

    changes = suite.conformance("diff", "monday", "site", "--json")
    assert changes.code == 1
    assert [(c["change"], c["cell"], c["new"]) for c in changes.records] == [
        ("broke", "gate/onnx-legacy/onnxruntime", "fail at export")
    ]
    assert suite.conformance("update", "tuesday/1", "tuesday/2").code == 0
    assert "gate" in (suite.folder / "conformance/xfail/onnxruntime.yaml").read_text()

    alone = suite.conformance("report", "tuesday/1", "--out", "part", "--durations", "seconds.json")
    assert "1 cell never reported. Shard 2/2 is absent." in alone.out
    assert "gate" in (suite.folder / "seconds.json").read_text()


def test_a_runner_that_handed_back_nothing_is_missing_if_expected(suite):
    suite.write("model.py", "")
    suite.write("matrix.yaml", "models: {a: model.py:build}\nexporters: export\nbackends: linalg")
    store(run(result("a/export/linalg")), suite.folder / "run")
    report = ("report", "run", "--out", "site", "--expect", "matrix.yaml")
    assert suite.conformance(*report).out.startswith("1 cell from 1 run")
    assert "1 cell never reported." in suite.conformance(*report, "--expect-cuda").out
    (change,) = suite.conformance("diff", "run", "site", "--json").records
    assert (change["change"], change["cell"]) == ("missing", "a/export/linalg:device=cuda")


def test_diff_prints_what_tools_said_as_text(suite):
    store(run(result(A, versions={"torch": "2.14"}), result(B, "fail")), suite.folder / "old")
    broken = result(A, "fail", message="[/bold] :smile: \x1b[2J", versions={"torch": "2.15"})
    store(run(broken, result(B), night=1), suite.folder / "new")
    text = suite.conformance("diff", "old", "new")
    assert text.code == 1
    assert f"{A}: pass → fail at convert\n      [/bold] :smile: [2J" in text.out
    assert "torch 2.14 → 2.15" in text.out
    markdown = suite.conformance("diff", "old", "new", "--markdown")
    assert markdown.out.startswith(f"## 1 broke, 1 fixed\n\n### Broke (1)\n\n- `{A}`: pass →")
    same = suite.conformance("diff", "new", "new")
    assert (same.code, same.out) == (0, "No cell changed.\n")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("report absent", "absent: not a run"),
        ("report run --out run", "has its own run.json"),
        ("report run --out run/run.json/site", "cannot publish"),
        ("report run --expect absent.yaml", "absent.yaml: cannot be read"),
        ("report run --expect-cuda", "needs a matrix"),
        ("report run --night ../x", "use up to 80 letters"),
        ("run --night ../x", "use up to 80 letters"),
        ("report --remove-night x", "is not a site"),
        ("diff run run --json --markdown", "give one"),
    ],
)
def test_bad_input_exits_2(suite, arguments, problem):
    store(run(result(A)), suite.folder / "run")
    ran = suite.conformance(*arguments.split())
    assert (ran.code, problem in ran.err, "Traceback" in ran.err) == (2, True, False)


def test_reporting_imports_no_torch(suite):
    store(run(result(A)), suite.folder / "run")
    ran = suite.python("-X", "importtime", "-m", "torch_conformance", "report", "run")
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert ran.code == 0 and "jinja2" in imported and "torch" not in imported


def test_report_says_which_night_it_was_and_removes_one(suite):
    suite.write("model.py", "")
    suite.write("matrix.yaml", "models: {a: model.py:build}\nexporters: export\nbackends: tosa")
    store(run(result(A)), suite.folder / "run")
    (suite.folder / "empty").mkdir()
    assert "Started the night 2026-03-01." in suite.conformance("report", "run").out
    ran = suite.conformance("report", "empty", "--expect", "matrix.yaml", "--night", "lost")
    assert "1 cell never reported." in ran.out
    assert suite.conformance("diff", "reports/site", "reports/site").code == 1
    assert "1 night in the history" in suite.conformance("report", "--remove-night", "lost").out


def test_runs_of_linux_macos_and_cuda_runners_make_one_night(suite):
    suite.write("model.py", "")
    text = "models: {a: model.py:build}\nexporters: export\nbackends: [coreml, linalg]"
    suite.write("matrix.yaml", text)
    apple, cpu, cuda = "a/export/coreml", "a/export/linalg", "a/export/linalg:device=cuda"
    emulated = result(apple, "converted", stage="compare", emulated=True)
    runs = {
        "linux": run(emulated, result(cpu), left_out=[cuda]),
        "mac": run(result(apple), host="mac", night=0.5, left_out=[cpu, cuda]),
        "gpu": run(result(cuda, "fail"), host="gpu", night=2, left_out=[apple, cpu]),
    }
    report = "report runs --out site --expect matrix.yaml --expect-cuda --expect-macos coreml"
    for (name, written), statuses in zip(
        runs.items(),
        (["missing", "pass", "missing"], ["pass", "pass", "missing"], ["pass", "pass", "fail"]),
        strict=True,
    ):
        written.header.night = "run-7"
        store(written, suite.folder / "runs" / name)
        ran = suite.conformance(*report.split())
        assert ran.code == 0 and "1 night in the history" in ran.out, ran.text
        cells = json.loads((suite.folder / "site/results.json").read_text())["cells"]
        assert [cell["status"] for cell in cells] == statuses
