"""What a backend exchanges with `ship` and `verify`."""

import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True)
class Names:
    """A name for each flat input and output. Dots join the path to a nested tensor."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    #: By output, where known: each size as a number, or in terms of the inputs' dimensions.
    output_shapes: Mapping[str, Sequence[int | str]] = field(default_factory=dict)


def updated(input_name: str) -> str:
    """The name of the output in which a file returns an input that the model writes to."""
    return f"{input_name}_updated"


def identifier(name: str) -> str:
    """`name` for a format that takes only identifiers. Two names never give the same one."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return plain if plain[:1].isalpha() and not keyword.iskeyword(plain) else f"x_{plain}"


def distinct(renamed: Mapping[str, str], used: Collection[str]) -> dict[str, str]:
    """`renamed`, and another name for each of the `used` ones that would clash with it."""
    result = dict(renamed)
    for name in renamed.values():
        if name in used and name not in renamed:
            result[name] = f"{name}_inner"
            while result[name] in used or result[name] in renamed.values():
                result[name] += "_"
    return result


@dataclass(frozen=True)
class Saved:
    """The artifact that a backend wrote."""

    #: The file or package that the runtime opens.
    file: Path
    #: For a format without names: what the file takes and returns, in its order. Not needed where
    #: that is all of the model's inputs and outputs, in the model's order.
    order: Names | None = None


class LoadedModel(Protocol):
    """A file that its runtime has loaded. It keeps the model's state between calls.

    It may also follow the three protocols below.
    """

    @property
    def inputs(self) -> Sequence[str] | None:
        """The file's names in order: empty where it has none, None if it gives no count."""

    @property
    def outputs(self) -> Sequence[str] | None:
        """As for `inputs`."""

    def __call__(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """One call, on arrays in any memory layout. A write to an input must reach that array."""


@runtime_checkable
class CastsInputs(Protocol):
    #: numpy's name for each input's type, to which the caller casts. None for the model's own.
    input_types: Sequence[str] | None


@runtime_checkable
class KnowsShapes(Protocol):
    #: For each input, its sizes: a number if fixed, otherwise a name or None.
    input_shapes: Sequence[Sequence[int | str | None]] | None


@runtime_checkable
class KnowsIfFixed(Protocol):
    #: True where the file says that no input's size may vary.
    fixed_shapes: bool


def input_types_of(model: LoadedModel) -> Sequence[str] | None:
    return model.input_types if isinstance(model, CastsInputs) else None


def input_shapes_of(model: LoadedModel) -> Sequence[Sequence[int | str | None]] | None:
    return model.input_shapes if isinstance(model, KnowsShapes) else None


def has_fixed_shapes(model: LoadedModel) -> bool:
    if isinstance(model, KnowsIfFixed):
        return model.fixed_shapes
    sizes = [size for shape in input_shapes_of(model) or () for size in shape]
    return bool(sizes) and all(isinstance(size, int) for size in sizes)
