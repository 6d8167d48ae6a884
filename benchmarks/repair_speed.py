"""A cold `check` on four backends, search included, against running the cells that it ends with.

    python benchmarks/repair_speed.py [SOURCE]

Neither uses the cache. CPU time counts every process, and depends less on the machine's load.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BACKENDS = ("tosa", "linalg", "stablehlo", "coreml")
SOURCE = f"{Path(__file__).parents[1]}/models/gpt2.py:build"


def timed(*arguments):
    """The command's records, and its wall-clock and CPU seconds."""
    command = [sys.executable, "-m", "torch_conformance", *arguments, "--json", "--no-cache"]
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return [json.loads(line) for line in done.stdout.splitlines()], time.monotonic() - wall, cpu


with tempfile.TemporaryDirectory() as folder:
    routes = ["--exporter=export", *(f"--backend={backend}" for backend in BACKENDS)]
    source = sys.argv[1] if len(sys.argv) > 1 else SOURCE
    records, *searching = timed(
        "check", source, *routes, "--shapes=static", f"--out={folder}/check"
    )
    through = [one["cell"] for one in records if one["status"] in ("pass", "converted")]
    if len(through) != len(BACKENDS):
        sys.exit(f"only these got through: {through}")
    cells = [f"--cell={cell}" for cell in through]
    matrix = f"--matrix={folder}/check/matrix.yaml"
    _, *replaying = timed("run", matrix, *cells, f"--out={folder}/run")

print(*through, sep="\n")
for clock, search, replay in zip(("wall-clock", "CPU"), searching, replaying, strict=True):
    print(f"{clock}: {search:.0f} s / {replay:.0f} s = {search / replay:.1f} (goal 2)")
