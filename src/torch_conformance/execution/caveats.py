"""What a comparison could not test, which is shown wherever its pass is."""

from collections.abc import Sequence
from pathlib import Path

from torch_conformance.contracts.flattening import path_name
from torch_conformance.core.record import Blocker
from torch_conformance.tensors.comparison.limits import Rule
from torch_conformance.tensors.comparison.outputs import (
    Call,
    changes,
    compare,
    tensors_by_path,
)
from torch_conformance.tensors.comparison.tensors import peak


def of_offsets(calls: Sequence[Call], rule: Rule) -> list[str]:
    """The outputs that would match if the backend returned its first result in every call."""
    first = tensors_by_path(calls[0].expected)
    shapes = [one.shape for one in calls[0].inputs]
    alike = [call for call in calls if [one.shape for one in call.inputs] == shapes]
    hidden = []
    for path, change in changes(alike).items():
        if 0 < change < 0.3 * peak(first[path]):
            parts = [
                Call(
                    "",
                    (),
                    tensors_by_path(c.expected).get(path),
                    tensors_by_path(c.precise).get(path),
                )
                for c in alike
            ]
            if not compare(parts, [first[path]] * len(parts), rule).problem:
                hidden.append(path_name(path))
    if not hidden:
        return []
    return [
        f"The inputs change {', '.join(hidden[:6])} by less than rounding may, so a constant "
        "would match too. If the output should depend on them, give inputs that move it more."
    ]


def of_randomness(blocker: Blocker) -> str:
    place = f" at {Path(blocker.source).name}" if blocker.source else ""
    return f"{blocker.op}{place} draws random numbers: pass the noise in as an input to compare it"
