"""The ops that make a model's result random."""

from typing import Any

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import all_same
from torch_conformance.tensors.reference.eager import Eager, fresh
from torch_conformance.tensors.reference.observation import may_be_random
from torch_conformance.tensors.reference.places import Place, place_of


def random_draws(eager: Eager, call: Call) -> list[Place]:
    """Empty where other random numbers give the same outputs, as with a layer drop in eval mode."""
    if not eager.observation or not eager.observation.draws:
        return []
    sizes: dict[Place, int] = {}

    def draw_twice(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not may_be_random(op):
            return op(*args, **kwargs)
        first = fresh(tensors_in(op(*args, **kwargs)))
        second = op(*args, **kwargs)
        if not all_same(first, tensors_in(second)):
            sizes[place_of(op, eager.module)] = first[0].numel()
        return second

    [other] = eager.replay([call], draw_twice)
    if all_same(tensors_in(other.expected), tensors_in(call.expected)):
        return []
    return sorted(sizes, key=lambda draw: -sizes[draw])
