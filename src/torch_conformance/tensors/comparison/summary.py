"""Figures over many samples, gathered one sample at a time."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from torch_conformance.core.comparison_record import Samples
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.core.vocabulary import Failure
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.outputs import Call, Finding, tensors_by_path


@dataclass
class SampleSummary:
    metric: Callable[[Any, Any], float] | None = None
    count: int = 0
    failed: int = 0
    #: Each sample's largest relative L2 error, by its number.
    errors: dict[int, float] = field(default_factory=dict)
    cosines: list[float] = field(default_factory=list)
    rows: int = 0
    agreeing_rows: int = 0
    #: The metric on the backend's outputs, and on eager's.
    scores: list[tuple[float, float]] = field(default_factory=list)

    def add(self, call: Call, outputs: Any, finding: Finding) -> None:
        self.count += 1
        self.failed += finding.problem is not None
        if finding.kind in (Failure.STRUCTURE, Failure.SHAPE, Failure.DTYPE):
            return
        if finding.comparison.relative_l2 is not None:
            self.errors[call.sample or self.count] = finding.comparison.relative_l2
        expected = tensors_by_path(call.expected)
        actual = in_order_of(expected, tensors_by_path(outputs))
        for at, (path, tensor) in enumerate(expected.items()):
            if tensor.is_floating_point() and actual[path].shape == tensor.shape:
                got, want = (one.double().nan_to_num(0, 0, 0) for one in (actual[path], tensor))
                if want.any():
                    sizes = float(got.norm() * want.norm())
                    self.cosines.append(float((got * want).sum()) / sizes if sizes else 0.0)
                named = str(path[-1]) if path else ""
                if holds_class_scores(tensor, named, first=at == 0):
                    agrees = actual[path].argmax(-1) == tensor.argmax(-1)
                    self.rows += agrees.numel()
                    self.agreeing_rows += int(agrees.sum())
        if self.metric:
            target = call.expected if call.target is None else call.target
            backend, eager = (self._score(one, target, call) for one in (outputs, call.expected))
            self.scores.append((backend, eager))

    def _score(self, outputs: Any, target: Any, call: Call) -> float:
        assert self.metric is not None
        try:
            return float(self.metric(outputs, target))
        except Exception as error:
            raise InvalidModel(f"Case.metric fails on {call.label}: {describe(error)}") from error

    def record(self, skipped: int = 0) -> Samples:
        found = Samples(count=self.count, failed=self.failed, skipped=skipped)
        if errors := sorted(self.errors.values()):
            high = errors[math.ceil(0.95 * len(errors)) - 1]
            found.relative_l2 = {
                "median": statistics.median(errors),
                "p95": high,
                "max": errors[-1],
            }
            found.worst = max(self.errors, key=self.errors.__getitem__)
        found.cosine_similarity = min(self.cosines, default=None)
        found.top1_agreement = self.agreeing_rows / self.rows if self.rows else None
        if self.scores:
            means = (sum(side) / len(side) for side in zip(*self.scores, strict=True))
            found.metric, found.eager_metric = (x if math.isfinite(x) else None for x in means)
        return found


def holds_class_scores(tensor: torch.Tensor, name: str, *, first: bool) -> bool:
    """An output called logits, or a first output with no name that is one row for each input."""
    if not tensor.numel() or not tensor.ndim or tensor.shape[-1] < 2:
        return False
    return "logits" in name or (first and tensor.ndim <= 2 and not name.isidentifier())
