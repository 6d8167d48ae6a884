"""The cells of one run, with the manifests that they will be judged against."""

from dataclasses import dataclass
from pathlib import Path

from torch_conformance.errors import InputError
from torch_conformance.expectations.manifest import Manifest, load_manifests
from torch_conformance.matrix import shards
from torch_conformance.matrix.cell import Cell
from torch_conformance.matrix.filters import Filters
from torch_conformance.matrix.loading import Matrix, load_matrix


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    manifests: dict[str, Manifest]
    #: What the filters select, over all shards.
    whole: list[Cell]
    cells: list[Cell]


def make_plan(file: Path, filters: Filters, shard: tuple[int, int] | None = None) -> Plan:
    matrix = load_matrix(file)
    manifests = load_manifests(matrix)
    cells = whole = filters.select(matrix.cells)
    if shard is not None:
        cells = shards.split(whole, shard[1], shards.read_durations(file))[shard[0] - 1]
    return Plan(matrix, manifests, whole, cells)


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= 10_000):
        raise InputError(f"--shard {text}: write I/N with I from 1 to N, as in --shard 1/4.")
    return int(index), int(count)
