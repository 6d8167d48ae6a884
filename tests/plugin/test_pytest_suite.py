"""The suite that `conformance init` writes, under plain pytest."""

from xml.etree import ElementTree

MODELS = """
class Branch(nn.Module):
    def forward(self, x):
        return x + 1 if x.sum() > 0 else x * 3
def good(): return nn.Linear(4, 2), (torch.randn(3, 4),)
def bad(): return Branch(), (torch.rand(4),)
"""
MATRIX = """
models: {good: "model.py:good", listed: "model.py:bad", unlisted: "model.py:bad"}
exporters: onnx-legacy
backends: onnxruntime
"""


def test_ids_markers_xfails_junit_and_last_failed(suite):
    assert suite.conformance("init").code == 0
    suite.model(MODELS)
    suite.write("matrix.yaml", MATRIX)
    suite.write("conformance/xfail/onnxruntime.yaml", "xfail: {model: listed, reason: Baked in.}")

    def collected(*arguments):
        lines = suite.python("-m", "pytest", "conformance", "--co", "-q", *arguments).out
        return [line.partition("[")[2][:-1] for line in lines.splitlines() if "::" in line]

    assert collected("-k", "good and onnxruntime") == ["good/onnx-legacy/onnxruntime"]
    assert collected("-m", "cuda and good") == ["good/onnx-legacy/onnxruntime:device=cuda"]
    assert not (suite.folder / "reports").exists()

    ran = suite.python("-m", "pytest", "conformance", "-n2", "-rx", "--junitxml=junit.xml")
    assert "1 failed, 1 passed, 1 xfailed" in ran.out, ran.text
    assert "Baked in." in ran.out
    assert "rerun: conformance run --no-cache --cell unlisted/onnx-legacy/onnxruntime" in ran.out
    assert ElementTree.parse(suite.folder / "junit.xml").find("testsuite").get("failures") == "1"
    assert len(suite.results("reports/latest")) == 3
    assert (suite.folder / "reports/latest/index.html").is_file()
    assert collected("--lf") == ["unlisted/onnx-legacy/onnxruntime"]


def test_listing_and_collecting_the_shipped_suite_import_no_torch(suite, repository):
    listing = ["-m", "torch_conformance", "list"]
    collecting = [
        "-m",
        "pytest",
        repository / "conformance",
        "--co",
        "-qs",
        "-p",
        "no:cacheprovider",
    ]
    for command in (listing, collecting):
        ran = suite.python("-X", "importtime", *command)
        imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
        assert "mask_rcnn/export/tosa" in ran.out
        assert "torch_conformance.suite.plan" in imported
        assert not imported & {"torch", "numpy"}
