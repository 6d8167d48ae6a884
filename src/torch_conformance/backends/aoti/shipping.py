"""How the package that is shipped is compiled: with checks of its inputs, and no local paths."""

import contextlib
import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._inductor.codegen.cpp_wrapper_cpu import CppWrapperCpu
from torch._inductor.cpp_builder import BuildOptionsBase
from torch._inductor.runtime.cache_dir_utils import cache_dir

from torch_conformance.backends.input_checks import size_checks, value_checks
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.shipping import Names


@contextlib.contextmanager
def for_shipping(artifact: Artifact, names: Names) -> Iterator[None]:
    """Inductor has no setting for either."""

    write_own_checks: Any = CppWrapperCpu.generate_input_output_runtime_checks

    def write_checks(wrapper: Any) -> None:
        write_own_checks(wrapper)
        wrapper.header.splice(Path(__file__).with_name("checks.h").read_text(encoding="utf-8"))
        function = [
            "static void check_inputs(AtenTensorHandle* in) {",
            *_calls(artifact, names),
            "}",
        ]
        # The generated code starts each call with Inductor's own function.
        wrapper.prefix.writelines(
            [*function, "#define __check_inputs_outputs(in, out) check_inputs(in)"]
        )

    folders = {Path(torch.__file__).parent: "torch", Path(cache_dir()): "inductor"}
    maps = [shlex.quote(f"{folder}={name}") for folder, name in folders.items()]
    more, flags_of = (
        ["g0", *(f"ffile-prefix-map={one}" for one in maps)],
        BuildOptionsBase.get_cflags,
    )
    with (
        mock.patch.object(CppWrapperCpu, "generate_input_output_runtime_checks", write_checks),
        mock.patch.object(BuildOptionsBase, "get_cflags", lambda self: [*flags_of(self), *more]),
    ):
        yield


def _calls(artifact: Artifact, names: Names) -> Iterator[str]:
    def call(function: str, position: int, *arguments: Any, message: str) -> str:
        listed = ", ".join(map(str, arguments))
        text = json.dumps(message, ensure_ascii=False)
        return f"input_checks::{function}(in[{position}], {listed}, {text});"

    for position, example in enumerate(artifact.inputs):
        dtype, rank = str(example.dtype).removeprefix("torch."), example.dim()
        message = f"{names.inputs[position]} must be a contiguous {dtype} tensor with {rank} axes"
        yield call("check_form", position, rank, f"aoti_torch_dtype_{dtype}()", message=message)
    for one in size_checks(artifact, names):
        ends: list[Any] = [one.smallest, one.largest]
        if one.same_as:
            ends = ["input_checks::size(in[{}], {})".format(*one.same_as)] * 2
        yield call("check_size", one.position, one.axis, *ends, message=one.message)
    for limits in value_checks(artifact, names):
        ends = [str(end).replace("inf", "INFINITY") for end in (limits.least, limits.greatest)]
        yield call("check_values", limits.position, *ends, message=limits.message)
