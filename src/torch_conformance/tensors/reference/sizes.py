"""The calls of a cell with dynamic shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.acceptance import Rejected, accepted
from torch_conformance.tensors.reference.domain import Domain, Sizes
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.observation import sized_by_data

#: No call is made that would take more multiplications than this, or larger inputs.
MAX_WORK = 1e12
MAX_INPUT_ELEMENTS = 1 << 26
#: A dimension without an upper end is tried at the first of these sizes that takes little work.
#: They are multiples of the usual tiles and strides.
FAR_SIZES = (320, 64)
FAR_WORK = 3e8
SHORT = 3


class Resizer:
    """Makes calls of other sizes out of a model's own."""

    def __init__(self, eager: Eager, calls: Sequence[Call], domain: Domain) -> None:
        self._eager, self._domain, self._first = eager, domain, calls[0]
        self.own = domain.sizes(calls[0].inputs)
        plain = (call.inputs for call in calls if not call.extreme and not call.fed)
        self._sets = [inputs for inputs in plain if domain.sizes(inputs) == self.own]
        self.calls = list(calls)
        #: Why the last sizes were not taken.
        self.rejection = ""

    def tested(self) -> list[Sizes]:
        return [self._domain.sizes(call.inputs) for call in self.calls]

    def add(self, sizes: Sizes) -> bool:
        """Whether there now is a call of these sizes."""
        if sizes in self.tested():
            return True
        call = self._call(sizes)
        self.calls += [call] if call else []
        return call is not None

    def add_with_ties(self, sizes: Sizes) -> bool:
        """Where the model refuses them, a dimension may have to move with another one."""
        if self.add(sizes):
            return True
        moved = [name for name in sizes if sizes[name] != self.own[name]]
        for name in moved[:1]:
            for other in sizes.keys() - {name}:
                tied = sizes | {other: sizes[other] + sizes[name] - self.own[name]}
                if self._domain.allows(tied) and not self.too_large(tied) and self.add(tied):
                    return True
        return False

    def add_nearest(self, name: str, wanted: int) -> None:
        """The size that is nearest to `wanted` among those that the model takes."""
        if self.add_with_ties(self.own | {name: wanted}):
            return
        reached = min((sizes[name] for sizes in self.tested()), key=lambda n: abs(n - wanted))
        found = None
        while abs(wanted - reached) > 1:
            middle = (wanted + reached) // 2
            call = self._call(self.own | {name: middle})
            found, reached, wanted = (call, middle, wanted) if call else (found, reached, middle)
        self.calls += [found] if found else []

    def add_beside_large(self, sizes: Sizes) -> None:
        """With the dimensions that these sizes leave alone as large as is cheap."""
        for share in (1, 2, 4, 8):
            wanted = {
                name: max(size, *(one[name] // share for one in self.tested()))
                if size == self.own[name]
                else size
                for name, size in sizes.items()
            }
            if not self.too_large(wanted, 30 * FAR_WORK):
                self.add(wanted)
                return

    def without_ones(self, sizes: Sizes) -> Sizes:
        """These sizes or a multiple, at which the model shrinks no dynamic dimension to 1."""
        multiples = [
            {name: self._domain.clamped(name, factor * size) for name, size in sizes.items()}
            for factor in (1, 2, 4)
        ]
        cheap = [one for one in multiples if not self.too_large(one, FAR_WORK)]
        seen = [(one, self._shapes(one)) for one in cheap] if len(cheap) > 1 else []
        alike = [(one, shapes) for one, shapes in seen if shapes and len(shapes) == len(seen[0][1])]
        for one, shapes in alike:
            if not any(own == 1 < far for own, far in zip(shapes, alike[-1][1], strict=True)):
                return one
        return sizes

    def _shapes(self, sizes: Sizes) -> list[int]:
        """The sizes of all that a call computes. Empty if it fails, or its data decides a size."""
        found: list[int] = []

        def note(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if sized_by_data(op, args):
                raise Rejected
            result = op(*args, **kwargs)
            found.extend(size for tensor in tensors_in(result) for size in tensor.shape)
            return result

        try:
            self._eager.replay([Call("", self._domain.resized(self._sets, sizes), None)], note)
        except Exception:
            return []
        return found

    def may_take(self, sizes: Sizes) -> bool:
        """For sizes that are too large to try. False if the model has refused smaller ones."""
        return not any(all(one[name] <= sizes[name] for name in sizes) for one in self._refused())

    def _refused(self) -> Iterator[Sizes]:
        for name, size in self.own.items():
            largest = max(sizes[name] for sizes in self.tested())
            beyond = self.own | {name: max(2 * largest, size)}
            if not self.too_large(beyond) and self._call(beyond) is None:
                yield beyond

    def too_large(self, sizes: Sizes, most_work: float = MAX_WORK) -> bool:
        growth = {name: size / max(self.own[name], 1) for name, size in sizes.items()}
        counts = []
        for tensor, axes in zip(self._first.inputs, self._domain.axes, strict=True):
            factor = 1.0
            for name in axes.values():
                factor *= growth[name]
            counts.append((tensor.numel() * factor, factor))
        seen = self._eager.observation
        # Attention's scores grow with the square of a length.
        squares = max(sizes.values()) ** 2 if seen and seen.attends else 0
        too_much = max(sum(count for count, _ in counts), squares) > MAX_INPUT_ELEMENTS
        return too_much or bool(seen and seen.work * max(f for _, f in counts) > most_work)

    def _call(self, sizes: Sizes) -> Call | None:
        # Rows of several sets may not go together, where the first set's own do.
        for pool in (self._sets, self._sets[:1])[: len(self._sets)]:
            inputs = self._domain.resized(pool, sizes)
            try:
                return accepted(self._eager, self._first, inputs, self._domain.label(inputs))
            except Rejected as rejection:
                self.rejection = str(rejection)
        return None


def at_other_sizes(
    eager: Eager,
    calls: Sequence[Call],
    resized: Sequence[Call],
    domain: Domain,
    aimed: Sequence[Sizes],
    caveats: list[str],
) -> list[Call]:
    """`calls` and the model's own `resized` ones, with an example for the export and more sizes."""
    resizer = Resizer(eager, calls, domain)
    own = resizer.own
    # Exporters take a size of 1 for a constant.
    example = resizer.without_ones({n: domain.clamped(n, max(size, 2)) for n, size in own.items()})
    if example != own:
        inputs = domain.resized([call.inputs for call in calls if not call.extreme], example)
        label = domain.label(inputs)
        resizer.calls = eager.replay([replace(calls[0], label=label, inputs=inputs)])
        resizer.calls += [replace(c, label=f"{c.label}, {domain.label(c.inputs)}") for c in calls]
    resizer.calls += resized
    for sizes in _nearby(example):
        resizer.add({name: domain.clamped(name, size) for name, size in sizes.items()})
    for name, (low, high) in domain.ranges.items():
        if all(sizes[name] != low for sizes in resizer.tested()):
            resizer.add_nearest(name, low)
        if all(sizes[name] != high for sizes in resizer.tested()):
            _add_upper_end(resizer, name, high, caveats)
    least = {name: min(sizes[name] for sizes in resizer.tested()) for name in own}
    resizer.add(least)
    largest = {name: max(sizes[name] for sizes in resizer.tested()) for name in own}
    # An exporter sees neither what a size of 1 does, nor the second half of an `and`.
    for sizes in (*(least | {name: largest[name]} for name in own), largest):
        if not resizer.too_large(sizes, FAR_WORK):
            resizer.add(sizes)
    # A size of 1 hides what goes wrong where a shift or a slice is longer than its dimension.
    for name in own:
        if not any(1 < sizes[name] <= SHORT for sizes in resizer.tested()):
            resizer.add(own | {name: domain.clamped(name, SHORT)})
    for sizes in aimed:
        resizer.add_with_ties(sizes)
    for name, size in example.items():
        if all(sizes[name] == size for sizes in resizer.tested()):
            raise InvalidModel(
                f"eager PyTorch takes no input of another size than {name}={size} that was tried: "
                "declare only the dimensions that vary in Case.dynamic, or give such inputs in "
                "Case.resized"
            )
    return resizer.calls


def _nearby(own: Sizes) -> Iterator[Sizes]:
    """Dimensions of different names change by different amounts, and change places."""
    yield {name: n + 1 + at for at, (name, n) in enumerate(own.items())}
    yield {name: n // 2 if n >= 4 else 2 * n + 1 for name, n in own.items()}
    if len(own) > 1:
        largest = max(own.values())
        for name, n in list(own.items())[:4]:
            yield own | {name: (largest if largest <= max(4 * n, 32) else n) + 1}
        yield dict.fromkeys(own, min(own.values()))


def _add_upper_end(resizer: Resizer, name: str, high: int | None, caveats: list[str]) -> None:
    own = resizer.own
    if high is None:
        cheap = (n for n in FAR_SIZES if not resizer.too_large(own | {name: n}, FAR_WORK))
        far = max(next(cheap, 0), 2 * own[name])
        if not resizer.too_large(own | {name: far}):
            resizer.add_nearest(name, far)
        return
    reach = high
    while resizer.too_large(own | {name: reach}) and reach > 2 * own[name]:
        reach //= 2
    if reach < high:
        caveats.append(
            f"This host cannot afford a call with {name}={high}, the end of its range, so the "
            f"largest that was tried is {reach}. To test it, give such a call in Case.resized."
        )
    least = {other: min(sizes[other] for sizes in resizer.tested()) or 1 for other in own}
    if resizer.too_large(own | {name: reach}, FAR_WORK) and resizer.add(least | {name: reach}):
        return
    if reach == high and len(own) == 1 and not resizer.add({name: high}):
        raise InvalidModel(f"Case.dynamic allows {name}={high}, but {resizer.rejection}")
    resizer.add_nearest(name, reach)
