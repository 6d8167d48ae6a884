"""`conformance ship` and `conformance verify` as functions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch_conformance.core.record import Result
from torch_conformance.runner.api import Source, question_of


def ship(
    source: Source,
    *,
    backend: str,
    out: str | os.PathLike[str],
    exporter: str | None = None,
    axes: Mapping[str, str] | None = None,
    sizes: Mapping[str, int | str] | None = None,
    options: Mapping[str, Any] | None = None,
    find_recipes: bool = True,
    repair_seconds: float | None = None,
    cache: bool = True,
    trust_remote_code: bool = False,
    data: str | os.PathLike[str] | None = None,
) -> Result:
    """Write the model's artifact for `backend`, with its evidence, into the new folder `out`.

    The folder is written only if the result's status is `pass` or `converted`. A wrong argument
    raises InputError.
    """
    from torch_conformance.shipping.ship import Ship

    question = question_of(
        source, exporter or (), backend, axes, sizes, options, trust_remote_code, data
    )
    return Ship(
        question, Path(out), repair=find_recipes, repair_seconds=repair_seconds, cache=cache
    ).run()


def verify(
    file: str | os.PathLike[str],
    *,
    against: Source,
    backend: str | None = None,
    match: Mapping[str, str] | None = None,
    without: Sequence[str] = (),
    axes: Mapping[str, str] | None = None,
    sizes: Mapping[str, int | str] | None = None,
    options: Mapping[str, Any] | None = None,
    trust_remote_code: bool = False,
    data: str | os.PathLike[str] | None = None,
) -> Result:
    """Compare an existing file with the model. A wrong argument or match raises InputError."""
    from torch_conformance.shipping.verify import verify_file

    question = question_of(
        against, (), backend or (), axes, sizes, options, trust_remote_code, data
    )
    without = [without] if isinstance(without, str) else without
    return verify_file(Path(file), question, match or {}, without)
