"""Watching the model's forward while the cell's own exporter runs it."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest import mock

import torch

from torch_conformance.contracts.flattening import numbers_as_tensors, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.diagnosis.probes.failed_cell import FailedCell, Results
from torch_conformance.graph.sites import whole_stacks
from torch_conformance.tensors.reference.eager import fresh
from torch_conformance.tensors.reference.state import Snapshot


class _ForwardEnded(BaseException):
    """No Exception, on which an exporter would try another way of capturing the model."""

    def __init__(self, ending: Results | Exception) -> None:
        self.ending = ending


def watch_export(
    failed: FailedCell,
    job: Job,
    watcher: AbstractContextManager[Any],
    inputs: Sequence[torch.Tensor] | None = None,
) -> Results | Exception | None:
    """Start the export again, with the model's forward inside `watcher`, and stop after that.

    Gives what the forward returned or raised, or None if the exporter does not call it.
    """
    subject = replace(failed.subject, inputs=fresh(inputs or failed.subject.inputs))
    own_forward, before = subject.module.forward, Snapshot(subject.module)

    @functools.wraps(own_forward)
    def forward(*args: Any, **kwargs: Any) -> None:
        try:
            with watcher:
                outputs = numbers_as_tensors(own_forward(*args, **kwargs))
        except Exception as error:
            raise _ForwardEnded(error) from error
        raise _ForwardEnded(Results(fresh(tensors_in(outputs)), fresh(tensors_in((args, kwargs)))))

    try:
        with mock.patch.object(subject.module, "forward", forward), whole_stacks():
            failed.cell.new_exporter().export(subject, job)
    except _ForwardEnded as ended:
        return ended.ending
    finally:
        before.restore()
    return None
