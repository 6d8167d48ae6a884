"""A torch-mlir cell's stages, as repro.py repeats them with the command-line tools."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch_conformance.backends.mlir.iree_runtime import IreeModel
from torch_conformance.backends.mlir.tosa_runtime import TosaModel
from torch_conformance.contracts.arrays import runner_of


def tool(name: str, *words: str) -> None:
    sys.stderr.write(f"$ {shlex.join([name, *words])}\n")
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or name
    subprocess.run([found, *words], check=True)


def lower(exported: Any, pipelines: Sequence[str], validation: Sequence[str]) -> int:
    """Returns how many new values of buffers and inputs come before the model's outputs."""
    if isinstance(exported, str | Path):
        tool("torch-mlir-import-onnx", str(exported), "-o", "imported.mlir")
        extra = 0
    else:
        from torch_mlir import fx

        signature = exported.run_decompositions({}).graph_signature
        extra = len(signature.output_specs) - len(signature.user_outputs)
        Path("imported.mlir").write_text(str(fx.export_and_import(exported)), encoding="utf-8")
    to_torch, to_backend = (f"--pass-pipeline={pipeline}" for pipeline in pipelines)
    tool("torch-mlir-opt", to_torch, "imported.mlir", "-o", "torch.mlir")
    tool("torch-mlir-opt", to_backend, "torch.mlir", "--emit-bytecode", "-o", "lowered.mlirbc")
    if validation:
        tool("tosa-opt", "lowered.mlirbc", *validation, "--emit-bytecode", "-o", "valid.mlirbc")
    return extra


def on_iree(exported: Any, inputs: Any, flags: Sequence[str], **lowering: Any) -> Any:
    extra = lower(exported, **lowering)
    tool("iree-compile", "lowered.mlirbc", *flags, "-o", "module.vmfb")
    run = runner_of(IreeModel(Path("module.vmfb"), {"device": "cpu", "threads": 1}))
    return lambda tensors: run(tensors)[extra:]


def on_reference_model(exported: Any, inputs: Any, level: str, **lowering: Any) -> Any:
    extra = lower(exported, **lowering)
    tool("tosa-translate", "--serialize", "valid.mlirbc", "-o", "model.tosa")
    run = runner_of(TosaModel(Path("model.tosa"), {"level": level}))
    return lambda tensors: run(tensors)[extra:]
