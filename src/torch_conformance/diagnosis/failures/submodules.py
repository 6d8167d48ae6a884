"""Narrowing a failure down to a submodule, where no graph of ops shows it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import nn

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import map_tensors, tensors_in
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Stage
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.graph import sites
from torch_conformance.tensors.reference.eager import Eager


@dataclass(frozen=True)
class Part:
    """A submodule with its inputs."""

    path: str
    module: nn.Module
    #: What the model passes it, in each call.
    inputs: list[Inputs]


def smallest_failing(failed: FailedCell) -> Part:
    """The model itself, if none of its submodules fails the same way alone."""
    subject = failed.subject
    part = _called_with(subject.module, "", failed)
    assert part is not None
    with contextlib.suppress(OutOfProbes):
        while inner := next(
            (one for one in _children(part, failed) if _fails_alone(one, failed)), None
        ):
            part = inner
    return part


def _children(part: Part, failed: FailedCell) -> Iterator[Part]:
    for name, child in part.module.named_children():
        path = f"{part.path}.{name}".lstrip(".")
        # A ModuleList is never called itself.
        called = _called_with(child, path, failed)
        yield from [called] if called else _children(Part(path, child, []), failed)


def _called_with(module: nn.Module, path: str, failed: FailedCell) -> Part | None:
    eager, found = Eager(failed.subject.module, failed.subject.signature.inputs), []
    for tensors in failed.calls if module is failed.subject.module else failed.calls_of_one_size:
        seen: list[Inputs] = []

        def note(module: nn.Module, args: Any, kwargs: Any, seen: list[Inputs] = seen) -> None:
            args, kwargs = map_tensors(lambda tensor: tensor.detach().clone(), (args, kwargs))
            seen.append(Inputs(*args, **kwargs))

        with module.register_forward_pre_hook(note, with_kwargs=True):
            eager.once(tensors)
        found += seen[:1]
    return Part(path, module, found) if found else None


def _fails_alone(part: Part, failed: FailedCell) -> bool:
    prober = failed.prober
    outcome = prober.isolated(
        lambda job, stages: prober.send(
            part.module, part.inputs, (), job, stages, like=failed.probed_calls
        )
    )
    return same_cause(outcome, failed.failure)


def blame_module(part: Part, failed: FailedCell) -> Blocker:
    first = part.inputs[0]
    blocker = Blocker(
        op=f"module {type(part.module).__name__}",
        module=part.path,
        kind=kinds.WRONG if failed.stage is Stage.COMPARE else f"fails at {failed.stage}",
        detail=failed.failure.message,
        arguments=[sites.type_text(one) for one in tensors_in((first.args, first.kwargs))],
    )
    return sites.place(blocker, [sites.forward_of(part.module)])
