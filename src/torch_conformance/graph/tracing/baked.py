"""The values that a tracer keeps as constants, though they depend on the inputs.

The model is traced again with another value in the place of one that Python has read. If the
trace then computes something else, the file holds that value. An assertion or a log line does not.
"""

import contextlib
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
#: The traces that may be spent on the code behind one read. Beyond them it counts as baked in.
MAX_FURTHER = 48


class _ForwardEnded(BaseException):
    """No Exception, on which an exporter would try another way of capturing the model."""


class Tracing:
    """Starts an export again and again, and stops each as soon as the model's forward ends."""

    def __init__(self, exporter: Exporter, subject: Subject, job: Job) -> None:
        self._exporter, self._subject, self._job = exporter, subject, job
        self.first = self.trace(subject.inputs)
        #: The truths whose opposites have neither raised nor changed anything, alone.
        self._idle: dict[Key, bool] = {}

    def trace(self, inputs: Tensors, instead: Mapping[Key, Any] | None = None) -> Trace:
        """It has no reads where the exporter does not trace."""
        before = Snapshot(self._subject.module)
        try:
            trace = self._trace(inputs, instead)
        finally:
            changed, _ = before.restore()
        return replace(trace, changes_state=changed)

    def _trace(self, inputs: Tensors, instead: Mapping[Key, Any] | None = None) -> Trace:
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

        subject = replace(self._subject, inputs=fresh(inputs))
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(Flattened, "forward", forward),
            contextlib.suppress(_ForwardEnded),
        ):
            self._exporter.export(subject, Job(Path(folder), self._job.device))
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
                found.append(_holding(read))
        if not found and len(idle := dict(self._idle)) > 1:
            # They may have been kept in variables, for one condition.
            together = self._differs_behind(idle, self.trace(self._subject.inputs, idle))
            found += [_holding(self.first.reads[next(iter(idle))])] if together else []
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
            is_truth = isinstance(reads[keys[0]].value, bool)
            if trace.digest is None and not trace.op_raised and not is_truth:
                # An assertion about the number hides what else it is used for.
                truths = {
                    key: one.value for key, one in reads.items() if one.value in (True, False)
                }
                frozen = {key: one for key, one in truths.items() if isinstance(one, bool)}
                instead = frozen | instead
                trace = self.trace(self._subject.inputs, instead)
            if self._differs_behind(instead, trace):
                return True
            if is_truth and trace.digest is not None:
                self._idle |= instead
            refused += trace.digest is None and not is_truth
        code = reads[keys[0]].blocker.code or ""
        is_check = code.startswith(("assert ", "if ", "elif ", "torch._"))
        return in_doubt and refused == len(changes) and not is_check

    def _differs_behind(self, instead: Mapping[Key, Any], trace: Trace) -> bool:
        """Also with other values for the reads that only this path has, as in `a and b`."""
        paths, left = [(instead, trace, {*self.first.reads})], MAX_FURTHER
        while paths:
            instead, trace, known = paths.pop()
            if trace.op_raised or trace.digest not in (None, self.first.digest):
                return True
            if trace.changes_state and not self.first.changes_state and self._shows_later(instead):
                return True
            seen = [*known]
            for key, read in trace.reads.items():
                # Where the model has raised, it is not known what a read depends on.
                if key in known or not (read.data or trace.digest is None):
                    continue
                if not read.replaceable:
                    if read.data:
                        return True
                    continue
                seen.append(key)
                # Truths are combined, since they are few. Most numbers here are for a message.
                settled = {*seen} if isinstance(read.value, bool) else {*seen, *trace.reads}
                for change in _other_values(read)[: 2 if trace.digest is None else None]:
                    if (left := left - 1) < 0:
                        return True
                    further = {**instead, key: change(read.value)}
                    paths.append((further, self.trace(self._subject.inputs, further), settled))
        return False

    def _shows_later(self, instead: Mapping[Key, Any]) -> bool:
        """Whether the state that this path leaves changes the next call."""
        before = Snapshot(self._subject.module)
        try:
            self._trace(self._subject.inputs, instead)
            return self._trace(self._subject.inputs).digest not in (None, self.first.digest)
        finally:
            before.restore()


def _holding(read: Read) -> Blocker:
    detail = f"the trace holds {_shown(read.value)}, which depends on the inputs' values"
    return read.blocker.model_copy(update={"detail": detail})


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
