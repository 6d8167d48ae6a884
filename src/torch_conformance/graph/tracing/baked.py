"""The values that a tracer keeps as constants, though they depend on the inputs.

The model is traced again with another value in the place of one that Python has read. If the
trace then computes something else, the file holds that value. An assertion or a log line does not.
"""

import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from torch_conformance.contracts.exporter import Exporter, Subject
from torch_conformance.contracts.flattening import Flattened
from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import traced_value, tracer
from torch_conformance.graph.tracing.reads import Key, Read, Reader, Trace
from torch_conformance.tensors.reference.eager import Tensors, fresh
from torch_conformance.tensors.reference.state import Snapshot

#: Each line that is looked into costs a few traces. Any further ones are taken to be baked in.
MAX_LINES = 24
MAX_CONSTANTS = 3


class _ForwardEnded(BaseException):
    """No Exception, on which an exporter would try another way of capturing the model."""


class Tracing:
    """Starts an export again and again, and stops each as soon as the model's forward ends."""

    def __init__(self, exporter: Exporter, subject: Subject, job: Job) -> None:
        self._exporter, self._subject, self._job = exporter, subject, job
        self.first = self.trace(subject.inputs)

    def trace(self, inputs: Tensors, instead: Mapping[Key, Any] | None = None) -> Trace:
        """It has no reads where the exporter does not trace."""
        reader, own = Reader(self._subject.module, instead or {}), Flattened.forward

        @functools.wraps(own)
        def forward(module: Flattened, *tensors: torch.Tensor) -> None:
            if tracer():
                records = [traced_value(one) for one in tensors]
                try:
                    with reader:
                        outputs = own(module, *tensors)
                except Exception as error:
                    raise _ForwardEnded from error
                reader.finish(records, [one for one in (*outputs, *tensors) if one is not None])
            raise _ForwardEnded

        before, subject = (
            Snapshot(self._subject.module),
            replace(self._subject, inputs=fresh(inputs)),
        )
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(Flattened, "forward", forward),
        ):
            try:
                self._exporter.export(subject, Job(Path(folder), self._job.device))
            except _ForwardEnded:
                pass
            finally:
                before.restore()
        return reader.trace

    def baked_data(self) -> list[Blocker]:
        """The lines at which the trace holds a value of the example's data."""
        found: list[Blocker] = []
        for number, keys in enumerate(self._by_line(lambda key, read: read.data)):
            read = self.first.reads[keys[0]]
            # The first alone too, since two values of one line may be subtracted.
            tried = (keys, keys[:1])[: len(keys)]
            holds = (self._holds(some, _other_values(read), in_doubt=True) for some in tried)
            named = read.blocker.source in {one.source for one in found}
            if not named and (number >= MAX_LINES or any(holds)):
                detail = (
                    f"the trace holds {_shown(read.value)}, which depends on the inputs' values"
                )
                found.append(read.blocker.model_copy(update={"detail": detail}))
        return found

    def baked_sizes(
        self, other: Trace, label: str, *, branches: bool = False, further: float = 1.0
    ) -> list[Blocker]:
        """The lines at which the trace holds a size that is another in the `other` call.

        `further` says how many times that far the sizes may go.
        """

        def differs(key: Key, read: Read) -> bool:
            wanted = (
                read.inputs and not read.data and (branches or not isinstance(read.value, bool))
            )
            return wanted and key in other.reads and other.reads[key].value != read.value

        found = []
        for keys in list(self._by_line(differs))[:MAX_LINES]:
            held, there = self.first.reads[keys[0]], other.reads[keys[0]].value
            changes: list[Callable[[Any], Any]] = [lambda value, there=there: there]  # type: ignore[misc]
            if type(there) in (int, float) and further > 1:
                far = type(there)(held.value + (there - held.value) * further)
                changes.append(lambda value, far=far: far)  # type: ignore[misc]
            if self._holds(keys[:1], changes, in_doubt=False):
                detail = f"the trace holds {_shown(held.value)} where {label} gives {_shown(there)}"
                found.append(held.blocker.model_copy(update={"detail": detail}))
        return found

    def crossings(self, other: Trace) -> Iterator[tuple[Blocker, float]]:
        """Where each branch on a size turns, in steps from the example to `other`."""
        for key, read in self.first.reads.items():
            here, there = read.margin, other.reads[key].margin if key in other.reads else None
            if here is not None and there is not None and here != there and not read.data:
                yield read.blocker.model_copy(), here / (here - there)

    def _by_line(self, wanted: Callable[[Key, Read], bool]) -> Iterator[list[Key]]:
        lines: dict[tuple[str | None, str], list[Key]] = {}
        for key, read in self.first.reads.items():
            if wanted(key, read):
                lines.setdefault(key[:2], []).append(key)
        return iter(lines.values())

    def _holds(
        self, keys: Sequence[Key], changes: Sequence[Callable[[Any], Any]], *, in_doubt: bool
    ) -> bool:
        """`in_doubt` is the answer for a number of which the model's Python takes no other."""
        reads = self.first.reads
        if not reads[keys[0]].replaceable:
            return True
        refused = 0
        for change in changes:
            instead = {key: change(reads[key].value) for key in keys}
            trace = self.trace(self._subject.inputs, instead)
            if trace.digest is None and not trace.op_raised:
                if isinstance(reads[keys[0]].value, bool):
                    return False
                # An assertion about the number hides what else it is used for.
                truths = {
                    key: one.value for key, one in reads.items() if one.value in (True, False)
                }
                frozen = {key: one for key, one in truths.items() if isinstance(one, bool)}
                trace = self.trace(self._subject.inputs, frozen | instead)
            if trace.op_raised or trace.digest not in (None, self.first.digest):
                return True
            refused += trace.digest is None
        code = reads[keys[0]].blocker.code or ""
        is_check = code.startswith(("assert ", "if ", "elif ", "torch._"))
        return in_doubt and refused == len(changes) and not is_check


def _other_values(read: Read) -> list[Callable[[Any], Any]]:
    """The smallest change comes first, since a number may say how much work to do."""
    if isinstance(read.value, bool):
        return [lambda value: not value]
    changes: list[Callable[[Any], Any]] = [
        lambda x: x + 1,
        lambda x: 0 * x,
        lambda x: 1000 + 100 * x,
    ]
    if not isinstance(read.value, int):
        changes += [lambda x: x * 0 - 10**9, lambda x: x * 0 + 10**9]
    for constant in sorted(read.constants, key=abs, reverse=True)[:MAX_CONSTANTS]:
        changes += [lambda x, at=constant + step: x * 0 + at for step in (-1, 0, 1)]
    return [functools.partial(_each, change) for change in changes]


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [_each(change, one) for one in value]
    return not value if isinstance(value, bool) else type(value)(change(value))


def _shown(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 40 else f"{text[:36]} ..."
