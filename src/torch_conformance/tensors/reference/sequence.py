"""How many calls it takes for a model's state to show in its results."""

import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.outputs import Rule, compare
from torch_conformance.tensors.comparison.tensors import all_same
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.state import Change, Snapshot

logger = logging.getLogger(__name__)
MIN_CALLS = 4
#: The search ends at this many calls, or sooner where they would take more ops or multiplications.
MAX_CALLS = 128
MAX_OPS = 30_000
MAX_WORK = 2e9
#: A model with more pieces of state than this has them tried in as many groups.
MAX_GROUPS = 4


def in_sequence(eager: Eager, calls: Sequence[Call], rule: Rule) -> tuple[list[Call], set[str]]:
    """The calls, repeated for twice as long as it takes a loss of each piece of state to show.

    With them come the names of the pieces whose loss has shown.
    """
    seen = eager.observation
    most = min(MAX_OPS // max(seen.ops, 1), MAX_WORK // max(seen.work, 1)) if seen else 0
    most = max(int(min(most, MAX_CALLS)), 2 * len(calls), 2 * MIN_CALLS)
    shown: dict[str, int] = {}
    length = 2 * len(calls)
    while True:
        made, changes, settled = _repeated(eager, calls, length)
        # All of it first: a flag that goes with a hook matters alone, but not together with it.
        matters = min(shown.values(), default=0) or _first_difference(
            eager, made, [eager.snapshot.restore], rule
        )
        hidden = [change for change in changes if change[0] not in shown]
        for group in _groups(hidden) if matters else ():
            if at := _first_difference(eager, made, [undo for _, undo in group], rule):
                shown |= dict.fromkeys((name for name, _ in group), at)
        if matters and not shown:
            shown = {name: matters for name, _ in changes}
        unseen = [name for name, _ in changes if name not in shown]
        if not unseen or settled or length == most or len(made) < length:
            break
        length = min(4 * length, most)
    needed = max(MIN_CALLS, len(calls), 2 * max(shown.values(), default=0) + 2)
    made = made[:needed] if needed <= len(made) else _repeated(eager, calls, needed)[0]
    numbered = [replace(one, label=f"call {n}, {one.label}") for n, one in enumerate(made, start=1)]
    return numbered, set(shown)


def _repeated(
    eager: Eager, calls: Sequence[Call], length: int
) -> tuple[list[Call], list[Change], bool]:
    """The calls made, the state that they change, and whether their last round left it alone."""
    made: list[Call] = []
    changes: dict[str, Change] = {}
    before = None
    with eager.restoring():
        try:
            for call in eager.stream(itertools.islice(itertools.cycle(calls), length)):
                made.append(call)
                # After the first call too: a counter may be back where it started after the last.
                if len(made) in (1, length):
                    changes |= {change[0]: change for change in eager.snapshot.changes()}
                if len(made) == length - len(calls):
                    before = Snapshot(eager.module)
        except Exception:
            # A model may take only so many calls, as when its cache is full.
            if len(made) < 2:
                raise
            logger.info("The model takes only %d calls", len(made), exc_info=True)
            return made, list(changes.values()), False
        return made, list(changes.values()), before is not None and not before.changed()


def _groups(changes: Sequence[Change]) -> list[Sequence[Change]]:
    count = min(len(changes), MAX_GROUPS)
    return [changes[start::count] for start in range(count)]


def _first_difference(
    eager: Eager, made: Sequence[Call], undo: Sequence[Callable[[], object]], rule: Rule
) -> int | None:
    """The first call that goes wrong if these changes are undone after each."""
    at = 0
    with eager.restoring():
        try:
            for at, call in enumerate(eager.stream(made)):
                equal = all_same(call.results(), made[at].results())
                if not equal and compare([made[at]], [call.expected], rule).problem:
                    return at
                for step in undo:
                    step()
        except Exception:
            return at + 1
    return None
