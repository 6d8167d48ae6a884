"""`conformance init`."""

from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.loading import bundled_suite

MATRIX = """\
# `conformance run` takes each model through each exporter to each backend that fits.
version: 1
models:
  example: models/example.py:build
exporters: [export, onnx]
backends: [onnxruntime, linalg, tosa]
"""

MODEL = '''\
"""Replace this with your model. The function returns (module, args) or (module, args, kwargs)."""

import torch
from torch import nn


def build():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4))
    return module.eval(), (torch.randn(2, 8),)
'''


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
) -> None:
    """Write a starter suite: a matrix, a model and the pytest module."""
    files = {"matrix.yaml": MATRIX, "models/example.py": MODEL}
    for name in ("conformance/conftest.py", "conformance/test_matrix.py"):
        files[name] = (bundled_suite() / name).read_text(encoding="utf-8")
    for name in files:
        if (folder / name).exists():
            raise InputError("exists already, so nothing was written.", folder / name)
    try:
        (folder / "conformance" / "xfail").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
            print(f"wrote {folder / name}")
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", folder) from None
    print("Next, in that folder: conformance run")
