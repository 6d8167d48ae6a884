"""Working out how a manifest must change to agree with some runs."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch_conformance.core.axes import AXES
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import write_atomically
from torch_conformance.core.record import CellKey, Result
from torch_conformance.core.vocabulary import Stage, Status, Verdict
from torch_conformance.suite.manifests.editing import Editor, OneLine
from torch_conformance.suite.manifests.judge import judge, judge_entry
from torch_conformance.suite.manifests.manifest import Manifest, load_manifests, read_manifest
from torch_conformance.suite.manifests.pins import (
    PIN_KEYS,
    bounds_for,
    condition_between,
    is_refused_op,
    pins_for,
    refusal_words,
)
from torch_conformance.suite.manifests.schema import BOUNDS, Entry
from torch_conformance.suite.matrix.loading import Matrix

UNEXPLAINED = "Not explained yet: "


@dataclass
class Addition:
    """An entry that one cell needs."""

    key: CellKey
    #: The pins, condition, reason and link.
    fields: dict[str, Any]
    #: The position of the entry that it replaces for this cell.
    origin: int | None
    #: Whether it is about an op, and whether that is merely not supported.
    of_op: bool = False
    is_refusal: bool = False


@dataclass
class Changes:
    """What one manifest needs."""

    #: By position, the ids of the cells that an entry no longer covers.
    leaving: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    additions: list[Addition] = field(default_factory=list)
    #: By position, the results that fail as an entry says.
    confirmed: dict[int, list[Result]] = field(default_factory=lambda: defaultdict(list))
    #: By position, the bounds for an entry that has none, or those of an earlier edition.
    bounds: dict[int, dict[str, Any]] = field(default_factory=dict)
    said: list[str] = field(default_factory=list)


def update_manifests(matrix: Matrix, results: Sequence[Result]) -> list[str]:
    """Rewrite the manifests that need it, and say what was done."""
    observed: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        observed[result.cell].append(result)
    said, contents = [], {}
    for backend, manifest in load_manifests(matrix).items():
        keys = [cell.key for cell in matrix.cells if cell.backend == backend]
        changes = Changes()
        for key in keys:
            _plan_cell(key, observed.pop(key.cell, []), manifest, changes)
        _plan_bounds(manifest, keys, changes)
        said += changes.said
        if changes.leaving or changes.additions or changes.bounds:
            file = manifest.document.file
            contents[file] = _verified(_edited(manifest, keys, changes), file, keys, matrix)
    for file, content in contents.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file.resolve(), content)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}.", file) from None
        said.append(f"wrote {file}")
    return said + [f"skipped {cell}: it is not in {matrix.file}" for cell in observed]


def _is_the_models_fault(result: Result) -> bool:
    return result.status is Status.INVALID or result.stage in (Stage.BUILD, Stage.REFERENCE)


def _was_cut_short(result: Result) -> bool:
    """By memory or a signal. A timeout is pinned, since that is what a tool that hangs gives."""
    return result.diagnosis_interrupted or (result.killed and result.status is not Status.TIMEOUT)


def _plan_cell(key: CellKey, results: list[Result], manifest: Manifest, changes: Changes) -> None:
    if any(map(_was_cut_short, results)):
        changes.said.append(f"skipped {key.cell}: it, or its diagnosis, was stopped. Run it again")
    results = [r for r in results if r.status is not Status.UNAVAILABLE and not _was_cut_short(r)]
    if any(map(_is_the_models_fault, results)):
        changes.said.append(f"skipped {key.cell}: the model is invalid, which no entry excuses")
    results = [result for result in results if not _is_the_models_fault(result)]
    judgements = [judge(result, manifest) for result in results]
    stale: set[int | None] = set()
    for result, judgement in zip(results, judgements, strict=True):
        if judgement.verdict is not Verdict.EXPECTED:
            # Entries may overlap, and the judgement names only the first.
            judged = (
                p for p in manifest.selecting(key) if judge_entry(result, manifest.entries[p])
            )
            stale |= {judgement.position, *judged}
    if not stale:
        for result, judgement in zip(results, judgements, strict=True):
            if judgement.position is not None:
                changes.confirmed[judgement.position].append(result)
        return
    # A failure that a stale entry did explain needs an entry of its own now, too.
    alike: dict[str, list[tuple[Result, int | None]]] = defaultdict(list)
    for result, judgement in zip(results, judgements, strict=True):
        if result.status.is_failure and judgement.position in stale:
            alike[repr(pins_for(result))].append((result, judgement.position))
    additions = []
    for group in alike.values():
        these, origin = [result for result, _ in group], group[0][1]
        fields = _fields(these, results, None if origin is None else manifest.entries[origin])
        if fields is None:
            changes.said.append(f"skipped {key.cell}: results differ with the same OS and versions")
            return
        additions.append(
            Addition(key, fields, origin, these[0].samples is not None, is_refused_op(these[0]))
        )
    for position in stale - {None}:
        assert position is not None
        changes.leaving[position].add(key.cell)
    changes.additions += additions
    if not additions:
        changes.said.append(f"removed {key.cell}")
    elif all(one.is_refusal for one in additions):
        changes.said.append(f"{'added' if stale == {None} else 'changed'} {key.cell}")
    elif stale == {None}:
        changes.said.append(f"added {key.cell}: write its reason")
    else:
        changes.said.append(f"changed {key.cell}: check that its reason still holds")


def _plan_bounds(manifest: Manifest, keys: Sequence[CellKey], changes: Changes) -> None:
    """Bound an entry's error on today's calls, once the runs have covered all its cells."""
    for position, results in changes.confirmed.items():
        entry, bounds = manifest.entries[position], bounds_for(results)
        unbounded = all(getattr(entry, name) is None for name in BOUNDS)
        outdated = (entry.edition or 1) < bounds.get("edition", 1)
        if bounds and (unbounded or outdated) and _pins_hold(entry, results):
            cells = {key.cell for key in keys if position in manifest.selecting(key)}
            if cells == {result.cell for result in results}:
                changes.bounds[position] = dict.fromkeys(BOUNDS) | bounds
                changes.said.append(f"bounded the error of {', '.join(sorted(cells))}")


def _pins_hold(entry: Entry, results: Sequence[Result]) -> bool:
    """An earlier edition's bound may have excused another message or other ops."""
    unbounded = entry.model_copy(update=dict.fromkeys(BOUNDS))
    return all(judge_entry(result, unbounded) is Verdict.EXPECTED for result in results)


def _fields(these: list[Result], every: list[Result], old: Entry | None) -> dict[str, Any] | None:
    """The entry for the results `these`, on condition that it misjudges none of `every`."""
    fields = pins_for(these[0]) | bounds_for(these)
    when = old.when.model_dump(exclude_defaults=True) if old else {}
    entry = Entry.model_validate({**fields, "when": when, "reason": "-"})
    if others := [one for one in every if judge_entry(one, entry) not in (None, Verdict.EXPECTED)]:
        if (condition := condition_between(these, others)) is None:
            return None
        packages = {**when.get("packages", {}), **condition.get("packages", {})}
        when = {**when, **condition, **({"packages": packages} if packages else {})}
    keep_reason = old is not None and not old.reason.startswith(UNEXPLAINED)
    reason = old.reason if old and keep_reason else UNEXPLAINED + these[0].message
    if is_refused_op(these[0]):
        reason = refusal_words(these[0])
    elif these[0].samples and old and old.stage is not Stage.COMPARE:
        reason = UNEXPLAINED + these[0].message
    extra = {"when": when, "reason": reason, "link": old.link if old else None}
    return fields | {name: value for name, value in extra.items() if value}


def _edited(manifest: Manifest, keys: Sequence[CellKey], changes: Changes) -> Editor:
    editor = Editor(manifest)
    covered: dict[int, list[CellKey]] = defaultdict(list)
    for key in keys:
        for position in manifest.selecting(key):
            covered[position].append(key)
    by_origin: dict[int | None, list[Addition]] = defaultdict(list)
    for addition in changes.additions:
        by_origin[addition.origin].append(addition)

    for position, bounds in changes.bounds.items():
        editor.change(position, bounds)
    for position, leaving in changes.leaving.items():
        staying = [key for key in covered[position] if key.cell not in leaving]
        replacements = by_origin[position]
        if staying:
            gone = [key for key in covered[position] if key.cell in leaving]
            editor.change(position, _narrowed(manifest.entries[position], staying, gone))
        elif len(replacements) == len(leaving) == len(
            {one.key.cell for one in replacements}
        ) and all(
            {**one.fields, "reason": ""} == {**replacements[0].fields, "reason": ""}
            for one in replacements
        ):
            cleared = dict.fromkeys((*PIN_KEYS, *BOUNDS, "edition"))
            editor.change(position, cleared | replacements[0].fields)
            replacements.clear()
        else:
            editor.remove(position)
    for origin, additions in by_origin.items():
        of_models = [one for one in additions if not one.of_op]
        of_ops = [one for one in additions if one.of_op]
        for fields in (*_entries(of_models), *_op_entries(of_ops)):
            editor.add(fields, after=origin)
    return editor


def _narrowed(entry: Entry, staying: list[CellKey], gone: list[CellKey]) -> dict[str, Any]:
    """Drop names from one of the entry's lists where that says it exactly, or list exceptions."""
    for name in ("model", "exporter", *AXES):
        dropped = {getattr(key, name) for key in gone}
        listed = getattr(entry, name)
        if listed and not dropped & {getattr(key, name) for key in staying}:
            return {name: _several([value for value in listed if value not in dropped])}
    return {"but_not": [*entry.but_not, *(key.cell for key in gone)]}


def _entries(additions: Sequence[Addition]) -> list[dict[str, Any]]:
    """One entry for all the models that fail alike on one route."""
    entries: dict[str, dict[str, Any]] = {}
    for addition in additions:
        key = addition.key
        route: dict[str, Any] = {"exporter": key.exporter}
        route |= {"recipes": key.recipes} if key.recipes else {}
        route |= key.changed_axes()
        alike = repr((route, {**addition.fields, "reason": ""}))
        entry = entries.setdefault(alike, {"model": [], **route, **addition.fields})
        entry["model"].append(key.model)
    return [entry | {"model": _several(entry["model"])} for entry in entries.values()]


def _op_entries(additions: Sequence[Addition]) -> list[dict[str, Any]]:
    """One for each op and failure, over all the axes on which it fails alike. Wrong ones first."""
    rows = [(one, {axis: [getattr(one.key, axis)] for axis in AXES}) for one in additions]
    for axis in AXES:
        joined: dict[str, tuple[Addition, dict[str, list[str]]]] = {}
        for one, axes in rows:
            alike = repr((one.key.model, one.key.exporter, one.fields, {**axes, axis: None}))
            if (first := joined.setdefault(alike, (one, axes)))[0] is not one:
                first[1][axis] += axes[axis]
        rows = list(joined.values())
    return [
        (OneLine if one.is_refusal else dict)(
            model=one.key.model,
            exporter=one.key.exporter,
            **{axis: _several(values) for axis, values in axes.items() if values != [AXES[axis]]},
            **one.fields,
        )
        for one, axes in sorted(rows, key=lambda row: (row[0].is_refusal, row[0].key.model))
    ]


def _several(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _verified(editor: Editor, file: Path, keys: Sequence[CellKey], matrix: Matrix) -> bytes:
    """The new content, if it loads and says just what was meant."""
    content = editor.content()
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(content)
        try:
            manifest = read_manifest(draft)
            manifest.check_against(keys, matrix)
        except InputError as error:
            cause = str(error).partition(": ")[2]
        else:
            if _meaning(manifest.entries) == _meaning(editor.entries()):
                return content
            cause = "an entry would read differently."
    problem = f"is left as it was, because the update would break it ({cause}) Edit it by hand."
    raise InputError(problem, file)


def _meaning(entries: Sequence[Entry]) -> list[Entry]:
    """A block of text ends in as many line breaks as happen to follow it."""
    return [entry.model_copy(update={"reason": entry.reason.rstrip()}) for entry in entries]
