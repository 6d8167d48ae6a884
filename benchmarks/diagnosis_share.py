"""How much longer diagnosis made a run.

    conformance run --no-cache --out RUN && python benchmarks/diagnosis_share.py RUN

Start-up is left out of the run's own time, which makes the ratio a little too high.
"""

import sys
from pathlib import Path

from torch_conformance.results.run import read_run

SHARED = ("build", "reference", "export")

results = [result for run in sys.argv[1:] for result in read_run(Path(run)).results]
# Cells that share an export each report its times, which were spent once.
exports = {(one.model, *(one.seconds.get(stage, 0) for stage in SHARED)) for one in results}
routes = [spent for one in results for stage, spent in one.seconds.items() if stage not in SHARED]
plain = sum(sum(export[1:]) for export in exports) + sum(routes)
diagnosis = sum(result.diagnosis_seconds for result in results)
print(f"{len(results)} cells: {plain:.0f} s in stages, {diagnosis:.0f} s in diagnosis")
print(f"with diagnosis / without: {(plain + diagnosis) / plain:.2f} (goal 2)")
