"""Arm's TOSA tools: validation against the specification, serialization and execution."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.backends.mlir.tools import run_llvm_tool
from torch_conformance.contracts.job import Job, ToolFailure
from torch_conformance.core.messages import one_line

if TYPE_CHECKING:
    from torch_conformance.backends.mlir.boundary import Array, Entry, Executor

#: The first line places the check in the model's C++ source; the second says what is wrong.
_BROKEN_RULE = re.compile(r"^(REQUIRE|ERROR_IF)\(\) fails.*\n(.+)", re.MULTILINE)
_LEVELS = {"8k": "EIGHTK", "none": "NONE"}


def validation_flags(
    version: str, profiles: Sequence[str], extensions: Sequence[str], level: str
) -> list[str]:
    target = f"specification_version={version} level={level} profiles={','.join(profiles)}"
    if extensions:
        target += f" extensions={','.join(extensions)}"
    checks = "strict-op-spec-alignment validate-function-signature"
    return [f"--tosa-attach-target={target}", f"--tosa-validate={checks}"]


def validate(source: Path, flags: Sequence[str], job: Job) -> Path:
    """Return the module with its target attached, which decides the flatbuffer's version."""
    valid = job.folder / "valid.mlirbc"
    run_llvm_tool(["tosa-opt", source.name, *flags, "--emit-bytecode", "-o", valid.name], job)
    return valid


def serialize(valid: Path, job: Job) -> Path:
    flatbuffer = job.folder / "model.tosa"
    try:
        job.run_tool(["tosa-translate", "--serialize", valid.name, "-o", flatbuffer.name])
    except ToolFailure as failure:
        # Its first line has the cause; the one marked as an error only says that it failed.
        if cause := one_line(failure.output):
            raise ToolFailure(f"tosa-translate: {cause}", failure.output) from None
        raise
    return flatbuffer


def _evaluate(command: Sequence[str], job: Job) -> str:
    try:
        return job.run_tool(command)
    except ToolFailure as failure:
        broken = _BROKEN_RULE.search(failure.output)
        if broken is None:
            raise
        # A failed REQUIRE makes the result unpredictable: hardware may return anything.
        outcome = "unpredictable result" if broken[1] == "REQUIRE" else "error"
        raise ToolFailure(f"tosa_reference_model: {outcome}: {broken[2]}", failure.output) from None


def _tensor_names(entry: Entry) -> tuple[list[str], list[str]]:
    """What the serializer calls the arguments and the results."""
    inputs = [f"TosaInput_{index}" for index in range(len(entry.arguments))]
    # A tensor has one name, also when it is returned twice or is one of the inputs.
    names = dict(enumerate(inputs))
    for value in entry.returned:
        names.setdefault(value, f"TosaOutput_{len(names) - len(inputs)}")
    return inputs, [names[value] for value in entry.returned]


def load(flatbuffer: Path, entry: Entry, level: str, job: Job) -> Executor:
    import ml_dtypes
    import numpy as np

    inputs, outputs = _tensor_names(entry)
    input_files = [job.folder / f"input_{index}.npy" for index in range(len(inputs))]
    output_files = [job.folder / f"output_{index}.npy" for index in range(len(outputs))]
    description = {
        "tosa_file": flatbuffer.name,
        "ifm_name": inputs,
        "ifm_file": [file.name for file in input_files],
        "ofm_name": outputs,
        "ofm_file": [file.name for file in output_files],
    }
    (job.folder / "desc.json").write_text(json.dumps(description, indent=2))
    command = ["tosa_reference_model", "--test_desc=desc.json", f"--tosa_level={_LEVELS[level]}"]

    def execute(arrays: Sequence[Array]) -> list[Array]:
        for file, array in zip(input_files, arrays, strict=True):
            np.save(file, array)
        for file in output_files:
            file.unlink(missing_ok=True)
        said = _evaluate(command, job)
        # It only warns about an output that it could not write.
        if not all(file.exists() for file in output_files):
            raise ToolFailure(f"tosa_reference_model: {one_line(said)}", said)
        return [
            np.load(file).view(ml_dtypes.bfloat16) if element == "bf16" else np.load(file)
            for file, element in zip(output_files, entry.results, strict=True)
        ]

    return execute
