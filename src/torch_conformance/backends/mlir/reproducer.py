"""A torch-mlir cell as a script of its own, and as IR and commands for a bug report."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch_conformance.backends.mlir import iree_execution, lowering

_START = """\
import json
import shlex
import shutil
import subprocess
import sysconfig

import numpy as np


def tool(name, *words):
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or name
    print("$", shlex.join([name, *words]), flush=True)
    subprocess.run([found, *words], check=True)


def load(exported, inputs):
"""
_IMPORT = {
    "export": """\
    from torch_mlir import fx

    signature = exported.run_decompositions({}).graph_signature
    # The new values of buffers and inputs are returned first.
    extra = len(signature.output_specs) - len(signature.user_outputs)
    with open("imported.mlir", "w") as file:
        file.write(str(fx.export_and_import(exported)))
    entry = "main"
""",
    "onnx": """\
    tool("torch-mlir-import-onnx", exported, "-o", "imported.mlir")
    extra, entry = 0, "main_graph"
""",
}
_LOWER = """\
    tool("torch-mlir-opt", {to_torch!r}, "imported.mlir", "-o", "torch.mlir")
    tool("torch-mlir-opt", {to_backend!r}, "torch.mlir", "--emit-bytecode", "-o", "lowered.mlirbc")
"""
_VALIDATE = """\
    tool("tosa-opt", "lowered.mlirbc", {flags}, "--emit-bytecode", "-o", "valid.mlirbc")
"""
_IREE = """\
    tool("iree-compile", "lowered.mlirbc", {flags}, "-o", "module.vmfb")
    from iree import runtime

    function = runtime.load_vm_flatbuffer_file("module.vmfb", driver="local-sync")[entry]

    def run(tensors):
        tensors = [x.float() if x.dtype == torch.float64 else x for x in tensors]
        results = function(*(x.cpu().numpy() for x in tensors))
        results = results if isinstance(results, tuple) else (results,)
        return [torch.from_numpy(np.array(x.to_host())) for x in results[extra:]]

    return run
"""
_REFERENCE_MODEL = """\
    tool("tosa-translate", "--serialize", "valid.mlirbc", "-o", "model.tosa")

    def run(tensors):
        count = extra + sum(x is not None for x in Model().eval()(*(x.clone() for x in tensors)))
        names = {{"ifm": [f"TosaInput_{{n}}" for n in range(len(tensors))]}}
        names["ofm"] = [f"TosaOutput_{{n}}" for n in range(count)]
        description = {{"tosa_file": "model.tosa"}}
        for side, listed in names.items():
            description[f"{{side}}_name"] = listed
            description[f"{{side}}_file"] = [f"{{name}}.npy" for name in listed]
        for name, tensor in zip(names["ifm"], tensors):
            np.save(f"{{name}}.npy", tensor.numpy())
        with open("desc.json", "w") as file:
            json.dump(description, file)
        tool("tosa_reference_model", "--test_desc=desc.json", "--tosa_level={level}")
        return [torch.from_numpy(np.load(f"{{name}}.npy")) for name in names["ofm"][extra:]]

    return run
"""


def _arguments(words: Sequence[str]) -> str:
    return ", ".join(map(repr, words))


def lowering_source(kind: str, dialect: str) -> str:
    to_torch, to_backend = lowering.TO_TORCH[kind], lowering.TO_BACKEND[dialect]
    lower = _LOWER.format(
        to_torch=f"--pass-pipeline={to_torch}", to_backend=f"--pass-pipeline={to_backend}"
    )
    return f"{_START}{_IMPORT[kind]}{lower}"


def validation_source(flags: Sequence[str]) -> str:
    return _VALIDATE.format(flags=_arguments(flags))


def iree_source(flags: Sequence[str]) -> str:
    """For the CPU: a failure that only a GPU shows is reported as not reproduced."""
    return _IREE.format(flags=_arguments([*iree_execution.target_flags("cpu"), *flags]))


def reference_model_source(level: str) -> str:
    return _REFERENCE_MODEL.format(level="EIGHTK" if level == "8k" else "NONE")


def evidence(folder: Path, commands: Sequence[str], dialect: str) -> dict[str, str]:
    """The IR before each step as text, and the commands that take it, the failing one last."""
    files = {}
    for name in (lowering.IMPORTED_FILE, lowering.TORCH_FILE, f"{dialect}.mlirbc"):
        if (folder / name).exists():
            # The tools disagree on the custom syntax of the backend dialects.
            generic = name.startswith(dialect)
            text = lowering.load(folder / name).operation.get_asm(print_generic_op_form=generic)
            files[name.removesuffix("bc")] = text
    names = "|".join(map(re.escape, files))
    steps = [re.subn(rf"\b({names})bc\b", r"\1", command) for command in commands if files]
    if lines := [line for line, count in steps if count]:
        files["commands.sh"] = "\n".join(lines) + "\n"
    return files
