"""Watching the model's forward while the cell's own exporter runs it."""

import contextlib
import functools
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from torch_conformance.contracts.job import Job
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.graph.torch_hooks import whole_stacks


class _ForwardEnded(BaseException):
    """No Exception, on which an exporter would try another way of capturing the model."""


def watch_export(failed: FailedCell, job: Job, watcher: AbstractContextManager[Any]) -> None:
    """Start the export again, with the model's forward inside `watcher`, and stop after that."""
    module = failed.subject.module
    own_forward = module.forward

    @functools.wraps(own_forward)
    def forward(*args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception), watcher:
            own_forward(*args, **kwargs)
        raise _ForwardEnded

    with (
        contextlib.suppress(_ForwardEnded),
        mock.patch.object(module, "forward", forward),
        whole_stacks(),
    ):
        failed.export_again(job)
