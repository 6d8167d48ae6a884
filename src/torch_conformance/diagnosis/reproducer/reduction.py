"""The task that finds the smallest program that fails as a cell does, and writes it down."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.failures.submodules import smallest_failing
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.diagnosis.probes.search import shrink
from torch_conformance.diagnosis.reproducer import script
from torch_conformance.diagnosis.reproducer.files import Reduced
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import with_program_recipes
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph import sites
from torch_conformance.graph.cutting import cut

#: How many of the blamed ops are tried alone before the whole graph is cut down.
MAX_SUSPECTS = 8


def reduce(failed: FailedCell, blockers: Sequence[Blocker], seconds: float) -> Reduced:
    """Leaves the script's files in the job's folder."""
    deadline = time.monotonic() + seconds
    failed.probes_left = math.inf
    failed = _past_program_recipes(failed)
    failed.deadline = deadline
    scripted = failed.cell.new_exporter().makes == "script"
    ops = None if scripted else _smallest_graph(failed, blockers)
    if ops is None:
        failed.job.report("progress", "Narrowing down to a submodule")
        part = smallest_failing(failed)
    out_of_time, failed.deadline = time.monotonic() > deadline, math.inf

    if ops is None:
        script.write(script.of_module(part, failed), failed)
        name = f"the module {type(part.module).__name__} ({part.path or 'the whole model'})"
        reduced = Reduced(name, failed.failure.message)
    else:
        reduced = _write_graph(ops, failed)
    return replace(reduced, out_of_time=out_of_time)


def _past_program_recipes(failed: FailedCell) -> FailedCell:
    """The graph that the recipes leave, if that fails without them: a script can hold its ops."""
    cell, prepared = failed.cell, failed.prepared
    if not cell.recipes_at(Point.PROGRAM) or (artifact := prepared.artifact) is None:
        return failed

    def past() -> FailedCell:
        changed = replace(prepared, artifact=with_program_recipes(cell, artifact))
        others = tuple(one for one in cell.recipes if one.point is not Point.PROGRAM)
        return replace(failed, cell=replace(cell, recipes=others), prepared=changed)

    def send(job: Job, stages: Stages) -> Outcome:
        after = past()
        part = cut(after.graph, after.graph.ops, after.replayable_calls, connected=True)
        return after.prober.send_subgraph(part, job, stages)

    # In a probe first, as a recipe may crash, and may change the program in place.
    return past() if same_cause(failed.prober.isolated(send), failed.failure) else failed


def _smallest_graph(failed: FailedCell, blockers: Sequence[Blocker]) -> list[fx.Node] | None:
    """None where no graph of the model's ops fails, because its Python code is the cause."""

    def fails(ops: Sequence[fx.Node]) -> bool:
        same = failed.fails_alike(ops)
        size = sites.original_name(ops[0]) if len(ops) == 1 else f"{len(ops)} ops"
        failed.job.report("progress", f"{size}: {'fails' if same else 'does not fail'} that way")
        return same

    smallest = None
    with contextlib.suppress(OutOfProbes):
        for suspect in _suspects(failed.graph.ops, blockers)[:MAX_SUSPECTS]:
            if fails([suspect]):
                return [suspect]
        if failed.graph.ops and fails(failed.graph.ops):
            smallest = failed.graph.ops
            for shorter in shrink(smallest, fails):
                smallest = shorter
    return smallest


def _suspects(ops: Sequence[fx.Node], blockers: Sequence[Blocker]) -> list[fx.Node]:
    def site(blocker: Blocker) -> tuple[Any, ...]:
        return (blocker.op, blocker.module, Path(blocker.source or "").name)

    first_at = {site(sites.blame(op, "")): op for op in reversed(ops)}
    return [first_at[site(blocker)] for blocker in blockers if site(blocker) in first_at]


def _write_graph(ops: Sequence[fx.Node], failed: FailedCell) -> Reduced:
    part = cut(failed.graph, ops, failed.replayable_calls, connected=True)
    folder = failed.job.folder / "last-probe"
    folder.mkdir()

    def send(job: Job, stages: Stages) -> tuple[Outcome, dict[str, str]]:
        commands: list[str] = []
        job.report = lambda field, value: commands.append(value) if field == "commands" else None
        outcome = failed.prober.send_subgraph(part, job, stages)
        return outcome, configured_backend(failed.cell).evidence(folder, commands)

    sent = failed.prober.isolated(send, folder)
    if isinstance(sent, Outcome):
        # It crashed, and left the files that it had written by then.
        sent = (sent, failed.cell.new_backend().evidence(folder, ()))
    script.write(script.of_graph(part, failed), failed)
    names = [sites.original_name(op) for op in ops]
    listed = ", ".join([*names[:6], "..."] if len(names) > 6 else names)
    count = "1 op" if len(ops) == 1 else f"{len(ops)} ops"
    return Reduced(f"{count} ({listed})", sent[0].message, sent[1])
