"""The cells of one run, with the manifests that they will be judged against."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import cell_folder
from torch_conformance.core.record import Result
from torch_conformance.suite.manifests.judge import with_verdict
from torch_conformance.suite.manifests.manifest import Manifest, load_manifests
from torch_conformance.suite.matrix import shards
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import Matrix, default_matrix, load_matrix


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    manifests: dict[str, Manifest]
    #: What the filters select, over all shards.
    whole: list[Cell]
    cells: list[Cell]

    def concluded(self, result: Result) -> Result:
        """What the runner returned, with its place in the run, its rerun line and its verdict."""
        result.folder = None if result.stage is None else cell_folder(result.cell)
        result.rerun = rerun_command(result.repair_of or result.cell, self.matrix.file)
        return with_verdict(result, self.manifests[result.backend])


def make_plan(file: Path, filters: Filters, shard: tuple[int, int] | None = None) -> Plan:
    matrix = load_matrix(file, filters)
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


def rerun_command(cell_id: str, matrix: Path) -> str:
    words = ["conformance", "run", "--no-cache", "--cell", cell_id]
    if matrix.absolute() != default_matrix().absolute():
        words[2:2] = ["--matrix", str(matrix)]
    return shlex.join(words)
