"""Bringing a cell's files from a worker that shares no disk with the controller."""

from pathlib import Path

from torch_conformance.core.record import Result

#: Keys of a worker's `workerinput`: whether it is on another machine, and how many share its own.
IS_REMOTE, NEIGHBOURS = "conformance_is_remote", "conformance_neighbours"
MAX_BYTES = 64 << 20


def pack(folder: Path, result: Result) -> dict[str, bytes]:
    """The smallest files first, so that logs and reproducers always fit."""
    files = sorted((f for f in folder.rglob("*") if f.is_file()), key=lambda f: f.stat().st_size)
    packed, total = {}, 0
    for file in files:
        total += file.stat().st_size
        name = file.relative_to(folder).as_posix()
        if total <= MAX_BYTES:
            packed[name] = file.read_bytes()
        else:
            result.notes.append(f"{name} was too large to be sent from the remote worker.")
    return packed
