"""What an entry should say about a failure, so that it holds on the next machine too."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from torch_conformance.core.causes import stable_parts
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import ERROR_GROWTH, Stage
from torch_conformance.suite.manifests.schema import BOUNDS

PIN_KEYS = ("status", "stage", "emulated", "match", "ops", "right")
MAX_MATCH = 100
#: Tools often name the op last.
MAX_REFUSAL = 140


def pins_for(result: Result) -> dict[str, Any]:
    pins: dict[str, Any] = {"status": str(result.status)}
    if result.stage is not None:
        pins["stage"] = str(result.stage)
    if result.emulated:
        pins["emulated"] = True
    if result.confirmed_ops:
        pins["ops"] = sorted(result.confirmed_ops)
    elif not result.samples and (phrase := stable_phrase(result)):
        pins["match"] = phrase
    if result.samples and result.samples.right:
        pins["right"] = result.samples.right
    return pins


def is_refused_op(result: Result) -> bool:
    """An op that is merely not supported needs no explanation beyond the tool's own words."""
    return result.samples is not None and not result.samples.wrong


def refusal_words(result: Result) -> str:
    """The start of the tool's message, without the count of samples that follows it."""
    message = re.sub(r" \(\d+ of \d+ samples?\)$", "", result.message)
    without_paths = re.sub(r"\S*/\S+/\S*", "", message)
    return textwrap.shorten(without_paths, MAX_REFUSAL, placeholder=" ...") or "-"


def bounds_for(results: Sequence[Result]) -> dict[str, float]:
    """Bounds that hold these errors, with room for another processor's rounding."""
    edition = max(one.edition for one in results)
    errors = [one.errors_like(edition) for one in results if one.edition == edition]
    # The figures of an op's cell are those of one sample. Its entry counts the right ones instead.
    if not all(one and one.finite for one in errors) or results[0].samples:
        return {}
    largest = {name: max(getattr(one, name) or 0 for one in errors) for name in BOUNDS}
    bounds = {name: float(f"{ERROR_GROWTH * error:.2g}") for name, error in largest.items()}
    bounds = {name: bound for name, bound in bounds.items() if 0 < bound < math.inf}
    return bounds | {"edition": edition} if bounds and edition > 1 else bounds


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
