"""Split cells among runners that cannot talk to each other, so each must compute the same split."""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Protocol, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import read_text
from torch_conformance.core.record import first_fault

DURATIONS = Path("conformance", "durations.json")

_SECONDS_BY_MODEL = TypeAdapter(dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]])


class Shardable(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def model(self) -> str: ...


Cell = TypeVar("Cell", bound=Shardable)


def split(cells: Sequence[Cell], count: int, durations: Mapping[str, float]) -> list[list[Cell]]:
    """Deal whole models, longest first, each to the shard with the least work so far.

    Which shard gets a model does not depend on the order of `cells`; a shard keeps that order.
    """
    weights = _weights(Counter(cell.model for cell in cells), durations)
    loads = [(0.0, 0, index) for index in range(count)]
    shard_of: dict[str, int] = {}
    for model in sorted(weights, key=lambda model: (-weights[model], model)):
        seconds, models, index = loads[0]
        shard_of[model] = index
        heapq.heapreplace(loads, (seconds + weights[model], models + 1, index))
    shards: defaultdict[int, list[Cell]] = defaultdict(list)
    for cell in cells:
        shards[shard_of[cell.model]].append(cell)
    return [shards[index] for index in range(count)]


def _weights(sizes: Mapping[str, int], durations: Mapping[str, float]) -> dict[str, float]:
    """A model that was never timed costs, for each of its cells, what the others do on average."""
    timed = sorted(sizes.keys() & durations.keys())
    cells = sum(sizes[model] for model in timed)
    # Whole milliseconds: a float sum differs between Python versions, and the split must not.
    per_cell = sum(round(durations[model] * 1000) for model in timed) / cells / 1000 if timed else 1
    return {model: durations.get(model, size * per_cell) for model, size in sizes.items()}


def read_durations(matrix_file: Path) -> dict[str, float]:
    """Seconds by model, from the file committed beside the matrix; empty where there is none."""
    return _read(matrix_file.parent / DURATIONS)


def write_durations(file: Path, durations: Mapping[str, float]) -> None:
    """Lay `durations` over what `file` holds, so that a partial run forgets no model."""
    seconds = _read(file) | {model: round(value, 1) for model, value in durations.items()}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(seconds, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _read(file: Path) -> dict[str, float]:
    if not file.exists():
        return {}
    try:
        return _SECONDS_BY_MODEL.validate_json(read_text(file))
    except ValidationError as error:
        raise InputError(
            f"not seconds by model ({first_fault(error)}). Delete it, and write it anew with "
            "`conformance report --durations`.",
            file,
        ) from None
