import pytest

from torch_conformance import Blocker, Result
from torch_conformance.suite.manifests.judge import judge
from torch_conformance.suite.manifests.manifest import load_manifests
from torch_conformance.suite.manifests.update import update_manifests
from torch_conformance.suite.matrix.loading import load_matrix


class Bench:
    """A matrix of three models on linalg, its manifest, and results as a run would record them."""

    def __init__(self, suite):
        suite.model("def build(): ...")
        text = """
        models: {a: "model.py:build", b: "model.py:build", c: "model.py:build"}
        exporters: [export, onnx]
        backends: linalg
        include: {exporter: export, recipes: persistent-buffers}
        """
        self.matrix = load_matrix(suite.write("matrix.yaml", text))
        self.file = suite.write("conformance/xfail/linalg.yaml", "")
        self.write = lambda text: suite.write("conformance/xfail/linalg.yaml", text)

    def result(self, cell="a/export/linalg", status="fail", stage="convert", ops=(), **fields):
        key = next(one.key for one in self.matrix.cells if one.id == cell)
        defaults = {"message": "cannot lower it", "os": "linux", "versions": {"torch": "2.14.1"}}
        blockers = [Blocker(op=op) for op in ops]
        return Result(
            **key.model_dump(), status=status, stage=stage, blockers=blockers, **defaults | fields
        )

    def manifest(self):
        return load_manifests(self.matrix)["linalg"]

    def verdict(self, *arguments, **fields):
        return judge(self.result(*arguments, **fields), self.manifest()).verdict

    def update(self, *results):
        return "\n".join(update_manifests(self.matrix, results))


@pytest.fixture
def bench(suite):
    return Bench(suite)
