"""One call of a Core ATen op, as samples.jsonl stores it, and the values that it is made with."""

import functools
import math
import random
from dataclasses import dataclass, field

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

#: Their other outputs are workspace for the backward pass, and differ even between devices.
FIRST_OUTPUT_ONLY = {"_embedding_bag"}
#: What they are for is values that the other ops are spared.
CLASSIFIERS = {"isinf", "isnan"}

#: Each input set's floats and integers, by name. `opinfo` is the stored values.
VALUE_SETS = {
    "opinfo": None,
    "signs and halves": (
        lambda draw: draw.choice([-7, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.5, 3, 7]),
        lambda draw: draw.choice([-7, -4, -3, -2, -1, 0, 1, 2, 3, 4, 7]),
    ),
    "tiny": (lambda draw: draw.uniform(-1e-6, 1e-6), lambda draw: draw.randint(-200, 200)),
    # float32 cannot hold these integers, so a detour through it shows.
    "large": (lambda draw: draw.uniform(-80, 80), lambda draw: draw.randint(-(2**26), 2**26)),
}
#: Ways to move values into an op's domain, mildest first.
DOMAINS = {
    "any": lambda x: x,
    "not zero": lambda x: x + (x == 0),
    "positive": lambda x: x.abs() + (x == 0),
    "from one": lambda x: x.abs() + 1,
    "below one": lambda x: x / (x.abs().max() + 1) if x.is_floating_point() else x,
}


@dataclass(frozen=True)
class Stored:
    """A tensor argument."""

    dtype: str
    shape: list
    #: Repeated as often as the shape needs.
    values: list

    @property
    def size(self):
        return math.prod(self.shape)

    def tensor(self):
        if self.dtype == "complex64":
            values = torch.view_as_complex(torch.tensor(self.values).reshape(-1, 2))
        else:
            values = torch.tensor(self.values, dtype=getattr(torch, self.dtype))
        return values[torch.arange(self.size) % len(values)].reshape(self.shape)

    def __repr__(self):
        return f"{self.dtype}{self.shape}".replace(" ", "")


@dataclass
class Sample:
    op: str
    overload: str
    #: The OpInfo that it comes from.
    origin: str
    #: Tensors of this dtype are data. The others are indices and masks, and keep their values.
    dtype: str
    args: list
    kwargs: dict
    #: The value sets on which the result is defined, each with the domain that makes it so.
    sets: dict = field(default_factory=dict)

    @functools.cached_property
    def stored(self):
        return [leaf for leaf in tree_leaves((self.args, self.kwargs)) if isinstance(leaf, Stored)]

    def call(self, tensors):
        supply = iter(tensors)
        args, kwargs = tree_map_only(Stored, lambda _: next(supply), (self.args, self.kwargs))
        outputs = tree_leaves(
            getattr(getattr(torch.ops.aten, self.op), self.overload)(*args, **kwargs)
        )
        return outputs[:1] if self.op in FIRST_OUTPUT_ONLY else outputs

    def tensors(self, value_set, domain):
        # Python's generator, because torch's may change between releases.
        draw = random.Random(value_set)
        return [
            DOMAINS[domain](self._drawn(one, value_set, draw))
            if one.dtype == self.dtype and one.dtype in ("float32", "int32")
            else self._flags(one, value_set, draw)
            for one in self.stored
        ]

    def _drawn(self, stored, value_set, draw):
        if value_set == "opinfo":
            return stored.tensor()
        one_value = VALUE_SETS[value_set][stored.dtype == "int32"]
        values = [one_value(draw) for _ in range(stored.size)]
        if self.op in CLASSIFIERS and stored.dtype == "float32":
            values = [draw.choice([value, math.nan, math.inf, -math.inf]) for value in values]
        return Stored(stored.dtype, stored.shape, values).tensor()

    def _flags(self, stored, value_set, draw):
        if value_set == "opinfo" or stored.dtype != self.dtype:
            return stored.tensor()
        if stored.dtype == "complex64":
            return stored.tensor() * draw.uniform(-2, 2)
        share = draw.choice([0.0, 0.1, 0.5, 0.9])
        flags = [draw.random() < share for _ in range(stored.size)]
        return Stored("bool", stored.shape, flags).tensor()

    def __str__(self):
        words = [*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.kwargs.items())]
        return f"aten.{self.op}.{self.overload}({', '.join(words)})"


def to_json(value):
    if isinstance(value, Sample):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, Stored):
        return vars(value)
    return {"torch": str(value).removeprefix("torch.")}


def from_json(fields):
    if "torch" in fields:
        return getattr(torch, fields["torch"])
    if "values" in fields:
        return Stored(**fields)
    return Sample(**fields) if "overload" in fields else fields
