"""LibTorch: a TorchScript file, loaded and run by a C++ program with no Python in it."""

from __future__ import annotations

import re
import shutil
import sys
import sysconfig
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.libtorch.build import built_runner
from torch_conformance.backends.libtorch.process import LibTorchError, RunnerProcess
from torch_conformance.backends.native import copy_archive, missing_compiler, require_device
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.shipping import LoadedModel, Names, Saved
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import TORCH
from torch_conformance.core.record import Blocker
from torch_conformance.graph.torchscript_errors import read_error

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job

_OP_STATES = {
    "kernel": "{op} has a kernel for {device}",
    "no-kernel": "{op} has no kernel for {device}",
    "unknown": "{op} is in no loaded library, so it has no kernel for {device}",
}
_NO_KERNEL = re.compile(r"Could not run '([\w:]+)[\w.]*' with arguments from the '(\w+)' backend")


class LibTorchOptions(Options):
    #: Shared libraries that register ops, loaded in this order before the model.
    libraries: list[Path] = []


class LibTorch(Backend):
    summary = "LibTorch, in a C++ process without Python"
    takes = frozenset({"script", "trace"})
    devices = ("cpu", "cuda")
    keeps_state = True
    requires = (TORCH,)
    preload = ("torch",)
    options_type = LibTorchOptions
    options: LibTorchOptions
    suffixes = (".pt", ".pth", ".ts", ".torchscript")
    runtime_module = f"{__name__}.runtime"

    def missing(self, device: str) -> str | None:
        if sys.platform == "win32":
            return "libtorch's runner needs Linux or macOS: on Windows, run it under WSL"
        return missing_compiler("libtorch")

    def compile(self, converted: Artifact, job: Job) -> tuple[Artifact, Path]:
        return converted, built_runner()

    def load(self, compiled: tuple[Artifact, Path], job: Job) -> Runner:
        artifact, runner = compiled
        process = RunnerProcess(
            runner, Path(artifact.value), self._arguments(artifact.ops, job), job
        )
        _await_load(process, job)

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            try:
                result = process.call(artifact.arguments(tensors))
            except LibTorchError as error:
                raise _run_failure(str(error), job) from None
            run.last_call_seconds = process.last_call_seconds  # type: ignore[attr-defined]
            outputs = artifact.flatten_outputs(result)
            require_device(outputs, job.device)
            return outputs

        return run

    def save(self, compiled: tuple[Artifact, Path], folder: Path, names: Names, job: Job) -> Saved:
        import torch

        from torch_conformance.backends.libtorch.checks import add_checks
        from torch_conformance.backends.libtorch.naming import named

        artifact, whole, target = compiled[0], job.folder / "model.pt", folder / "model.pt"
        is_trace, module = artifact.kind == "trace", torch.jit.load(artifact.value)
        module = named(module, names) if is_trace else module
        add_checks(module, artifact, names)
        module.save(str(whole))
        # These have the model's source files, with their paths.
        copy_archive(whole, target, without=(".debug_pkl",))
        whole.unlink()
        for library in self._libraries():
            if _in_package(library) is None:
                shutil.copy(library, folder)
        return Saved(target, names if is_trace else None)

    def settings(self, job: Job) -> dict[str, Any]:
        """A library is named inside its installed package, or else lies beside the file."""
        libraries = [_in_package(library) or library.name for library in self._libraries()]
        return super().settings(job) | {"libraries": libraries}

    def open(self, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel:
        from torch_conformance.backends.libtorch.runtime import TorchScriptModel, find_library

        # The evidence of a shipped file has only the names of its libraries.
        named = zip(self._libraries(), settings["libraries"], strict=True)
        found = (path if path.is_file() else find_library(name, file) for path, name in named)
        self.options.libraries = [library for library in dict.fromkeys(found) if library.is_file()]
        process = RunnerProcess(built_runner(), file, self._arguments(_foreign_ops(file), job), job)
        _await_load(process, job)

        class InCpp(TorchScriptModel):
            """Python reads the file's signature, and C++ makes the calls."""

            def forward(self, *arguments: Any) -> Any:
                try:
                    return process.call(arguments)
                except LibTorchError as error:
                    raise _run_failure(str(error), job) from None
                finally:
                    self.last_call_seconds = process.last_call_seconds

        return InCpp(file, settings | {"libraries": self._libraries()})

    def reproducer(self, kind: str) -> str:
        main = Path(__file__).with_name("reproducer.cpp").read_text(encoding="utf-8")
        arguments = {"libraries": list(map(str, self._libraries())), "main": main}
        return bound_source("load", f"{__name__}.reproducer", "load_in_cpp", **arguments)

    def _libraries(self) -> list[Path]:
        return [Path(library).expanduser().resolve() for library in self.options.libraries]

    def _arguments(self, ops: Sequence[str], job: Job) -> list[str]:
        words = [job.device, str(job.threads)]
        for library in self._libraries():
            words += ["--library", str(library)]
        for op in ops:
            if not op.startswith("aten."):
                words += ["--op", op.replace(".", "::", 1)]
        return words


def _in_package(library: Path) -> str | None:
    installed = Path(sysconfig.get_path("platlib")).resolve()
    return str(library.relative_to(installed)) if library.is_relative_to(installed) else None


def _foreign_ops(file: Path) -> list[str]:
    """Those outside core PyTorch, read from the source in a file that may not load."""
    if not zipfile.is_zipfile(file):
        raise StageFailure(f"{file.name} is not a TorchScript file")
    with zipfile.ZipFile(file) as archive:
        sources = [
            archive.read(name).decode() for name in archive.namelist() if name.endswith(".py")
        ]
    ops = {op for source in sources for op in re.findall(r"\bops\.(\w+\.\w+)\(", source)}
    return sorted(op for op in ops if not op.startswith("prim."))


def _await_load(process: RunnerProcess, job: Job) -> None:
    """Report each op outside core PyTorch, and name all the unknown ones if the load fails."""
    unknown = []
    try:
        while (words := process.answer()) != ["loaded"]:
            _, op, state = words
            job.note(_OP_STATES[state].format(op=op, device=job.device))
            if state == "unknown":
                unknown.append(op)
    except LibTorchError as error:
        failure = read_error(str(error))
        if not unknown:
            raise StageFailure(failure.summary) from None
        for op in unknown:
            blocker = Blocker(op=op.replace("::", "."), kind="unknown op", detail=_remedy([op]))
            # LibTorch stops at the first, so only that one comes with its line.
            if op in failure.cause.replace(". ", " ").split():
                blocker.source, blocker.code = failure.source, failure.code
            job.report("blockers", blocker)
        raise StageFailure(
            f"LibTorch does not know {', '.join(unknown)}: {_remedy(unknown)}"
        ) from None


def _remedy(ops: Sequence[str]) -> str:
    remedies = (
        "load torchvision's op library (recipe torchvision-ops; in C++, link to libtorchvision)"
        if op.startswith("torchvision::")
        else f"load the C++ library that registers {op.partition('::')[0]} (option libraries)"
        for op in ops
    )
    return "; ".join(dict.fromkeys(remedies))


def _run_failure(text: str, job: Job) -> StageFailure:
    failure = read_error(text)
    found = _NO_KERNEL.search(text)
    if found is None:
        return StageFailure(failure.summary)
    op, device = found[1], found[2].lower()
    detail = f"load a build of its library that has one for {device}"
    job.report(
        "blockers",
        Blocker(
            op=op.replace("::", "."),
            kind="no kernel",
            detail=detail,
            source=failure.source,
            code=failure.code,
        ),
    )
    return StageFailure(f"{op} has no kernel for {device}: {detail}")
