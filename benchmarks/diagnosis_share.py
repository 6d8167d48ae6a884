"""How much longer diagnosis made a run.

    conformance run --no-cache --out RUN && python benchmarks/diagnosis_share.py RUN

Start-up is left out of the run's own time, which makes the ratio a little too high.
"""

import sys
from pathlib import Path

from stage_times import seconds_by_stage

spent = seconds_by_stage(Path(sys.argv[1]))
diagnosis = spent.pop("diagnosis")
print(f"{spent.total():.0f} s in stages, {diagnosis:.0f} s in diagnosis")
print(f"with diagnosis / without: {1 + diagnosis / spent.total():.2f} (goal 2)")
