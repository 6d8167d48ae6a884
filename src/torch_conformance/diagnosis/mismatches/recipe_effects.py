"""A recipe that does not keep the model's meaning, so that no backend is to blame."""

from collections.abc import Sequence

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Stages
from torch_conformance.tensors.comparison.outputs import compare
from torch_conformance.tensors.reference.eager import Eager


def recipe_that_changes_eager(failed: FailedCell) -> Blocker | None:
    cell, reference = failed.cell, failed.reference
    on_module, on_program = cell.recipes_at(Point.MODULE), cell.recipes_at(Point.PROGRAM)
    rule = rule_for(cell, reference)
    inputs = [call.inputs for call in reference.calls]

    def problem_of(module: torch.nn.Module) -> str | None:
        outputs = Eager(module, Inputs(*inputs[0])).sequence(inputs)
        nested = [reference.nest(tensors_in(one)) for one in outputs]
        return compare(reference.calls, nested, rule).problem

    def blocker(names: Sequence[str], problem: str) -> Blocker:
        detail = f"in eager PyTorch, with no backend: {problem}"
        return Blocker(op=f"recipe {'+'.join(names)}", kind=kinds.CHANGED_BY_RECIPE, detail=detail)

    def test(job: Job, stages: Stages) -> Blocker | None:
        if on_module and (problem := problem_of(failed.subject.flattened())):
            return blocker([recipe.name for recipe in on_module], problem)
        program = failed.program
        # What the export has got wrong is no recipe's fault.
        if not on_program or program is None or problem_of(program.module()):
            return None
        for recipe in on_program:
            program = recipe.apply(program)
            assert program is not None
            if problem := problem_of(program.module()):
                return blocker([recipe.name], problem)
        return None

    return failed.prober.value_of(test) if on_module or on_program else None
