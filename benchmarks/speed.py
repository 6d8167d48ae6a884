"""`conformance run` against a plain loop and the usual way, on the same passing cells.

    python benchmarks/speed.py iree|onnxruntime [--rounds N]

Run it on an idle machine. Each round times every contender once; the median is printed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent.resolve()
CNNS = ["resnet18", "mobilenet_v3"]
#: Cells whose time goes to a compiler, and cells that have none: exporter, backends and models.
SETS = {
    "iree": ("export", ["linalg", "stablehlo"], ["vit", *CNNS, "attention_scores"]),
    "onnxruntime": ("onnx", ["onnxruntime"], ["vit", "bert", "gpt2", *CNNS, "attention_scores"]),
}
GOALS = [
    ("cold -n 1", "plain loop", 1.1),
    ("cold -n 2", "plain loop", 0.8),
    ("cold -n 1", "usual way -n 1", 0.5),
    ("cold -n 2", "usual way -n 2", 0.5),
    ("rerun", "cold -n 1", 0.1),
]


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
    cells = [f"{name}/{backend}" for name in names for backend in backends]
    os.environ["BENCHMARK_CELLS"] = " ".join(cells)
    models = {name: f"{HERE.parent / 'models' / name}.py:build" for name in names}
    matrix = {"models": models, "exporters": exporter, "backends": backends}
    (folder / "matrix.yaml").write_text(json.dumps(matrix))
    ours = ["-m", "torch_conformance", "run", "--require"]
    usual = ["-m", "pytest", "-p", "no:cacheprovider", HERE / "usual_way.py"]
    return {
        "plain loop": timed(folder, HERE / "plain_loop.py", *cells),
        "cold -n 1": timed(folder, *ours, "-n", 1),
        "rerun": timed(folder, *ours, "-n", 1),
        "cold -n 2": timed(folder, *ours, "-n", 2, cache="another"),
        "usual way -n 1": timed(folder, *usual),
        "usual way -n 2": timed(folder, *usual, "-n", 2),
    }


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
        print(f"{name:<16} {spent:6.1f} s")
    for ours, theirs, goal in GOALS:
        ratio = seconds[ours] / seconds[theirs]
        print(
            f"{ours} / {theirs}: {ratio:.2f} (goal {goal}: {'met' if ratio <= goal else 'MISSED'})"
        )


if __name__ == "__main__":
    main()
