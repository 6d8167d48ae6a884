"""What a backend exchanges with `ship` and `verify`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Names:
    """A name for each flat input and output. Each is a distinct identifier."""

    inputs: Sequence[str]
    outputs: Sequence[str]


def updated(input_name: str) -> str:
    """The name of the output in which a file returns an input that the model writes to."""
    return f"{input_name}_updated"


@dataclass(frozen=True)
class Saved:
    """The artifact that a backend wrote."""

    #: The file or package that the runtime opens.
    file: Path
    #: For a format without names: what the file takes and returns, in its order. Not needed where
    #: that is all of the model's inputs and outputs, in the model's order.
    order: Names | None = None


class LoadedModel(Protocol):
    """A file that its runtime has loaded. It keeps the model's state between calls."""

    #: The names in the file, in its order. A name is empty where the format has none, and the
    #: list is None where the file does not say how many there are.
    inputs: Sequence[str] | None
    outputs: Sequence[str] | None
    #: numpy's name for each input's type, to which the caller casts. None for the model's own.
    input_types: Sequence[str] | None

    def __call__(self, arrays: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """One call. If the runtime writes to an input, the write must reach that array."""
