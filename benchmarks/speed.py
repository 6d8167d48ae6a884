"""`conformance run` against a plain loop and the usual way, on the same passing cells.

    python benchmarks/speed.py onnxruntime|onnxruntime-all|iree-small|iree [--rounds N]

Run it on an idle machine. Each round times every contender once. The medians are printed, and
where the time of the cold runs went.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from stage_times import seconds_by_stage

from torch_conformance.suite.matrix.loading import load_matrix
from torch_conformance.suite.matrix.shards import DURATIONS

HERE = Path(__file__).parent.resolve()
ROOT = HERE.parent
CNNS = ["resnet18", "mobilenet_v3"]
HEADS = ["mask_rcnn_box_head", "mask_rcnn_mask_head"]
SIX = ["vit", "bert", "gpt2", *CNNS, "attention_scores"]
TEN = [*SIX, *HEADS, "mask_rcnn_backbone", "gpt2_decode_tiny"]
#: Exporter, backends and models, from cells that have no compiler to cells that are little else.
SETS = {
    "onnxruntime": ("onnx", ["onnxruntime"], SIX),
    "onnxruntime-all": ("onnx", ["onnxruntime"], TEN),
    "iree-small": ("export", ["linalg", "stablehlo"], ["vit", *HEADS, "attention_scores"]),
    "iree": ("export", ["linalg", "stablehlo"], ["vit", *CNNS, "attention_scores"]),
}
GOALS = [
    ("cold -n 1", "plain loop", 1.1),
    ("cold -n 2", "plain loop", 0.8),
    ("cold -n 1", "usual way -n 1", 0.5),
    ("cold -n 2", "usual way -n 2", 0.5),
    ("rerun", "cold -n 1", 0.1),
]
PARTS = {
    "build, export": ["build", "export"],
    "convert": ["convert"],
    "compile": ["compile"],
    "load, run": ["load", "run"],
    "reference, compare": ["reference", "compare"],
}


def timed(folder, *arguments, cache="cache"):
    variables = {"CONFORMANCE_CACHE": str(folder / cache), "ORT_DISABLE_TELEMETRY": "1"}
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - started


def one_round(folder, exporter, backends, names):
    shipped = {cell.model: cell.source.spec for cell in load_matrix(ROOT / "matrix.yaml").cells}
    models = {name: shipped[name] for name in names}
    cells = [f"{Path(spec).name}/{backend}" for spec in models.values() for backend in backends]
    os.environ["BENCHMARK_CELLS"] = " ".join(cells)
    matrix = {"models": models, "exporters": exporter, "backends": backends}
    (folder / "matrix.yaml").write_text(json.dumps(matrix))
    (folder / DURATIONS).parent.mkdir()
    shutil.copy(ROOT / DURATIONS, folder / DURATIONS)
    ours = ["-m", "torch_conformance", "run", "--require"]
    usual = ["-m", "pytest", "-p", "no:cacheprovider", HERE / "usual_way.py"]
    seconds = {
        "plain loop": timed(folder, HERE / "plain_loop.py", *cells),
        "cold -n 1": timed(folder, *ours, "-n", 1, "--out", "1"),
        "rerun": timed(folder, *ours, "-n", 1),
        "cold -n 2": timed(folder, *ours, "-n", 2, "--out", "2", cache="another"),
        "usual way -n 1": timed(folder, *usual),
        "usual way -n 2": timed(folder, *usual, "-n", 2),
    }
    for workers in (1, 2):
        seconds |= profile(folder / str(workers), workers, seconds[f"cold -n {workers}"])
    return seconds


def profile(run, workers, total):
    """The seconds of one worker, on average."""
    spent = seconds_by_stage(run)
    parts = {
        part: sum(spent[stage] for stage in stages) / workers for part, stages in PARTS.items()
    }
    parts["imports, isolation, cache, report, idling"] = total - sum(parts.values())
    return {f"of cold -n {workers}: {part}": seconds for part, seconds in parts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("cells", choices=SETS)
    arguments = parser.parse_args()
    samples = defaultdict(list)
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for name, spent in one_round(Path(folder), *SETS[arguments.cells]).items():
                samples[name].append(spent)
    seconds = {name: statistics.median(spent) for name, spent in samples.items()}
    print(f"{arguments.cells} cells, {os.cpu_count()} cores")
    for name, spent in seconds.items():
        print(f"{spent:6.1f} s  {name}")
    for ours, theirs, goal in GOALS:
        ratio = seconds[ours] / seconds[theirs]
        print(
            f"{ours} / {theirs}: {ratio:.2f} (goal {goal}: {'met' if ratio <= goal else 'MISSED'})"
        )


if __name__ == "__main__":
    main()
