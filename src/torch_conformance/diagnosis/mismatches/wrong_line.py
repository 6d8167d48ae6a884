"""The first line of a module whose result is wrong, where no graph of ops shows the fault.

A graph lacks what an exporter learns from the Python around the ops. So here the module itself is
exported, with the result of each of its calls into torch as one more output.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.flattening import input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.failures.ops import BATCH_BYTES
from torch_conformance.diagnosis.failures.submodules import Part
from torch_conformance.diagnosis.mismatches.wrong_ops import problem_of
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.tensors.reference.eager import Eager

MAX_STEPS = 400
#: A line, and how many float tensors it has made before.
Step: TypeAlias = tuple[str | None, int]


def first_wrong_line(part: Part, failed: FailedCell) -> Blocker | None:
    def search(job: Job, stages: Stages) -> Blocker | None:
        steps: dict[Step, Blocker] = {}
        not_taken: set[Step] = set()
        exposed = _exposing(
            part.module, sites.module_paths(failed.subject.module), steps, not_taken
        )
        Eager(exposed, part.inputs[0]).once(input_tensors(part.inputs[0]))
        seen: list[Any] = []
        whole = None if part.path else failed.subject
        dynamic = whole.dynamic if whole else ()
        failed.prober.send(
            exposed,
            part.inputs,
            dynamic,
            job,
            stages,
            seen,
            declared=whole,
            like=failed.probed_calls,
        )
        rule, skipped = failed.rule(), None
        for at, (step, blocker) in enumerate(steps.items() if seen else ()):
            if step in not_taken:
                skipped = blocker
                continue
            problems = (problem_of(seen, index, at, rule) for index in range(len(seen)))
            if problem := next(filter(None, problems), None):
                blocker.detail = f"the first wrong result in its module: {problem}"
                return _other_path(skipped) or blocker
            skipped = None
        return _other_path(skipped)

    return failed.prober.value_of(search)


def _other_path(skipped: Blocker | None) -> Blocker | None:
    detail = "eager runs this line, and the exporter does not"
    return skipped and skipped.model_copy(update={"kind": kinds.OTHER_PATH, "detail": detail})


def _exposing(
    part: nn.Module, paths: Mapping[int, str], steps: dict[Step, Blocker], not_taken: set[Step]
) -> nn.Module:
    """Its first call fills `steps`, and every call returns their results and sets `not_taken`.

    These two are no attributes, which would be put back after each call.
    """

    class Exposed(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.part = part

        def forward(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
            with (taken := _Steps(paths)):
                self.part(*args, **kwargs)
            if not steps:
                room = BATCH_BYTES
                for step, (blocker, result) in list(taken.results.items())[:MAX_STEPS]:
                    if (room := room - result.nbytes) > 0:
                        steps[step] = blocker
            not_taken.clear()
            not_taken.update(steps.keys() - taken.results.keys())
            return [torch.zeros(1) if one in not_taken else taken.results[one][1] for one in steps]

    return Exposed().eval()


class _Steps(TorchFunctionMode):
    """Keeps each float tensor that a call into torch makes or assigns to."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        super().__init__()
        self.results: dict[Step, tuple[Blocker, torch.Tensor]] = {}
        self._paths, self._counts = paths, Counter[str | None]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.__name__.strip("_")
        for tensor in tensors_of(args[0] if name == "setitem" else result):
            # A tracer has tensors of no dimension where eager has sizes.
            if tensor.is_floating_point() and tensor.dim() and "empty" not in name:
                op = f"{'aten' if hasattr(torch.ops.aten, name) else 'python'}.{name}"
                blocker = Blocker(op=op, kind=kinds.WRONG)
                blocker.arguments = [sites.type_text(one) for one in tensors_of((args, kwargs))]
                line = sites.place_on(blocker, sites.live_stack(), self._paths).source
                self.results[line, self._counts[line]] = blocker, tensor.clone()
                self._counts[line] += 1
        return result
