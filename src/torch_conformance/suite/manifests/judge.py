"""A result against its manifest."""

from dataclasses import dataclass

from torch_conformance.core.record import Expectation, Result
from torch_conformance.core.vocabulary import Stage, Status, Verdict
from torch_conformance.suite.manifests.manifest import MANIFESTS, Manifest
from torch_conformance.suite.manifests.schema import BOUNDS, Entry


@dataclass(frozen=True)
class Judgement:
    #: None where the host stopped the cell, so that nothing is known about the backend.
    verdict: Verdict | None
    #: The position in the manifest of the entry that was judged, if any was.
    position: int | None = None
    detail: str | None = None


def judge(result: Result, manifest: Manifest) -> Judgement:
    verdicts = {
        position: verdict
        for position in manifest.selecting(result)
        if (verdict := judge_entry(result, manifest.entries[position]))
    }
    stopped = result.status.is_failure and result.failure and result.failure.is_the_hosts
    if stopped and Verdict.EXPECTED not in verdicts.values():
        return Judgement(None, detail="not judged, since this host stopped it")
    if not verdicts:
        if result.status.is_failure:
            return Judgement(Verdict.REGRESSION, detail="no manifest entry expects it to fail")
        return Judgement(Verdict.EXPECTED)
    position = min(verdicts, key=lambda position: verdicts[position] is not Verdict.EXPECTED)
    if verdicts[position] is Verdict.FIXED:
        return Judgement(Verdict.FIXED, position, "listed as failing, but it no longer fails")
    return Judgement(verdicts[position], position, _difference(manifest.entries[position], result))


def judge_entry(result: Result, entry: Entry) -> Verdict | None:
    """The verdict by an entry that selects the cell. None where it is about other hosts."""
    if not entry.when.hold(result.os, result.versions) or not _attempted(entry, result):
        return None
    if not result.status.is_failure:
        return Verdict.FIXED
    return Verdict.EXPECTED if _difference(entry, result) is None else Verdict.CHANGED


def with_verdict(result: Result, manifest: Manifest) -> Result:
    judgement = judge(result, manifest)
    expectation = None
    if judgement.position is not None:
        entry = manifest.entries[judgement.position]
        file = (MANIFESTS / manifest.document.file.name).as_posix()
        place = f"{file}:{manifest.line(judgement.position)}"
        expectation = Expectation(reason=entry.reason, link=entry.link, entry=place)
    return result.model_copy(
        update={
            "verdict": judgement.verdict,
            "verdict_detail": judgement.detail,
            "expectation": expectation,
            "has_manifest": manifest.has_seen(result),
        }
    )


def _attempted(entry: Entry, result: Result) -> bool:
    """Whether this host can speak to the entry: Linux says nothing of what fails on a Mac."""
    if result.status is Status.UNAVAILABLE:
        return False
    if entry.emulated != (entry.stage in result.out_of_reach) and entry.stage is not None:
        return False
    if result.status is not Status.CONVERTED:
        return True
    # It stopped without failing, so only what it got through is known to work.
    if entry.stage is None:
        return entry.emulated and result.stage is Stage.COMPARE
    return result.stage is not None and entry.stage.position <= result.stage.position


def _difference(entry: Entry, result: Result) -> str | None:
    if entry.status is not None and entry.status != result.status:
        return f"listed as {entry.status}, but it is {result.status}"
    if entry.status is None and result.status is Status.INVALID:
        return "listed as a failure of the route, but the model itself is invalid"
    if entry.stage is not None and entry.stage != result.stage:
        return f"listed as failing at {entry.stage}, but it fails at {result.stage}"
    if result.samples and result.samples.right < (entry.right or 0):
        return f"listed with {entry.right} samples right, but only {result.samples.right} are"
    # The message and the blockers are the diagnosis's work, on the first call that fails.
    if result.diagnosis_interrupted or _may_fail_on_a_new_call(entry, result):
        return _growth(entry, result)
    messages = (result.message, result.tool_message or "")
    # A message has single spaces only, however its `match` was wrapped or pasted.
    match = " ".join((entry.match or "").split())
    if not any(match in text for text in messages):
        return f"listed with '{entry.match}', which its message does not contain"
    if entry.ops is not None and set(entry.ops) != result.confirmed_ops:
        new, gone = result.confirmed_ops - set(entry.ops), set(entry.ops) - result.confirmed_ops
        parts = (("newly blocked by", new), ("no longer blocked by", gone))
        return "; ".join(f"{label} {', '.join(sorted(ops))}" for label, ops in parts if ops)
    return _growth(entry, result)


def _may_fail_on_a_new_call(entry: Entry, result: Result) -> bool:
    """Whether its first wrong call may be one that was not made when the entry was bounded."""
    is_bounded = any(getattr(entry, name) is not None for name in BOUNDS)
    return is_bounded and result.fails_beyond(entry.edition or 1)


def _growth(entry: Entry, result: Result) -> str | None:
    edition = entry.edition or 1
    errors = result.errors_like(edition)
    if errors is None and edition != result.edition and result.stage is Stage.COMPARE:
        return None
    where = "" if edition == result.edition else " on the model's own inputs"
    for name in BOUNDS:
        if (bound := getattr(entry, name)) is None:
            continue
        listed = f"listed with a {name} of at most {bound:g}"
        if errors is None or not errors.finite:
            return f"{listed}, but it now differs in more than values{where}"
        if (now := getattr(errors, name)) is not None and now > bound:
            return f"{listed}, which has grown to {now:.2g}{where}"
    return None
