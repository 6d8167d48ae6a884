"""Functions named as `file.py:function` or `package.module:function`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from torch_conformance.core.errors import InvalidModel, unknown_name
from torch_conformance.core.files import digest_of, sha256_of


def split_function(spec: str) -> tuple[str, str]:
    """The file or module, and the function's name."""
    place, _, name = spec.rpartition(":")
    return place, name


def anchor_function(spec: str, folder: Path) -> str:
    """Check `spec` without importing it, and make its path independent of the working folder.

    Raises ValueError, with the text for the user.
    """
    place, name = split_function(spec)
    if not place or not name.isidentifier():
        raise ValueError(
            f"'{spec}' names no function. Write file.py:function or package.module:function."
        )
    if not place.endswith(".py"):
        if not all(part.isidentifier() for part in place.split(".")):
            raise ValueError(f"'{place}' is neither a .py file nor a module's name.")
        return spec
    # A matrix typed on Windows must mean the same on the Linux runner.
    file = (folder / Path(place.replace("\\", "/")).expanduser()).resolve()
    if not file.is_file():
        neighbours = [path.name for path in file.parent.glob("*.py")]
        hint = unknown_name("file", file.name, neighbours) if neighbours else "check the path."
        raise ValueError(f"{place} does not exist in {folder.resolve()}: {hint}")
    return f"{file}:{name}"


def code_digests(place: str) -> list[str]:
    """Of a file and its neighbours, or of all of a module's package. Nothing is imported."""
    files: list[Path] = []
    if place.endswith(".py"):
        files += Path(place).parent.glob("*.py")
    elif spec := importlib.util.find_spec(place.partition(".")[0]):
        folders = map(Path, spec.submodule_search_locations or ())
        files = [Path(spec.origin or ""), *(one for top in folders for one in top.rglob("*.py"))]
    return [sha256_of(file) for file in sorted(files) if file.is_file()]


def load_function(spec: str) -> Callable[..., Any]:
    place, name = split_function(spec)
    module = _import_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if function is None or not callable(function):
        defined = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        raise InvalidModel(f"{Path(place).name}: {unknown_name('function', name, defined)}")
    return function


def _import_file(file: Path) -> ModuleType:
    """Import a file so that it finds its neighbours, as a script or as part of its package."""
    root = file.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    if root != file.parent:
        sys.path[:0] = [str(root)]
        sys.path.append(str(file.parent))
        return importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
    # Its folder stands in for a package: the file's own name may be taken by another model's file
    # or by a library, and `from .layers import ...` needs one.
    package = f"folder_{digest_of(root)[:8]}"
    name = f"{package}.{file.stem.replace('.', '_')}"
    if name not in sys.modules:
        sys.path.insert(0, str(root))
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(root)]
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
