"""Putting what a search has learned into the diagnosis of the cell that it started from."""

from torch_conformance.core import kinds
from torch_conformance.core.places import with_portable_source
from torch_conformance.core.record import Blocker, Result
from torch_conformance.diagnosis.diagnoser import name_blockers
from torch_conformance.repair.result import SearchResult


def amend_diagnosis(failed: Result, search: SearchResult) -> None:
    if failed.failure and failed.failure.needs_another_form:
        return
    explained = bool(failed.confirmed_ops)
    known = {(one.op, one.source) for one in failed.blockers if one.confirmed or explained}
    learned: dict[tuple[str, str | None], Blocker] = {}
    for blocker, stage in search.culprits:
        blocker = with_portable_source(blocker, search.cell.source.folder)
        # One that showed only behind another failure has not been seen to fail this cell.
        confirmed = stage is failed.stage and not explained
        if (place := (blocker.op, blocker.source)) not in known:
            learned.setdefault(place, blocker.model_copy(update={"confirmed": confirmed}))
    kept = (one for one in failed.blockers if (one.op, one.source) not in learned)
    failed.blockers = sorted([*kept, *learned.values()], key=lambda one: not one.confirmed)
    if explained:
        return
    if failed.confirmed_ops:
        failed.blockers = [one for one in failed.blockers if one.kind != kinds.ROUNDING]
        failed.diagnosis_note = kinds.advice_for(failed.blockers)
        name_blockers(failed)
    elif search.found:
        added = [one.name for one in search.recipes if one.name not in failed.recipes]
        note = f"The cause is what these recipes remove: {', '.join(added)}."
        failed.diagnosis_note = kinds.advice_for(failed.blockers, note)
