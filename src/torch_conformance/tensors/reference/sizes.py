"""The calls of a cell with dynamic shapes."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.derivation import Rejected, accepted
from torch_conformance.tensors.reference.domain import Domain, Sizes
from torch_conformance.tensors.reference.eager import Eager

#: The end of a range is not run where that would take more multiplications than this.
MAX_WORK = 1e12
MAX_INPUT_ELEMENTS = 1 << 26


def at_other_sizes(
    eager: Eager,
    calls: Sequence[Call],
    resized: Sequence[Call],
    domain: Domain,
    caveats: list[str],
) -> list[Call]:
    """`calls` and the model's own `resized` ones, with an example for the export and more sizes."""
    own = domain.sizes(calls[0].inputs)
    sets = [call.inputs for call in calls if not call.extreme]
    # Exporters take a size of 1 for a constant.
    example = {name: domain.clamped(name, max(size, 2)) for name, size in own.items()}
    found = list(calls)
    if example != own:
        inputs = domain.resized(sets, example)
        found = eager.replay([replace(calls[0], label=domain.label(inputs), inputs=inputs)])
        found += [replace(c, label=f"{c.label}, {domain.label(c.inputs)}") for c in calls]
    found += resized

    def tested() -> list[Sizes]:
        return [domain.sizes(call.inputs) for call in found]

    def add(sizes: Sizes) -> str | None:
        """Why there is no call of these sizes, if there is none."""
        if sizes in tested():
            return None
        # Rows of several sets may not go together, where the first set's own do.
        for pool in (sets, sets[:1]):
            inputs = domain.resized(pool, sizes)
            try:
                found.append(accepted(eager, calls[0], inputs, domain.label(inputs)))
                return None
            except Rejected as rejection:
                reason = str(rejection)
        return reason

    if not resized:
        cheap = not (eager.observation and eager.observation.costly)
        for sizes in _other_sizes(domain, example, each_alone=cheap):
            add(sizes)
        if all(sizes == example for sizes in tested()):
            add({name: domain.clamped(name, 2 * size) for name, size in example.items()})
    for name, end in [
        (n, e) for n, span in domain.ranges.items() for e in span if e and span != (1, None)
    ]:
        if any(sizes[name] == end for sizes in tested()):
            continue
        untested = f"{name}={end}, an end of its range, was not tested"
        if _too_large(eager, calls[0], domain, name, end):
            caveats.append(f"{untested}: it is too large. Give it in Case.resized.")
        elif reason := add(own | {name: end}):
            # Its size may be tied to that of another dimension.
            if not resized and len(own) == 1:
                raise InvalidModel(f"Case.dynamic allows {name}={end}, but {reason}")
            caveats.append(f"{untested}: {reason}.")
    if all(sizes == example for sizes in tested()):
        raise InvalidModel(
            "eager PyTorch takes no input of another size: declare the dimensions that vary in "
            "Case.dynamic, or give such inputs in Case.resized"
        )
    caveats += [
        f"The dimension {name} was tested at the size {size} only."
        for name, size in example.items()
        if all(sizes[name] == size for sizes in tested())
    ]
    return found


def at_size_one(eager: Eager, calls: Sequence[Call], domain: Domain) -> list[Call]:
    """For the dimensions whose size is never 1 in `calls`, and that have no range."""
    tested = [domain.sizes(call.inputs) for call in calls]
    found = []
    for name in [name for name in tested[0] if domain.ranges[name] == (1, None)][:3]:
        if all(sizes[name] != 1 for sizes in tested):
            inputs = domain.resized([calls[0].inputs], tested[0] | {name: 1})
            with contextlib.suppress(Rejected):
                found.append(accepted(eager, calls[0], inputs, f"{name}=1"))
    return found


def _too_large(eager: Eager, call: Call, domain: Domain, name: str, size: int) -> bool:
    growth = size / max(domain.sizes(call.inputs)[name], 1)
    elements = sum(
        tensor.numel() * growth ** list(axes.values()).count(name)
        for tensor, axes in zip(call.inputs, domain.axes, strict=True)
    )
    seen = eager.observation
    # Attention's scores grow with the square of a length.
    squares = size**2 if seen and seen.attends else 0
    too_much = max(elements, squares) > MAX_INPUT_ELEMENTS
    return too_much or bool(seen and seen.work * growth > MAX_WORK)


def _other_sizes(domain: Domain, own: Sizes, *, each_alone: bool) -> list[Sizes]:
    """Dimensions of different names change by different amounts, and change places."""
    smaller = {name: n // 2 if n >= 4 else 2 * n + 1 for name, n in own.items()}
    plans = [{name: n + 1 + at for at, (name, n) in enumerate(own.items())}, smaller]
    if each_alone and len(own) > 1:
        largest = max(own.values())
        plans += [
            own | {name: (largest if largest <= max(4 * n, 32) else n) + 1}
            for name, n in list(own.items())[:4]
        ]
        plans.append(dict.fromkeys(own, min(own.values())))
    return [{name: domain.clamped(name, size) for name, size in plan.items()} for plan in plans]
