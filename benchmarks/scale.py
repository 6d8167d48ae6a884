"""Listing, judging and reporting at 1,000 and 10,000 cells, with 1,000 manifest entries.

    python benchmarks/scale.py

No cell is run, and only the handling of the results is timed, in CPU seconds.
They are made up, with the fields, logs and artifacts of the shipped matrix's cells at about their
median sizes, and with times and errors that differ from cell to cell.
"""

import os
import random
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from torch_conformance import Result, Stage, Status
from torch_conformance.core.files import LOG, cell_folder
from torch_conformance.reporting.history.index import INDEX, RUNS, read_history
from torch_conformance.reporting.history.nights import add_runs
from torch_conformance.reporting.runs.environment import new_header
from torch_conformance.reporting.runs.run import read_run
from torch_conformance.reporting.runs.writer import RunWriter
from torch_conformance.suite.manifests.judge import with_verdict
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.plan import make_plan

ROUTES = [(e, b) for e in ("export", "onnx") for b in ("tosa", "linalg")]
ENTRIES = 1000

EVERY_CELL = {
    "ops": ["aten.sort", *(f"aten.op_{number}" for number in range(16))],
    "notes": ["TOSA 1.0, profiles pro_int, pro_fp, on the reference model"],
    "options": {"version": "1.0", "profiles": ["pro_int", "pro_fp"], "extensions": []},
    "commands": [f"tool-{step} '--pass-pipeline={'x' * 80}' in.mlirbc" for step in range(4)],
    "versions": {f"package-{number}": "2.14.1" for number in range(6)},
    "os": "linux",
}
PASSED = {
    "status": "pass",
    "stage": "compare",
    "comparison": {
        "matches": True,
        "where": "output[1, 3], input set 1",
        "calls": 2,
        "tolerance": {"rtol": 1e-3, "atol": 1e-4, "relative_l2": 2e-4},
    },
}
FAILED = {
    "status": "fail",
    "stage": "convert",
    "message": "aten.sort in head at model.py:12 (no lowering): failed to legalize operation",
    "blockers": [{"op": "aten.sort", "module": "head", "source": "model.py:12", "code": "f(x)"}],
}
#: Kilobytes by name.
PASSED_FILES = {LOG: 1, "imported.mlirbc": 4, "model.tosa": 4}
FAILED_FILES = {LOG: 16, "imported.mlirbc": 4, "torch.mlirbc": 4}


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


def write_cell_files(folder, run):
    for number, cell in enumerate(make_plan(folder / "matrix.yaml", Filters()).cells):
        (own := folder / run / cell_folder(cell.id)).mkdir(parents=True)
        for name, size in (FAILED_FILES if number < ENTRIES else PASSED_FILES).items():
            (own / name).write_text(f"{cell.id:99}\n" * 10 * size)


def judge_all(folder, run):
    plan = make_plan(folder / "matrix.yaml", Filters())
    header = new_header(plan.matrix.file, [cell.key for cell in plan.cells])
    writer = RunWriter(folder / run, header)
    for number, cell in enumerate(plan.cells):
        own = {"folder": cell_folder(cell.id), "rerun": f"conformance run --cell {cell.id}"}
        own["seconds"] = {stage: round(random.random(), 3) for stage in Stage}
        own["peak_memory_bytes"] = random.randrange(10**9)
        outcome = FAILED if number < ENTRIES else PASSED
        result = Result(**cell.key.model_dump(), **EVERY_CELL, **outcome, **own)
        if result.comparison:
            result.comparison.max_error = random.random() * 1e-5
            result.comparison.relative_l2 = random.random() * 1e-6
        writer.append(with_verdict(result, plan.manifests[cell.backend]))
    writer.close()


def command(folder, *arguments):
    words = [sys.executable, "-m", "torch_conformance", *arguments]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def timed(step, *arguments):
    started = sum(os.times()[:4])
    step(*arguments)
    return sum(os.times()[:4]) - started


def add_earlier_nights(folder, count):
    """Only to the index: a report reads the runs of no night but the last."""
    site, run = folder / "site", read_run(folder / "first")
    history = read_history(site)
    for number in range(count):
        run.header.environment.started -= timedelta(days=1)
        # Each night, another cell has a bad night.
        run.results[-1 - number].status = Status.TIMEOUT
        history = add_runs(history, site, [run], [], f"earlier-{number}", None).history
        run.results[-1 - number].status = Status.PASS
    (site / INDEX).write_text(history.model_dump_json(by_alias=True))


def measure(cells):
    with tempfile.TemporaryDirectory() as name:
        write_suite(folder := Path(name), cells)
        figures = {"listing, s": timed(command, folder, "list")}
        for night in ("first", "90th"):
            figures["judging, s"] = timed(judge_all, folder, night)
            write_cell_files(folder, night)
            report = ("report", night, "--out", "site")
            figures[f"reporting the {night} night, s"] = timed(command, folder, *report)
            if night == "first":
                add_earlier_nights(folder, 88)
        files = [file for file in (folder / "site" / RUNS).glob("*/*") if file.is_file()]
        figures["a stored night, MB"] = sum(file.stat().st_size for file in files) / 2e6
        return figures


if __name__ == "__main__":
    random.seed(0)
    small, large = measure(1_000), measure(10_000)
    for step, figure in large.items():
        print(f"{step:<29} {small[step]:5.1f} -> {figure:5.1f}: {figure / small[step]:.1f} times")
