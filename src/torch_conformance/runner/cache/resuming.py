"""The files that a result came from, kept in its folder so that `--resume` keeps no stale one."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from torch_conformance.runner.cache.dependencies import Dependency, States

FILE_NAME = ".dependencies.json"
_FINGERPRINTS = TypeAdapter(list[tuple[Dependency, str]])


def write_dependencies(folder: Path, fingerprints: list[tuple[Dependency, str]]) -> None:
    (folder / FILE_NAME).write_bytes(_FINGERPRINTS.dump_json(fingerprints))


def is_stale(folder: Path) -> bool:
    """Whether a file has changed that the cell in `folder` read."""
    try:
        return not States().unchanged(
            _FINGERPRINTS.validate_json((folder / FILE_NAME).read_bytes())
        )
    except FileNotFoundError:
        # The cell never started, or an earlier release ran it.
        return False
    except ValidationError:
        return True
