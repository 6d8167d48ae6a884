"""`--data`: a text file with a sample a line, or a folder of images or WAV files."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from torch_conformance.core.errors import InputError, InvalidModel
from torch_conformance.core.files import read_text
from torch_conformance.core.messages import describe
from torch_conformance.core.sizes import Range

if TYPE_CHECKING:
    from numpy.typing import NDArray

Item = TypeVar("Item")
Kind: TypeAlias = Literal["lines of text", "images", "WAV files"]
SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "images": (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm"),
    "WAV files": (".wav",),
}
#: Their lines hold separators, quotes and labels, which the model would read as text.
TABLES = (".csv", ".tsv", ".json", ".jsonl")
#: Each sample's outputs are kept on disk while a cell runs.
MAX_ITEMS = 1000
_FORMS = "Give a text file with a sample a line, or a folder of images or WAV files."


@dataclass(frozen=True)
class Data:
    """The user's samples, and the sizes that the cell takes them in."""

    path: Path
    dynamic: bool = False
    #: The dimensions that the user has fixed or bounded.
    ranges: Mapping[str, Range] = field(default_factory=dict)

    def find(self, *kinds: Kind) -> tuple[Kind, Sequence[Any], str]:
        """The first of these kinds that is there, its lines or files, and a note on them."""
        found = contents(self.path)
        kind = next((kind for kind in kinds if found.get(kind)), None)
        if kind is None:
            raise InvalidModel(
                f"--data has {' and '.join(found)}, but the model takes {' or '.join(kinds)}"
            )
        items = found[kind]
        chosen = items[:: math.ceil(len(items) / MAX_ITEMS)]
        count = f"{len(chosen)} of the {len(items)}" if len(chosen) < len(items) else len(items)
        note = f"Its samples are {count} {kind} from {self.path.name}."
        if self.path.is_dir() and (others := len(files_in(self.path)) - len(items)):
            note += f" Files of other types were left out: {others}."
        return kind, chosen, note

    def size(self, name: str, own: int, example: int) -> int:
        """The size nearest to a sample's `own` that the cell takes along this dimension."""
        low, high = self.ranges.get(name, (1, None))
        size = own if self.dynamic else example
        return max(low, min(size, high or size))

    def batches(
        self, items: Sequence[Item], rows: int, name: str = "batch"
    ) -> Iterator[list[Item]]:
        """As small as the cell takes them, so that padding is rare. `rows` is the example's."""
        size = self.size(name, 1, rows)
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            yield [batch[row % len(batch)] for row in range(size)]


def contents(path: Path) -> dict[Kind, Sequence[Any]]:
    """The lines of a file, or a folder's files by their kind. Raises InputError if it has none."""
    found: dict[Kind, Sequence[Any]]
    try:
        found = _files_by_kind(path) if path.is_dir() else {"lines of text": _lines(path)}
    except OSError as error:
        raise InputError(f"{error.strerror}. {_FORMS}", Path(error.filename or path)) from None
    if not any(found.values()):
        raise InputError(f"holds no samples. {_FORMS}", path)
    return found


def _files_by_kind(folder: Path) -> dict[Kind, Sequence[Any]]:
    files = files_in(folder)
    return {
        kind: chosen
        for kind, suffixes in SUFFIXES.items()
        if (chosen := [file for file in files if file.suffix.lower() in suffixes])
    }


def files_in(folder: Path) -> list[Path]:
    """At any depth, without what is hidden, such as the `._photo.jpg` that macOS leaves."""
    found = []
    for place, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(place, name) for name in names if not name.startswith(".")]
    return sorted(found)


def _lines(file: Path) -> list[str]:
    suffix = file.suffix.lower()
    if file.exists() and suffix in (*TABLES, *SUFFIXES["images"], *SUFFIXES["WAV files"]):
        raise InputError(f"a {suffix} file is not plain text. {_FORMS}", file)
    text = read_text(file)
    if "\0" in text:
        raise InputError("not UTF-8 text. Save it as UTF-8.", file)
    return [line.strip() for line in re.split(r"[\r\n]", text) if line.strip()]


def read_image(file: Path) -> Any:
    """Upright and in RGB, as a viewer shows it."""
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            # `convert` would clip 16 bits to white.
            narrow = image.point(lambda x: x / 257) if image.mode.startswith("I;16") else image
            return narrow.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise _unreadable(file, error) from None


def read_sound(file: Path, rate: int) -> NDArray[Any]:
    """One channel, from -1 to 1, with `rate` samples a second."""
    import numpy as np
    from scipy.io import wavfile
    from scipy.signal import resample_poly

    try:
        own_rate, stored = wavfile.read(file)
        if not stored.size:
            raise ValueError("it holds no sound")
    except Exception as error:  # Its parser raises whatever a damaged header leads to.
        raise _unreadable(file, error) from None
    wave = stored.reshape(len(stored), -1).mean(1)
    if stored.dtype.kind != "f":
        half = 2 ** (8 * stored.itemsize - 1)
        wave = wave / half - (stored.dtype.kind == "u")
    return np.asarray(resample_poly(wave, rate, own_rate), np.float32)


def _unreadable(file: Path, error: Exception) -> InvalidModel:
    return InvalidModel(f"--data: {file} cannot be read ({describe(error)}). Mend or remove it")
