"""Describing the host at the start of a run."""

import platform
import shutil
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core import host
from torch_conformance.core.record import CellKey
from torch_conformance.core.store import Store
from torch_conformance.reporting.runs.run import Environment, RunHeader, Shard
from torch_conformance.suite.matrix.loading import Matrix


def new_header(matrix: Path, planned: list[CellKey], shard: Shard | None = None) -> RunHeader:
    packages = [host.Package("torch-conformance"), host.TORCH, *host.MODEL_LIBRARIES]
    for name in sorted({key.exporter for key in planned}):
        packages += registry.exporter_class(name).requires
    for name in sorted({key.backend for key in planned}):
        packages += registry.backend_class(name).requires
    environment = Environment(
        started=datetime.now(UTC),
        host=platform.node(),
        os=host.OS,
        machine=platform.machine(),
        python=platform.python_version(),
        gpus=list(host.gpus()),
        commit=_commit(matrix.parent),
        versions=host.versions_of(packages),
    )
    return RunHeader(
        id=uuid.uuid4().hex,
        environment=environment,
        matrix=str(matrix),
        planned=planned,
        shard=shard,
        suite_folders=_spellings(Path.cwd(), matrix.parent),
        other_folders=_spellings(
            Path.home(), Store().folder, tempfile.gettempdir(), sys.prefix, sys.base_prefix
        ),
    )


def describe_suite(header: RunHeader, matrix: Matrix) -> None:
    """Record what a report needs to know of the matrix, since it may not have the file."""
    selected = {key.cell for key in (header.shard.whole if header.shard else header.planned)}
    header.suite_digest = matrix.digest()
    header.suite_folder = matrix.file.resolve().parent.name
    header.left_out = [cell.id for cell in matrix.cells if cell.id not in selected]
    header.recipes = {one.name: one.summary for cell in matrix.cells for one in cell.recipes}


def _spellings(*folders: Path | str) -> list[str]:
    """Each as it is named, and with its links followed."""
    both = (str(one) for path in map(Path, folders) for one in (path.absolute(), path.resolve()))
    return list(dict.fromkeys(both))


def _commit(folder: Path) -> str | None:
    if shutil.which("git") is None:
        return None
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    answer = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return answer.stdout.strip() or None
