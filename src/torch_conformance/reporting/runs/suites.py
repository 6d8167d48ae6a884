"""Which suite a run belongs to, and which cell of one night is which of another."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import PureWindowsPath

from torch_conformance.reporting.runs.run import RunHeader

#: A suite's name and a cell's id. An id alone is unique only within its suite.
Address = tuple[str, str]


def suite_name(matrix: str) -> str:
    """The matrix file, less the part of its path that differs from one runner to the next."""
    # A Windows path splits at either kind of slash, so this suits a runner of any system.
    path = PureWindowsPath(matrix)
    return path.name if path.anchor or ".." in path.parts else path.as_posix()


def suite_names(headers: Sequence[RunHeader]) -> list[str]:
    """The suite of each run. Two files of one name that share a cell id get their folder's too."""
    names = [suite_name(header.matrix) for header in headers]
    distinct = list(names)
    for one, other in combinations(range(len(headers)), 2):
        first, second = headers[one], headers[other]
        if names[one] == names[other] and _are_two_suites(first, second):
            for position in (one, other):
                file = PureWindowsPath(names[position]).name
                distinct[position] = f"{folder_name(headers[position])}/{file}"
        elif _are_one_file(first, second):
            distinct[one] = distinct[other] = max(distinct[one], distinct[other], key=len)
    return distinct


def suite_order(suite: str) -> tuple[int, bool, str]:
    """The main matrix first."""
    return suite.count("/"), suite != "matrix.yaml", suite


def pair_cells(old: Collection[Address], new: Collection[Address]) -> dict[Address, Address]:
    """For each new cell, the old one that it continues. A suite may have been renamed between."""
    pairs = {address: address for address in new if address in old}
    suites = {suite for suite, _ in new}
    renamed: defaultdict[str, list[Address]] = defaultdict(list)
    for address in old:
        if address[0] not in suites:
            renamed[address[1]].append(address)
    for address in new if renamed else ():
        if address not in pairs and renamed.get(address[1]):
            pairs[address] = renamed[address[1]].pop(0)
    return pairs


def folder_name(header: RunHeader) -> str:
    return header.suite_folder or PureWindowsPath(header.matrix).parent.name


def _are_two_suites(first: RunHeader, second: RunHeader) -> bool:
    """On another commit or in the same folder, other contents are only an edit."""
    return (
        len({first.suite_digest, second.suite_digest} - {None}) == 2
        and first.environment.commit == second.environment.commit
        and len({folder_name(first), folder_name(second)} - {""}) == 2
        and not {key.cell for key in first.planned}.isdisjoint(key.cell for key in second.planned)
    )


def _are_one_file(first: RunHeader, second: RunHeader) -> bool:
    """Whether they name the same matrix from different working folders."""
    short, long = sorted((suite_name(first.matrix), suite_name(second.matrix)), key=len)
    return (
        long.endswith(f"/{short}")
        and first.suite_digest is not None
        and (first.suite_digest, folder_name(first)) == (second.suite_digest, folder_name(second))
    )
