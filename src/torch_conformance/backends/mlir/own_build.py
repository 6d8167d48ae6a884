"""A developer's own build of torch-mlir, in place of the installed wheel."""

import hashlib
import importlib
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.core.errors import Unavailable
from torch_conformance.core.host import Package


@dataclass(frozen=True)
class OwnBuild(Package):
    #: What would go on PYTHONPATH: the folder that holds the `torch_mlir` package.
    folder: Path = Path()

    def version(self) -> str | None:
        """A build has no version number, so this is one that changes whenever it is rebuilt."""
        package = self.folder / "torch_mlir"
        if not (package / "fx.py").exists():
            return None
        digest = hashlib.sha256()
        for pattern in ("*.py", "extras/*.py", "_mlir_libs/*.*"):
            for file in sorted(package.glob(pattern)):
                status = file.stat()
                digest.update(f"{file} {status.st_size} {status.st_mtime_ns}\n".encode())
        return f"0+build.{digest.hexdigest()[:12]}"

    def remedy(self) -> str:
        return (
            f"{self.folder} has no torch_mlir/fx.py; set the option torch_mlir to your build's "
            "python_packages/torch_mlir folder"
        )

    def check_in_use(self) -> None:
        """A result must never pass for this build's when it is the wheel's."""
        found = Path(str(importlib.import_module("torch_mlir.ir").__file__))
        if not found.is_relative_to(self.folder):
            raise Unavailable(
                f"the torch-mlir in {self.folder} cannot be used, because this process has "
                f"already imported the one in {found.parent}"
            )
