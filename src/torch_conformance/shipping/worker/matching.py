"""Which of a file's inputs and outputs is which of the model's: by name, then by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torch_conformance.contracts.shipping import Names, identifier
from torch_conformance.core.comparison_record import Fidelity
from torch_conformance.core.errors import InvalidModel


@dataclass(frozen=True)
class Hints:
    """What is known about a file's inputs and outputs beyond the names in it."""

    #: See `Saved.order`. It stands for the file's own names.
    order: Names | None = None
    #: The user's matches: for a name or position in the file, the name in the model.
    match: Mapping[str, str] = field(default_factory=dict)
    #: The model's outputs that the file may lack.
    without: Sequence[str] = ()
    #: Whether the model writes to an input, which any further output of the file may hand back.
    writes: bool = False
    #: For a narrow file that `ship` wrote, what it measured.
    fidelity: Fidelity | None = None
    #: The shipped folder that the file is in, if `Case.check_folder` is to try that too.
    folder: Path | None = None


def match_inputs(
    in_file: Sequence[str],
    in_model: Sequence[str],
    given: Mapping[str, str],
    declared: Sequence[str] = (),
) -> list[int]:
    """For each of the file's inputs, its position in the model's. A file may lack some.

    `declared` is the model's inputs in the order of its forward, where its call has another.
    """
    found = _by_name(in_file, in_model, given)
    unmatched, free = _rest(in_file, in_model, found)
    if len(unmatched) > len(free):
        raise InvalidModel(
            f"the file takes {_listed(in_file, unmatched)}, which the model's inputs "
            f"({', '.join(in_model)}) do not have. Add what is missing to the model's example "
            "inputs, or say which is which with --match FILE_NAME=MODEL_NAME."
        )
    order = [in_model.index(name) for name in declared]
    one_order = [at for at in order if at in free] in ([], free)
    found |= _by_position("inputs", in_file, in_model, found, one_order)
    return [found[position] for position in range(len(in_file))]


def match_outputs(
    in_file: Sequence[str], in_model: Sequence[str], given: Mapping[str, str]
) -> dict[int, int]:
    """For each of the model's outputs that the file has, its position in the file's."""
    found = _by_name(in_file, in_model, given)
    found |= _by_position("outputs", in_file, in_model, found)
    return {in_the_model: in_the_file for in_the_file, in_the_model in found.items()}


def _by_name(
    in_file: Sequence[str], in_model: Sequence[str], given: Mapping[str, str]
) -> dict[int, int]:
    positions = {identifier(name): position for position, name in enumerate(in_model)}
    found: dict[int, int] = {}
    chosen = [(at, given.get(name) or given.get(str(at))) for at, name in enumerate(in_file)]
    for at, name in (*chosen, *enumerate(in_file)):
        position = positions.get(identifier(name)) if name else None
        if position is not None and at not in found and position not in found.values():
            found[at] = position
    return found


def _rest(
    in_file: Sequence[str], in_model: Sequence[str], found: Mapping[int, int]
) -> tuple[list[int], list[int]]:
    return (
        [at for at in range(len(in_file)) if at not in found],
        [at for at in range(len(in_model)) if at not in found.values()],
    )


def _by_position(
    what: str,
    in_file: Sequence[str],
    in_model: Sequence[str],
    found: Mapping[int, int],
    one_order: bool = True,
) -> dict[int, int]:
    unmatched, free = _rest(in_file, in_model, found)
    if not unmatched or not free:
        return {}
    # Where the named ones are in another order than the model's, the others may be too.
    if len(unmatched) == len(free) == 1 or (unmatched == free and one_order):
        return dict(zip(unmatched, free, strict=True))
    example = f"{in_file[unmatched[0]] or unmatched[0]}={in_model[free[0]]}"
    raise InvalidModel(
        f"the match of {what} is ambiguous: the file has {_listed(in_file, unmatched)}, and the "
        f"model {_listed(in_model, free)}. Say which is which with --match FILE_NAME=MODEL_NAME, "
        f"as in --match {example}."
    )


def _listed(names: Sequence[str], positions: Sequence[int]) -> str:
    return ", ".join(names[at] or f"{at} (unnamed)" for at in positions)
