"""What the backends that compile C++ against the installed torch share."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.core.errors import StageFailure

if TYPE_CHECKING:
    import torch


def compiler() -> list[str]:
    """The compiler that Inductor would choose too."""
    return shlex.split(os.environ.get("CXX", "")) or [
        "clang++" if sys.platform == "darwin" else "g++"
    ]


def missing_compiler(user: str) -> str | None:
    if shutil.which(compiler()[0]):
        return None
    return (
        f"{user} needs a C++ compiler, and {compiler()[0]} was not found: install one "
        "(apt install g++, or xcode-select --install), or name yours in CXX"
    )


def require_device(outputs: Sequence[torch.Tensor], device: str) -> None:
    """Torch computes where the tensors are, so results elsewhere were computed elsewhere.

    One output on the device is enough, and numbers need none: eager has sizes on the CPU too.
    """
    on_device = any(tensor.device.type == device for tensor in outputs)
    if not on_device and any(tensor.dim() for tensor in outputs):
        raise StageFailure(f"fell back to the CPU: no output is on {device}")


def copy_archive(source: Path, target: Path, without: tuple[str, ...]) -> None:
    """Copy one of torch's zip files, but not the members whose names end so."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.infolist():
            if not member.filename.endswith(without):
                with (
                    old.open(member) as read,
                    new.open(member.filename, "w", force_zip64=True) as to,
                ):
                    shutil.copyfileobj(read, to)
