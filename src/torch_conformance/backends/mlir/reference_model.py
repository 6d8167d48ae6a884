"""Arm's TOSA tools: validation against the specification, serialization and execution."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.mlir.tools import run_llvm_tool
from torch_conformance.contracts.job import Job, ToolFailure
from torch_conformance.core.messages import one_line

if TYPE_CHECKING:
    from torch_conformance.backends.mlir.boundary import Array, Executor

#: The first line places the check in the model's C++ source; the second says what is wrong.
_BROKEN_RULE = re.compile(r"^(REQUIRE|ERROR_IF)\(\) fails.*\n(.+)", re.MULTILINE)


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


def load(flatbuffer: Path, settings: dict[str, Any], job: Job) -> Executor:
    """Each call runs in the cell's folder, where the recorded command repeats the last one."""
    from torch_conformance.backends.mlir.tosa_runtime import TosaModel

    model = TosaModel(flatbuffer, settings)

    def execute(arrays: Sequence[Array]) -> list[Array]:
        model.write_inputs(arrays, job.folder, flatbuffer.name)
        said = _evaluate(model.command, job)
        try:
            return model.read_outputs(job.folder)
        except FileNotFoundError:
            # It only warns about an output that it could not write.
            raise ToolFailure(f"tosa_reference_model: {one_line(said)}", said) from None

    return execute
