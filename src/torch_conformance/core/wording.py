"""A result and a blocker in words."""

from torch_conformance.core.record import Blocker, Result
from torch_conformance.core.vocabulary import Verdict


def outcome_of(result: Result) -> str:
    """The status, with the stage where it is a failure: `pass`, `fail at convert`."""
    if result.status.is_failure and result.stage:
        return f"{result.status} at {result.stage}"
    return result.status.value


def starred(word: str, result: Result) -> str:
    """A pass with caveats has a star wherever it is shown."""
    return f"{word}*" if result.caveats else word


def outcome_text(result: Result) -> str:
    """Such as `fail at convert`, or `pass*`."""
    return f"{starred(outcome_of(result), result)}{' (emulated)' if result.emulated else ''}"


def layer_text(path: str) -> str:
    """A bare number, which is the path of a layer of a Sequential, would not read as a place."""
    return f"layer {path}" if path[:1].isdigit() else path


def partners_text(blocker: Blocker) -> str:
    """For an op that passes alone: the last few of the ops with which it fails."""
    names = (f"another {op}" if op == blocker.op else op for op in blocker.together_with[-4:])
    return f"only together with {', '.join(names)}" if blocker.together_with else ""


def blocker_text(blocker: Blocker) -> str:
    parts = [
        blocker.op + (f" x{blocker.count}" if blocker.count > 1 else ""),
        f"in {layer_text(blocker.module)}" if blocker.module else "",
        f"at {blocker.source}" if blocker.source else "",
        f"({blocker.kind})" if blocker.kind else "",
        "" if blocker.confirmed else "(inferred, not confirmed)",
    ]
    return " ".join(filter(None, parts))


def verdict_text(result: Result) -> str:
    """The verdict, for a reader."""
    is_new = result.verdict is Verdict.REGRESSION and not result.has_manifest
    return "new" if is_new else str(result.verdict)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
