"""Arm's TOSA tools: validation against the specification, serialization and execution."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.execution.job import Job, ToolFailure

if TYPE_CHECKING:
    from torch_conformance.backends.mlir.boundary import Array, Entry, Executor

#: The first line places the check in the model's C++ source; the second says what is wrong.
_BROKEN_RULE = re.compile(r"^(REQUIRE|ERROR_IF)\(\) fails.*\n(.+)", re.MULTILINE)


def validation_flags(
    version: str, profiles: Sequence[str], extensions: Sequence[str], level: str
) -> list[str]:
    target = f"specification_version={version} level={level} profiles={','.join(profiles)}"
    if extensions:
        target += f" extensions={','.join(extensions)}"
    return [f"--tosa-attach-target={target}", "--tosa-validate=strict-op-spec-alignment"]


def validate(source: Path, flags: Sequence[str], job: Job) -> Path:
    """Return the module with its target attached, which decides the flatbuffer's version."""
    valid = job.folder / "valid.mlirbc"
    job.run_tool(["tosa-opt", source.name, *flags, "--emit-bytecode", "-o", valid.name])
    return valid


def serialize(valid: Path, job: Job) -> Path:
    flatbuffer = job.folder / "model.tosa"
    job.run_tool(["tosa-translate", "--serialize", valid.name, "-o", flatbuffer.name])
    return flatbuffer


def _evaluate(command: Sequence[str], job: Job) -> None:
    try:
        job.run_tool(command)
    except ToolFailure as failure:
        broken = _BROKEN_RULE.search(failure.output)
        if broken is None:
            raise
        # A failed REQUIRE makes the result unpredictable: hardware may return anything.
        outcome = "unpredictable result" if broken[1] == "REQUIRE" else "error"
        raise ToolFailure(f"tosa_reference_model: {outcome}: {broken[2]}", failure.output) from None


def load(flatbuffer: Path, entry: Entry, level: str, job: Job) -> Executor:
    import ml_dtypes
    import numpy as np

    inputs = [f"TosaInput_{index}" for index in range(len(entry.arguments))]
    outputs = [f"TosaOutput_{index}" for index in range(len(entry.results))]
    command = [
        "tosa_reference_model",
        f"--tosa_file={flatbuffer.name}",
        f"--tosa_level={'EIGHTK' if level == '8k' else 'NONE'}",
        "--flatbuffer_dir=.",
        "--output_dir=.",
    ]
    for flag, names in (("ifm", inputs), ("ofm", outputs)):
        if names:
            command.append(f"--{flag}_name={','.join(names)}")
            command.append(f"--{flag}_file={','.join(f'{name}.npy' for name in names)}")

    def execute(arrays: Sequence[Array]) -> list[Array]:
        for name, array in zip(inputs, arrays, strict=True):
            np.save(job.folder / f"{name}.npy", array)
        for name in outputs:
            (job.folder / f"{name}.npy").unlink(missing_ok=True)
        _evaluate(command, job)
        results = [np.load(job.folder / f"{name}.npy") for name in outputs]
        return [
            array.view(ml_dtypes.bfloat16) if element == "bf16" else array
            for array, element in zip(results, entry.results, strict=True)
        ]

    return execute
