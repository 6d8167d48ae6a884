"""A cold `check` on four backends, search included, against running the cells that it ends with.

    python benchmarks/repair_speed.py static|dynamic [SOURCE]

Neither uses the cache. CPU time counts every process, and depends little on the machine's load.
It needs Linux.
"""

import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

#: By kind of shapes: the backends, and the most that the ratio should be.
SETS = {
    "static": (("tosa", "linalg", "stablehlo", "coreml"), 1.5),
    "dynamic": (("onnxruntime", "linalg", "coreml", "executorch"), 2),
}
PR_SET_CHILD_SUBREAPER = 36
SOURCE = f"{Path(__file__).parents[1]}/models/gpt2.py:build"


def timed(*arguments):
    """The command's records, and its CPU seconds."""
    command = [sys.executable, "-m", "torch_conformance", *arguments, "--json", "--no-cache"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [json.loads(line) for line in done.stdout.splitlines()], seconds


if len(sys.argv) < 2 or sys.argv[1] not in SETS:
    sys.exit(__doc__)
shapes, source = (*sys.argv[1:], SOURCE)[:2]
backends, goal = SETS[shapes]
# A worker's time counts only once it is waited for, and the last ones are killed with their parent.
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
with tempfile.TemporaryDirectory() as folder:
    routes = [f"--backend={backend}" for backend in backends] + ["--exporter=export"]
    routes += ["--exporter=onnx"] if "onnxruntime" in backends else []
    options = [f"--shapes={shapes}", "--repair-seconds=900", f"--out={folder}/check"]
    records, searching = timed("check", source, *routes, *options)
    through = {
        one["backend"]: one["cell"] for one in records if one["status"] in ("pass", "converted")
    }
    if len(through) != len(backends):
        sys.exit(f"only these got through: {list(through.values())}")
    cells = [f"--cell={cell}" for cell in through.values()]
    matrix = f"--matrix={folder}/check/matrix.yaml"
    _, replaying = timed("run", matrix, *cells, f"--out={folder}/run")

print(*through.values(), sep="\n")
print(f"CPU: {searching:.0f} s / {replaying:.0f} s = {searching / replaying:.2f} (goal {goal})")
