"""Whether two failures are the same one, seen in graphs of different sizes."""

import difflib
import re

from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.outcome import Outcome

_OP = re.compile(r"\b(?:aten|prims?|onnx|tosa|linalg|stablehlo|torchvision)(?:\.|::)\w+")
#: What a converter stumbles over when the op that uses it has not been lowered.
_INNOCENT = re.compile(r"'torch(?:_c)?\.(?:constant\.|prim\.|vtensor\.|to_|from_)[\w.]+'")
_VOLATILE = re.compile(r"\S*/\S*|%\S+|\bnode_\w+|\[[^\]]*\]|<[^>]*>|_?\d+")
#: The share of words that two messages of one cause have in common. Names of values differ.
ALIKE = 0.8


def same_cause(first: Outcome, second: Outcome) -> bool:
    if (first.status, first.stage) != (second.status, second.stage):
        return False
    if first.stage is Stage.COMPARE:
        return first.status is not Status.FAIL or _kind(first) == _kind(second)
    if first.message.startswith(("killed by", "exited with")):
        return first.message.partition(":")[0] == second.message.partition(":")[0]
    texts = [_INNOCENT.sub("innocent", outcome.message) for outcome in (first, second)]
    if ops_named(first.message) != ops_named(second.message):
        return False
    ours, theirs = map(stable_words, texts)
    return difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= ALIKE


def ops_named(text: str) -> set[str]:
    return set(_OP.findall(_INNOCENT.sub("innocent", text)))


def stable_words(text: str) -> list[str]:
    """Without paths, numbers, types and the names of nodes."""
    return [
        word for line in text.splitlines() for word in re.findall(r"\w+", _VOLATILE.sub("", line))
    ]


def _kind(mismatch: Outcome) -> str:
    """A wrong value may turn into NaN or another shape further on, but not into another dtype."""
    kind = mismatch.message.partition(" ")[0]
    return kind if kind in ("dtype", "structure") else "values"


def names_only_helper_op(message: str) -> bool:
    return _INNOCENT.search(message) is not None
