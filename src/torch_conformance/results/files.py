"""A cell's folder, when its files come from somewhere else: the cache, or a remote worker."""

import shutil
from collections.abc import Mapping
from pathlib import Path


def empty_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    empty_folder(folder)
    for name, content in files.items():
        file = folder / name
        if file.resolve().is_relative_to(folder.resolve()):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
