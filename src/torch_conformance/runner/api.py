"""`conformance check` for a user's own tests."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Result

if TYPE_CHECKING:
    from torch_conformance.runner.question import Question

Source: TypeAlias = str | os.PathLike[str] | Callable[[], object]


def check(
    source: Source,
    *,
    exporters: str | Sequence[str] = (),
    backends: str | Sequence[str] = (),
    device: str = "cpu",
    find_recipes: bool = False,
    trust_remote_code: bool = False,
    out: str | os.PathLike[str] | None = None,
    axes: Mapping[str, str | Sequence[str]] | None = None,
    workers: int | None = None,
    cache: bool = True,
    data: str | os.PathLike[str] | None = None,
    sizes: Mapping[str, int | str] | None = None,
    options: Mapping[str, Any] | None = None,
    repair_seconds: float | None = None,
) -> list[Result]:
    """Take one model along every route, or along those named, each in a process of its own.

    `source` is a model's name as matrix.yaml has it, or the function itself. A route that fails is
    a result like any other; only a wrong argument raises, with InputError. The run's logs and
    artifacts are kept if `out` names a folder for them.
    """
    from torch_conformance.runner.check import Check, CheckSettings
    from torch_conformance.runner.scratch import scratch_folder

    axes = {"device": device, **(axes or {})}
    question = question_of(
        source, exporters, backends, axes, sizes, options, trust_remote_code, data
    )
    settings = CheckSettings(workers, cache, find_recipes, repair_seconds)
    if out is not None:
        return Check(question, Path(out), settings).run().results
    with scratch_folder() as folder:
        results = Check(question, folder, settings).run().results
    return [result.model_copy(update={"folder": None, "rerun": ""}) for result in results]


def question_of(
    source: Source,
    exporters: str | Sequence[str],
    backends: str | Sequence[str],
    axes: Mapping[str, str | Sequence[str]] | None,
    sizes: Mapping[str, int | str] | None,
    options: Mapping[str, Any] | None,
    trust_remote_code: bool,
    data: str | os.PathLike[str] | None,
) -> "Question":
    from torch_conformance.runner.question import Question

    return Question(
        source_name(source),
        _names(exporters),
        _names(backends),
        {axis: _names(given) for axis, given in (axes or {}).items()},
        [f"{key}={json.dumps(value, default=str)}" for key, value in (options or {}).items()],
        trust_remote_code=trust_remote_code,
        data=data,
        sizes=sizes or {},
    )


def _names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if inspect.isfunction(source) and source.__qualname__.isidentifier():
        file = Path(inspect.getfile(inspect.unwrap(source)))
        if file.suffix == ".py" and file.is_file():
            return f"{file}:{source.__name__}"
    raise InputError(
        "the model is built in another process, so the source must be a name such as "
        "'model.py:build', or a function at the top level of a file that returns (module, args)."
    )
