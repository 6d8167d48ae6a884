"""When two error messages tell of the same failure: for probes, reproducers and manifests alike."""

import difflib
import re

#: What differs between two reports of one failure, in another graph or on another machine.
_VOLATILE = re.compile(
    r"""
      \S*[/\\]\S* | \S+\.(?:py|cpp|cc|h|mlir|mlirbc)\b\S*   # paths
    | %\S+ | \b\w+_\d+\b | \b[us]\d+\b | \bnode_\w+         # names of nodes, values and symbols
    | (?<!\w)[-+]?\d[\w.+-]*                                # numbers
    | (?<=\w)<[^\s]*>                                       # MLIR's types
    | \.\.\.$
    """,
    re.VERBOSE,
)
_OP = re.compile(r"\b(?:aten|prims?|onnx|tosa|linalg|stablehlo|torchvision)(?:\.|::)\w+")
#: What torch-mlir names when the op that uses it has not been lowered.
_HELPER_OP = re.compile(r"'torch(?:_c)?\.(?:constant\.|prim\.|vtensor\.|to_|from_)[\w.]+'")
#: The share of words that two messages of one cause have in common. Names of values differ.
ALIKE = 0.8


def stable_parts(message: str) -> list[str]:
    """The stretches of `message` between its paths, numbers, types and names of nodes."""
    return _VOLATILE.split(message)


def same_error(first: str, second: str) -> bool:
    """Whether two one-line messages name the same ops, in nearly the same words."""
    words = difflib.SequenceMatcher(None, _words(first), _words(second), autojunk=False)
    return ops_in(first) == ops_in(second) and words.ratio() >= ALIKE


def contains_error(output: str, message: str) -> bool:
    """Whether a tool's whole output has this error. `message` may add words of our own to it."""
    words = set(_words(message))
    return ops_in(message) <= ops_in(output) and 2 * len(words & set(_words(output))) >= len(words)


def names_only_helper_op(message: str) -> bool:
    return _HELPER_OP.search(message) is not None


def ops_in(text: str) -> set[str]:
    """The ops that a message names, as it spells them."""
    return set(_OP.findall(_HELPER_OP.sub("helper", text)))


def possible_ops_in(text: str) -> set[str]:
    """Each pair of words that could be an op of any library, as a blocker would name it."""
    return {".".join(pair) for pair in re.findall(r"\b(\w+)(?:\.|::)(?=(\w+))", text)}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", " ".join(stable_parts(_HELPER_OP.sub("helper", text))))
