"""The inputs that an existing file accepts, on all of which `verify` judges it."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import input_tensors, named_arguments, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import has_fixed_shapes, identifier, input_shapes_of
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.sizes import Range
from torch_conformance.execution.prepare import Prepared
from torch_conformance.shipping.evidence import Signature, Tensor
from torch_conformance.shipping.worker.existing import open_existing
from torch_conformance.shipping.worker.file_runner import FileRunner
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.naming import input_names, interface_of
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.domain import Domain, domain_of, with_sizes
from torch_conformance.tensors.reference.eager import fresh

#: An input's position, and one of its axes.
Axis = tuple[int, int]


def within(case: Case, signature: Signature, asked: Mapping[str, Range]) -> Case:
    """The case with the file's dimensions, ranges and values, and then the sizes `asked` for."""
    own, example = domain_of(case, dynamic=True), input_tensors(case.inputs[0])
    arguments = named_arguments(case.module, case.inputs[0])
    parameters = [name for name, value in arguments for _ in tensors_in(value)]
    names = input_names(case.module, case.inputs[0])
    if signature.values is not None:
        pairs = zip(parameters, map(signature.values.get, names), strict=True)
        case = replace(case, values={name: _closed(*ends) for name, ends in pairs if ends})

    shapes = {one.name: one.shape or [] for one in signature.inputs}
    # The batch that a model is assumed to have gives way to the file's own dimensions.
    keeps_own = own.axes and (case.dynamic or not signature.varies)
    axes = [dict(own.axes[at]) if keeps_own else {} for at in range(len(names))]
    ranges = {label: own.ranges[label] for labels in axes for label in labels.values()}
    fixed = {} if signature.varies else own.sizes(example)
    for labels, name, tensor in zip(axes, names, example, strict=True):
        for axis, size in enumerate(shapes.get(name, [])[: tensor.ndim]):
            if isinstance(size, str):
                label = labels.setdefault(axis, size)
                least, most = ranges.get(label, (1, None))
                low, high = signature.ranges.get(size, (least, most))
                ranges[label] = (low or min(least, 1), high)
            elif size is not None and axis in labels:
                fixed[labels[axis]] = size
    as_declared = (axes, ranges, fixed) == (own.axes, own.ranges, {})
    if not asked and (as_declared or (not signature.varies and fixed == own.sizes(example))):
        return case
    ranges |= {label: (size, size) for label, size in fixed.items()}
    case = replace(case, dynamic=dict(zip(parameters, axes, strict=True)))
    return with_sizes(case, {**ranges, **asked})


def _closed(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high


def accepted_by(
    file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job
) -> Signature | None:
    """For a file with no evidence. None where it takes just what the model declares.

    An axis that the model does not declare counts if the file leaves it free and the model runs
    at another size of it.
    """
    assert prepared.case and prepared.subject
    subject, interface = prepared.subject, interface_of(prepared.case.module, prepared.subject)
    try:
        model = open_existing(file, cell, interface, job)[1]
    except Exception:
        # The comparison says what is wrong.
        return None
    try:
        runner = FileRunner(model, subject, interface, hints, job)
    except InvalidModel:
        # A decoder has other inputs with fixed shapes.
        return Signature(inputs=[], outputs=[]) if has_fixed_shapes(model) else None

    declared: list[list[Any]] = [list(tensor.shape) for tensor in subject.inputs]
    for shape, axes in zip(declared, subject.dynamic, strict=False):
        shape[:] = [axes.get(*axis) for axis in enumerate(shape)]
    shapes = [list(shape) for shape in declared]
    stated = input_shapes_of(model)
    if stated is None and has_fixed_shapes(model):
        stated = [list(subject.inputs[at].shape) for at in runner.taken]
    free: dict[Axis, str | None] = {}
    for position, at in enumerate(runner.taken):
        sizes = stated[position] if stated else [None] * len(shapes[at])
        for axis, size in enumerate(sizes[: len(shapes[at])]):
            if isinstance(size, int):
                shapes[at][axis] = size
            # `Case.dynamic` cannot name an axis of only one tensor in a nested input.
            elif isinstance(declared[at][axis], int) and "." not in interface.names.inputs[at]:
                free[at, axis] = size
    for label, group in _varying(free, subject, None if stated else runner):
        for at, axis in group:
            shapes[at][axis] = label
    if shapes == declared:
        return None
    inputs = [Tensor(name=interface.names.inputs[at], shape=shapes[at]) for at in runner.taken]
    return Signature(inputs=inputs, outputs=[])


def _varying(
    free: Mapping[Axis, str | None], subject: Subject, silent: FileRunner | None
) -> Iterator[tuple[str, list[Axis]]]:
    """Groups of axes that vary together: by the file's name for them, or else by their size."""
    left = dict(free)
    used = set(subject.ranges)
    for by_name in (True, False):
        groups: dict[object, list[Axis]] = defaultdict(list)
        for (at, axis), name in left.items():
            groups[name if by_name else (axis, subject.inputs[at].shape[axis])].append((at, axis))
        for key, group in groups.items():
            if key is not None and _varies(group, subject, silent):
                axis = group[0][1]
                label = identifier(free[group[0]] or (f"axis{axis}" if axis else "batch"))
                while label in used:
                    label += "_"
                used.add(label)
                left = {one: name for one, name in left.items() if one not in group}
                yield label, group


def _varies(group: Sequence[Axis], subject: Subject, silent: FileRunner | None) -> bool:
    """A `silent` file states no shapes. It takes an axis if its outputs follow that axis."""
    axes = [{axis: "" for at, axis in group if at == n} for n in range(len(subject.inputs))]
    size = subject.inputs[group[0][0]].shape[group[0][1]]
    # Either of them raises an error of its own for a size that it does not take.
    with contextlib.suppress(Exception), torch.no_grad():
        inputs = Domain(axes).resized([subject.inputs], {"": 2 * size})
        shapes = [one.shape for one in subject.flattened()(*fresh(inputs))]
        if silent is None:
            return True
        before = [one.shape for one in tensors_in(subject.signature.outputs)]
        return before != shapes == [one.shape for one in silent(inputs)][: len(shapes)]
    return False
