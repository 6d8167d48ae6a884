"""Choosing the calls that a backend is judged on, and making sure that they prove something."""

import contextlib
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.flattening import path_name
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare
from torch_conformance.tensors.comparison.tensors import all_same, dense, same
from torch_conformance.tensors.reference.derivation import Derivation
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, Tensors
from torch_conformance.tensors.reference.given import check_reachable, given_calls
from torch_conformance.tensors.reference.randomness import Draw, random_draws
from torch_conformance.tensors.reference.sequence import in_sequence
from torch_conformance.tensors.reference.sizes import at_other_sizes, at_size_one
from torch_conformance.tensors.reference.ties import with_ties

NO_REPEAT = "eager PyTorch does not repeat its own result"


@dataclass
class ChosenCalls:
    """The first call is the one that the exporter sees."""

    calls: list[Call]
    #: What these calls leave untested.
    caveats: list[str] = field(default_factory=list)
    #: The ops that make the result random, and whether a seed makes it repeat all the same.
    draws: list[Draw] = field(default_factory=list)
    repeats: bool = True
    #: Whether a call's result may depend on the calls before it.
    stateful: bool = False
    #: Calls that the model takes, but that it has not asked a backend to take.
    optional: list[Call] = field(default_factory=list)


def choose_calls(case: Case, eager: Eager, domain: Domain, precision: str, job: Job) -> ChosenCalls:
    check_reachable(case.inputs[0])
    calls = given_calls(eager, case.inputs)
    for call in calls:
        domain.check(call.inputs, call.label, call.names)
    rule = Rule(precision=precision)
    chosen = ChosenCalls(calls, draws=random_draws(eager, calls[0]))
    if chosen.draws:
        chosen.repeats = not compare(calls[:1], [eager.once(calls[0].inputs)], rule).problem

    if len(calls) == 1:
        derivation = Derivation(eager, calls[0])
        calls = [*calls, *derivation.calls]
        if not derivation.calls:
            dropped = f"A derived second set was dropped: {derivation.rejection}"
            chosen.caveats.append(f"Compared on one input set. {dropped}.")
    if len(calls) > 1 and (unvaried := _unvaried(calls)):
        chosen.caveats.append(f"Every call has the same value for {', '.join(unvaried[:6])}.")
    if not eager.stateful:
        _check_informative(calls)
    if domain.axes:
        resized = given_calls(eager, case.resized, domain)
        calls = at_other_sizes(eager, calls, resized, domain, chosen.caveats)
    if not chosen.repeats:
        return replace(chosen, calls=calls)
    if eager.stateful:
        sequence = in_sequence(eager, calls, rule, chosen.caveats)
        calls, chosen.stateful = sequence, sequence[0] is not calls[0]
        _check_informative(calls)
        if chosen.stateful:
            job.note(f"The model updates its own state, so it is compared over {len(calls)} calls.")

    again = eager.replay(calls)
    differing = [pair for pair in zip(calls, again, strict=True) if not _same_results(*pair)]
    for call, repeated in differing:
        if problem := compare([call], [repeated.expected], rule).problem:
            raise InvalidModel(f"{NO_REPEAT}: {problem}. Pass what is random in as an input")
    calls = completed(eager, again, precision)
    # They are made last, so a model's state must be known by then.
    if domain.axes and not (chosen.stateful and case.samples):
        before = calls if chosen.stateful else []
        with contextlib.suppress(Exception):
            made = eager.replay([*before, *at_size_one(eager, calls, domain)])
            chosen.optional = completed(eager, made, precision)[len(before) :]
    return replace(chosen, calls=calls, caveats=chosen.caveats + _open_ties(calls))


def measured_calls(eager: Eager, inputs: Sequence[Tensors], precision: str) -> list[Call]:
    """Calls with these very inputs, complete for a comparison."""
    calls = [Call(f"call {number}", one, None) for number, one in enumerate(inputs, start=1)]
    return completed(eager, eager.replay(calls), precision)


def completed(eager: Eager, calls: Sequence[Call], precision: str) -> list[Call]:
    """With their ties, and their results in float32 if any op computes in less."""
    calls = with_ties(eager, calls)
    if precision == "float32" and not (eager.observation and eager.observation.reduced):
        return calls
    try:
        precise = eager.in_float32(calls)
    except Exception:
        # The reduced type's own tolerance then decides.
        traceback.print_exc()
        return calls
    return [
        replace(call, precise=wide.expected, precise_written=wide.written)
        for call, wide in zip(calls, precise, strict=True)
    ]


def _same_results(first: Call, second: Call) -> bool:
    return all_same(first.results(), second.results())


def _unvaried(calls: Sequence[Call]) -> list[str]:
    first = calls[0]
    return [
        first.input_name(at)
        for at, tensor in enumerate(first.inputs)
        if tensor.numel() and all(same(call.inputs[at], tensor) for call in calls[1:])
    ]


def _open_ties(calls: Sequence[Call]) -> list[str]:
    given = (call for call in calls if call.given)
    paths = {path for call in given for path, tie in call.ties.items() if tie.keys is None}
    if not paths:
        return []
    names = ", ".join(sorted(map(path_name, paths)))
    return [f"Elements of {names} that depend on the order of a tie in a sort were not compared."]


def _check_informative(calls: Sequence[Call]) -> None:
    filled = [dense(tensor) for call in calls for tensor in call.results() if tensor.numel()]
    if not filled:
        raise InvalidModel("the outputs prove nothing: all are empty, so any backend would match")
    if all(tensor.isnan().all() for tensor in filled):
        raise InvalidModel("the outputs prove nothing: all are NaN")
    if not all(_same_results(call, calls[0]) for call in calls[1:]):
        return
    uniform = all(same(tensor, tensor.flatten()[0].expand_as(tensor)) for tensor in filled)
    if uniform and any(tensor.numel() > 1 for tensor in filled):
        raise InvalidModel("the outputs prove nothing: each is one constant value throughout")
    if not all(all_same(call.inputs, calls[0].inputs) for call in calls[1:]):
        raise InvalidModel("the outputs prove nothing: the model is blind to its input")
