"""All the outputs of all the calls against the quantized reference's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from torch_conformance.contracts.flattening import Path, path_name
from torch_conformance.core.errors import CannotExecute
from torch_conformance.core.record import Comparison
from torch_conformance.core.vocabulary import Failure
from torch_conformance.quantization import steps
from torch_conformance.quantization.steps import Steps
from torch_conformance.tensors.comparison.outputs import Finding, Outputs
from torch_conformance.tensors.comparison.tensors import dtype_name

#: A pass within a limit wider than this says so.
WIDE_STEPS = 16


@dataclass(frozen=True)
class Expected:
    """The quantized reference's outputs, for each call."""

    labels: Sequence[str]
    outputs: Sequence[Outputs]
    #: The same from the quantized graph, and from each run of it in which ties fell otherwise.
    simulated: Sequence[Outputs]
    moved: Sequence[Sequence[Outputs]]
    #: Of the outputs that come straight from an integer tensor.
    scales: Mapping[Path, float]

    def errors(self, actuals: Sequence[Outputs], path: Path) -> list[torch.Tensor]:
        """For each call, in steps."""
        return [
            steps.errors_in_steps(actual[path], wanted[path], self.step(wanted, path))
            for actual, wanted in zip(actuals, self.outputs, strict=True)
        ]

    def step(self, outputs: Outputs, path: Path) -> float:
        return steps.step_of(outputs[path], self.scales.get(path))

    def limits(self, path: Path, own_limit: float | None = None) -> Steps:
        exact = not self.outputs[0][path].is_floating_point()
        if own_limit is not None and not exact:
            return Steps(own_limit + 0.01, own_limit + 0.01, own_limit + 0.01)
        unmoved = replace(self, outputs=self.simulated)
        spreads = [torch.cat(unmoved.errors(run, path)) for run in self.moved]
        return steps.limits_from([one.nan_to_num(0, 0, 0) for one in spreads], exact=exact)

    def tells_apart(self, path: Path, limits: Steps) -> bool:
        """Whether the limits would refuse an output that holds nothing but its own mean."""
        if not self.outputs[0][path].is_floating_point():
            return limits.root_mean_square < 0.7
        tensors = [outputs[path] for outputs in self.outputs]
        values = torch.cat([tensor.double().flatten() for tensor in tensors]).nan_to_num(0, 0, 0)
        flat = [{path: torch.full_like(tensor, float(values.mean()))} for tensor in tensors]
        return steps.excess(Steps.of(torch.cat(self.errors(flat, path))), limits) is not None


def compare_in_steps(
    actuals: Sequence[Outputs],
    expected: Expected,
    narrows: Mapping[str, str],
    own_limit: float | None = None,
) -> Finding:
    """Raises CannotExecute where the backend is within limits that would let anything through."""
    comparison = Comparison(matches=False, calls=len(actuals))
    for run in expected.moved:
        if _layout_fault(run, replace(expected, outputs=expected.simulated), narrows):
            raise CannotExecute("not compared: the outputs' sizes change with a single rounding")
    if fault := _layout_fault(actuals, expected, narrows):
        return replace(fault, comparison=comparison)
    findings = [_one_output(actuals, expected, path, own_limit) for path in expected.outputs[0]]
    findings.sort(key=lambda one: (not one.problem, -(one.comparison.max_steps or 0)))
    if findings[0].problem:
        return findings[0]
    paths = [path for path, tensor in expected.outputs[0].items() if tensor.numel()]
    limits = {path: expected.limits(path, own_limit) for path in paths}
    if not any(expected.tells_apart(path, limits[path]) for path in paths):
        raise CannotExecute(
            "not compared: the quantized model's outputs vary no more than its own rounding does"
        )
    widest = max(paths, key=lambda path: limits[path].largest)
    if own_limit is None and limits[widest].largest > WIDE_STEPS:
        findings[0].comparison.caveats.append(
            f"A fault of up to {limits[widest].largest:.0f} steps of 255 in {path_name(widest)} "
            "could pass, as right kernels that round ties differently may be that far apart."
        )
    return findings[0]


def _layout_fault(
    actuals: Sequence[Outputs], expected: Expected, narrows: Mapping[str, str]
) -> Finding | None:
    for at, (actual, outputs) in enumerate(zip(actuals, expected.outputs, strict=True)):
        for path, wanted in outputs.items():
            got, dtype = actual[path], dtype_name(wanted)
            if got.shape != wanted.shape:
                kind, pair = Failure.SHAPE, (str(list(got.shape)), str(list(wanted.shape)))
            elif dtype_name(got) not in (dtype, narrows.get(dtype)):
                kind, pair = Failure.DTYPE, (dtype_name(got), dtype)
            else:
                continue
            problem = (
                f"{kind} differs: {path_name(path)} is {pair[0]}, the reference gives {pair[1]}"
            )
            return Finding(Comparison(matches=False), problem, at, kind)
    return None


def _one_output(
    actuals: Sequence[Outputs], expected: Expected, path: Path, own_limit: float | None
) -> Finding:
    name, limits = path_name(path), expected.limits(path, own_limit)
    errors = expected.errors(actuals, path)
    measured = Steps.of(torch.cat(errors))
    at = max(range(len(errors)), key=lambda call: Steps.of(errors[call]).largest)
    step = expected.step(expected.outputs[at], path)
    excess = steps.excess(measured, limits)
    finite = measured.largest < torch.inf
    origin = "its scale" if path in expected.scales else "a 255th of its range"
    comparison = Comparison(
        matches=excess is None,
        calls=len(actuals),
        max_steps=round(measured.largest, 3) if finite else None,
        max_error=measured.largest * step if finite else None,
        where=f"{name}, {expected.labels[at]}",
        tolerance={"steps": round(limits.largest, 2)},
        rule=(
            f"{name} may be {limits.largest:.3g} steps off the quantized reference, by "
            f"{limits.root_mean_square:.2g} in RMS and {limits.bias:.2g} on average; "
            f"a step is {step:.3g}, {origin}"
        ),
    )
    if excess is None:
        return Finding(comparison)
    problem = (
        f"values differ from the quantized reference: {name} ({expected.labels[at]}; {excess})"
    )
    return Finding(comparison, problem, at, Failure.VALUES if finite else Failure.NOT_FINITE)
