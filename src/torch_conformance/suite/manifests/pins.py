"""What an entry should say about a failure, so that it holds on the next machine too."""

import math
from collections.abc import Sequence
from typing import Any

from torch_conformance.core.causes import stable_parts
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import ERROR_GROWTH, Failure, Stage
from torch_conformance.suite.manifests.schema import BOUNDS

PIN_KEYS = ("status", "stage", "emulated", "match", "ops")
MAX_MATCH = 100


def pins_for(result: Result) -> dict[str, Any]:
    pins: dict[str, Any] = {"status": str(result.status)}
    if result.stage is not None:
        pins["stage"] = str(result.stage)
    if result.emulated:
        pins["emulated"] = True
    if result.confirmed_ops:
        pins["ops"] = sorted(result.confirmed_ops)
    elif phrase := stable_phrase(result):
        pins["match"] = phrase
    return pins


def has_finite_error(result: Result) -> bool:
    """Whether only values differ, and by an amount that a bound can hold."""
    measured = result.comparison is not None and result.comparison.max_error is not None
    # Runs of the first release have no kind of failure.
    return measured and result.stage is Stage.COMPARE and result.failure in (None, Failure.VALUES)


def bounds_for(results: Sequence[Result]) -> dict[str, float]:
    """Bounds that hold these errors, with room for another processor's rounding."""
    if not all(map(has_finite_error, results)):
        return {}
    largest = {name: max(getattr(one.comparison, name) or 0 for one in results) for name in BOUNDS}
    bounds = {name: float(f"{ERROR_GROWTH * error:.2g}") for name, error in largest.items()}
    return {name: bound for name, bound in bounds.items() if 0 < bound < math.inf}


def stable_phrase(result: Result) -> str:
    """The longest part of the message that has no path, node name or number in it."""
    message = result.tool_message or result.message
    if result.stage is Stage.COMPARE:
        return message.partition(":")[0]
    phrase = max((part.strip(" ,:;([{<'\"=") for part in stable_parts(message)), key=len)
    return phrase if len(phrase) <= MAX_MATCH else phrase[:MAX_MATCH].rpartition(" ")[0]


def condition_between(these: Sequence[Result], others: Sequence[Result]) -> dict[str, Any] | None:
    """A `when` that holds for the hosts of `these` and for none of `others`, if there is one."""
    systems = {result.os for result in these}
    if not systems & {result.os for result in others}:
        return {"os": sorted(systems)}
    # A package of one's own route explains more than torch, which every upgrade drags along.
    for name in reversed(these[0].versions):
        versions = {result.versions.get(name) for result in these}
        if len(versions) == 1 and not versions & {result.versions.get(name) for result in others}:
            return {"packages": {name: f"=={these[0].versions[name]}"}}
    elsewhere = [result for result in others if result.os not in systems]
    alike = [result for result in others if result.os in systems]
    if elsewhere and (by_version := condition_between(these, alike)):
        return {"os": sorted(systems), **by_version}
    return None
