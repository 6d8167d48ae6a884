"""What a repro.py calls where the tools alone cannot repeat a failure.

Users keep those scripts, so this module's path and `replay`'s arguments must keep working.
"""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.axes import Axes
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.diagnosis.probes.prober import Prober
from torch_conformance.diagnosis.reproducer.files import EAGER_OK, EXPORT_OK, GONE, MISMATCH
from torch_conformance.diagnosis.reproducer.parts import say, turn_tf32_off
from torch_conformance.execution.outcome import Stages
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix.cell import Cell

_ON_ENTERING = {Stage.EXPORT: EAGER_OK, Stage.CONVERT: EXPORT_OK}


def replay(
    model: torch.nn.Module,
    calls: Sequence[tuple[Sequence[Any], Mapping[str, Any]]],
    *,
    dynamic: Sequence[dict[int, str]],
    exporter: tuple[str, Mapping[str, Any]],
    backend: tuple[str, Mapping[str, Any]],
    recipes: Sequence[Sequence[str]],
    axes: Mapping[str, str],
    tolerances: Sequence[Mapping[str, Any]],
) -> None:
    """Send `model` down a route, with each call's args and kwargs. Exits non-zero if it fails."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    turn_tf32_off()
    cell = Cell(
        "model",
        Source(__name__, Path.cwd()),
        exporter[0],
        backend[0],
        tuple(
            Recipe(name, Point(point), function, arguments=tuple(arguments))
            for name, point, function, *arguments in recipes
        ),
        Axes(**axes),
        exporter_options=exporter[1],
        backend_options=backend[1],
        tolerances=tuple(Tolerance(**one) for one in tolerances),
    )

    def announce(stage: Stage) -> None:
        if stage in _ON_ENTERING:
            say(_ON_ENTERING[stage])

    inputs = [Inputs(*args, **kwargs) for args, kwargs in calls]
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(Path(scratch), cell.axes.device)
        outcome = Prober(cell, job, Stage.COMPARE).send(
            model, inputs, dynamic, job, Stages(announce)
        )
    if outcome.status.is_failure and outcome.stage is Stage.COMPARE:
        sys.exit(f"{MISMATCH}: {outcome.message}")
    if outcome.status.is_failure or outcome.status is Status.UNAVAILABLE:
        sys.exit(f"{outcome.status} at {outcome.stage}: {outcome.message}")
    say(GONE)
