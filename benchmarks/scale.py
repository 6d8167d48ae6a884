"""Listing, judging and reporting at 1,000 and 10,000 cells, with 1,000 manifest entries.

    python benchmarks/scale.py

No cell is run: the results are made up, and only the handling of them is timed.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from torch_conformance import Blocker, Result
from torch_conformance.expectations.judge import with_verdict
from torch_conformance.matrix.filters import Filters
from torch_conformance.plan import make_plan
from torch_conformance.results.environment import new_header
from torch_conformance.results.writer import RunWriter

ROUTES = [(e, b) for e in ("export", "onnx") for b in ("tosa", "linalg")]
ENTRIES = 1000


def write_suite(folder, cells):
    models = [f"m{number}" for number in range(cells // len(ROUTES))]
    (folder / "model.py").touch()
    lines = "".join(f"  {name}: model.py:build\n" for name in models)
    routes = "exporters: [export, onnx]\nbackends: [tosa, linalg]\ndevices: cpu\n"
    (folder / "matrix.yaml").write_text(f"models:\n{lines}{routes}")
    listed = [(model, *route) for model in models for route in ROUTES][:ENTRIES]
    (folder / "conformance/xfail").mkdir(parents=True)
    for backend in ("tosa", "linalg"):
        entries = "".join(
            f"  - model: {model}\n    exporter: {exporter}\n    status: fail\n"
            "    stage: convert\n    ops: [aten.sort]\n    reason: No lowering.\n"
            for model, exporter, own in listed
            if own == backend
        )
        (folder / f"conformance/xfail/{backend}.yaml").write_text(f"xfail:\n{entries}")


def judge_all(folder):
    plan = make_plan(folder / "matrix.yaml", Filters())
    header = new_header(plan.matrix.file, [cell.key for cell in plan.cells])
    writer = RunWriter(folder / "run", header)
    failing = {"status": "fail", "stage": "convert", "blockers": [Blocker(op="aten.sort")]}
    for number, cell in enumerate(plan.cells):
        outcome = failing if number < ENTRIES else {"status": "pass", "stage": "compare"}
        result = Result(**cell.key.model_dump(), **outcome, ops=["aten.add", "aten.sort"])
        writer.append(with_verdict(result, plan.manifests[cell.backend]))
    writer.close()


def command(folder, *arguments):
    words = [sys.executable, "-m", "torch_conformance", *arguments]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def measure(cells):
    with tempfile.TemporaryDirectory() as name:
        write_suite(folder := Path(name), cells)
        steps = {
            "listing": lambda: command(folder, "list"),
            "judging": lambda: judge_all(folder),
            "reporting": lambda: command(folder, "report", "run", "--out", "site"),
        }
        seconds = {}
        for step, do in steps.items():
            started = time.perf_counter()
            do()
            seconds[step] = time.perf_counter() - started
        return seconds


if __name__ == "__main__":
    small, large = measure(1_000), measure(10_000)
    for step, spent in large.items():
        print(f"{step:<10} {small[step]:5.1f} s -> {spent:5.1f} s: {spent / small[step]:.1f} times")
