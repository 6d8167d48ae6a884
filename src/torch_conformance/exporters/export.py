"""torch.export."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.standalone import bound_source, short_source
from torch_conformance.core.host import TORCH


class Export(Exporter):
    summary = "torch.export"
    makes = "export"
    requires = (TORCH,)
    preload = ("torch_conformance.exporters.warm_export",)

    def export(self, subject: Subject, job: Job) -> Artifact:
        import torch

        from torch_conformance.graph.ops import ops_in

        # torch.export keeps a None among the outputs, so a converter gets to see it here too.
        program = torch.export.export(
            subject.flattened(keep_none=True),
            tuple(subject.inputs),
            dynamic_shapes=dynamic_shapes(subject),
        )
        return Artifact(
            self.makes, program, subject.inputs, subject.dynamic, program, ops_in(program)
        )

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        return bound_source(
            "export", f"{__package__}.reproducers", "by_export", dynamic=list(dynamic)
        )

    def short_reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        if any(dynamic):
            return self.reproducer(dynamic)
        return short_source("export", f"{__package__}.reproducers", "briefly_by_export")


def dynamic_shapes(subject: Subject) -> Any:
    """The `dynamic_shapes` argument for a forward that takes `*tensors`."""
    from torch.export import Dim

    def hint(name: str) -> Any:
        # A named Dim refuses every constraint that the model puts on it. A hint accepts them.
        smallest, largest = subject.ranges.get(name, (None, None))
        return Dim.DYNAMIC(min=smallest, max=largest)

    if not any(subject.dynamic):
        return None
    return (tuple({axis: hint(name) for axis, name in axes.items()} for axes in subject.dynamic),)
