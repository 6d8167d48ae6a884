"""Write the suite's matrix files, from samples.jsonl and the manifests.

python ops/write_matrices.py
"""

import json
from collections import Counter
from pathlib import Path

from torch_conformance.suite.manifests.manifest import load_manifests
from torch_conformance.suite.matrix.loading import load_matrix

OPS = Path(__file__).parent
BACKENDS = ["tosa", "linalg", "stablehlo"]
HEAD = f"""\
# Written by ops/write_matrices.py. docs/ops.md describes the suite.
version: 1
exporters: [export]
backends: [{", ".join(BACKENDS)}]
devices: [cpu]
timeout: 120
# A cell has one op, so there is nothing to search for.
diagnose: false
models:
"""
RUNTIMES_HEAD = """\
# Written by ops/write_matrices.py. docs/ops.md describes the suite.
version: 1
exporters: [export, onnx, trace]
backends:
  onnxruntime:
  openvino:
  libtorch:
  aoti:
  executorch-tosa:
  # Most single ops are not XNNPACK's, and the question here is whether the runtime has them.
  executorch: {options: {kernels: portable}}
  litert: {options: {kernels: builtin}}
exclude: {exporter: onnx, backend: openvino}
devices: [cpu]
timeout: 120
diagnose: false
models:
"""


def sample_counts():
    lines = (OPS / "samples.jsonl").read_text(encoding="utf-8").splitlines()
    return Counter(json.loads(line)["op"] for line in lines)


def by_op():
    return HEAD + "".join(f"  aten.{op}: cases.py:aten_{op}\n" for op in sample_counts())


def on_runtimes():
    ops = sample_counts()
    return RUNTIMES_HEAD + "".join(f"  aten.{op}: ../cases.py:aten_{op}\n" for op in ops)


def failing_backends():
    """For each op that a manifest lists, the backends whose manifest does."""
    matrix = load_matrix(OPS / "matrix.yaml")
    manifests = load_manifests(matrix)
    listed = [cell for cell in matrix.cells if list(manifests[cell.backend].selecting(cell.key))]
    for op in sample_counts():
        if backends := ", ".join(cell.backend for cell in listed if cell.model == f"aten.{op}"):
            yield op, backends


def with_repair():
    lines = [
        f"  aten.{op}: {{source: cases.py:aten_{op}, backends: [{backends}]}}\n"
        for op, backends in failing_backends()
    ]
    return HEAD.replace("models:", "repair: true\nmodels:") + "".join(lines)


def by_sample():
    """An op's cell stops at its first fault, so each sample of a failing op gets its own."""
    lines, counts = [], sample_counts()
    for op, backends in failing_backends():
        if (count := counts[op]) > 1:
            lines += [
                f"  aten.{op}.{n}: {{source: ../cases.py:aten_{op}__{n}, backends: [{backends}]}}\n"
                for n in range(1, count + 1)
            ]
    return HEAD + "".join(lines)


if __name__ == "__main__":
    (OPS / "matrix.yaml").write_text(by_op(), encoding="utf-8")
    (OPS / "repair.yaml").write_text(with_repair(), encoding="utf-8")
    (OPS / "by_sample").mkdir(exist_ok=True)
    (OPS / "by_sample" / "matrix.yaml").write_text(by_sample(), encoding="utf-8")
    (OPS / "runtimes" / "matrix.yaml").write_text(on_runtimes(), encoding="utf-8")
