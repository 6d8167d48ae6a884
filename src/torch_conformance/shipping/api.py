"""`conformance ship` and `conformance verify` as functions."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch_conformance.core.record import Result
from torch_conformance.runner.api import source_name

if TYPE_CHECKING:
    from torch_conformance.runner.question import Question

Source: TypeAlias = str | os.PathLike[str] | Callable[[], object]


def ship(
    source: Source,
    *,
    backend: str,
    out: str | os.PathLike[str],
    exporter: str | None = None,
    axes: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    find_recipes: bool = True,
    trust_remote_code: bool = False,
    data: str | os.PathLike[str] | None = None,
) -> Result:
    """Write the model's artifact for `backend`, with its evidence, into the new folder `out`.

    The folder is written only if the result's status is `pass` or `converted`. A wrong argument
    raises InputError.
    """
    from torch_conformance.shipping.ship import Ship

    question = _question(source, exporter, backend, axes, options, trust_remote_code, data)
    return Ship(question, Path(out), repair=find_recipes).run()


def verify(
    file: str | os.PathLike[str],
    *,
    against: Source,
    backend: str | None = None,
    match: Mapping[str, str] | None = None,
    without: Sequence[str] = (),
    axes: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: str | os.PathLike[str] | None = None,
) -> Result:
    """Compare an existing file with the model. A wrong argument or match raises InputError."""
    from torch_conformance.shipping.verify import verify_file

    question = _question(against, None, backend, axes, options, trust_remote_code, data)
    without = [without] if isinstance(without, str) else without
    return verify_file(Path(file), question, match or {}, without)


def _question(
    source: Source,
    exporter: str | None,
    backend: str | None,
    axes: Mapping[str, str] | None,
    options: Mapping[str, Any] | None,
    trust_remote_code: bool,
    data: str | os.PathLike[str] | None,
) -> "Question":
    from torch_conformance.runner.question import Question

    return Question(
        source_name(source),
        [exporter] if exporter else (),
        [backend] if backend else (),
        {axis: [value] for axis, value in (axes or {}).items()},
        [f"{key}={json.dumps(value, default=str)}" for key, value in (options or {}).items()],
        trust_remote_code=trust_remote_code,
        data=data,
    )
