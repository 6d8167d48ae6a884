"""`conformance init`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.errors import InputError

_STARTER = Path(__file__).with_name("starter")
_WORKFLOW = ".github/workflows/conformance.yml"
#: Those that the starter matrix needs.
_EXTRAS = ("linalg", "onnxruntime", "tosa")
_IGNORED = ("__pycache__/", ".pytest_cache/", "/reports/", "/runs/", "/site/")


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
) -> None:
    """Write a starter suite: a matrix, a model, pinned requirements and a nightly workflow."""
    from torch_conformance.cli.init_requirements import own_location, requirements

    location = own_location()
    pins = "requirements.txt"
    if (folder / pins).exists():
        pins = "conformance/requirements.txt"
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    workflow = _text(_STARTER / "workflow.yml").replace("@PYTHON@", python)
    files = {
        "matrix.yaml": _text(_STARTER / "matrix.yaml"),
        "models/example.py": _text(_STARTER / "example.py.txt"),
        "conformance/conftest.py": _text(bundled_suite() / "conformance/conftest.py"),
        "conformance/test_matrix.py": _text(bundled_suite() / "conformance/test_matrix.py"),
        pins: requirements(_EXTRAS, location),
        _WORKFLOW: workflow.replace("@REQUIREMENTS@", pins),
    }
    for name in files:
        if (folder / name).exists():
            raise InputError("exists already, so nothing was written.", folder / name)
    try:
        (folder / "conformance" / "xfail").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
            print(f"wrote {folder / name}")
        _ignore_outputs(folder / ".gitignore")
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", folder) from None
    print("Next, in that folder: conformance run")
    print("For a nightly dashboard: push it to GitHub, and set Pages' source to GitHub Actions.")
    if location and "file:" in location:
        print(f"First, in {pins}, name a copy of torch-conformance that GitHub can reach.")
    in_repository = [(one / ".git").exists() for one in (folder, *folder.resolve().parents)]
    if any(in_repository) and not in_repository[0]:
        print(f"{_WORKFLOW} works only if this folder is the root of its repository.")


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")


def _ignore_outputs(file: Path) -> None:
    """Adds to what the file has."""
    before = file.read_bytes() if file.exists() else b""
    lines = [line.encode() for line in _IGNORED if line.encode() not in before.split()]
    if lines:
        gap = b"\n" if before and not before.endswith(b"\n") else b""
        with file.open("ab") as stream:
            stream.write(gap + b"\n".join(lines) + b"\n")
        print(f"{'added to' if before else 'wrote'} {file}")
