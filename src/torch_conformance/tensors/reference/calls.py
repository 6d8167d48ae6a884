"""Choosing the calls that a backend is judged on, and making sure that they prove something."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.flattening import path_name
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare
from torch_conformance.tensors.comparison.tensors import all_same, dense, same
from torch_conformance.tensors.reference.carried import Carried, carried_state
from torch_conformance.tensors.reference.derivation import Derivation
from torch_conformance.tensors.reference.domain import Domain, Sizes
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.given import check_reachable, given_calls
from torch_conformance.tensors.reference.ids import Ids
from torch_conformance.tensors.reference.places import Place
from torch_conformance.tensors.reference.randomness import random_draws
from torch_conformance.tensors.reference.sequence import in_sequence
from torch_conformance.tensors.reference.sizes import at_other_sizes
from torch_conformance.tensors.reference.ties import with_ties
from torch_conformance.tensors.reference.variations import ORDINARY

NO_REPEAT = "eager PyTorch does not repeat its own result"
#: Tables are swept with the largest call that is at most this many times the example's size.
MAX_SWEEP_GROWTH = 64
#: In a call of more multiplications, rounding alone may reach the limit for a single element.
MEASURED_WORK = 1e9


@dataclass
class ChosenCalls:
    """The first call is the one that the exporter sees."""

    calls: list[Call]
    #: What these calls leave untested.
    caveats: list[str] = field(default_factory=list)
    #: The ops that make the result random, and whether a seed makes it repeat all the same.
    draws: list[Place] = field(default_factory=list)
    repeats: bool = True
    #: Whether a call's result may depend on the calls before it.
    stateful: bool = False
    #: The state that a later output depends on, though losing it changes none of these calls.
    unseen_state: list[Carried] = field(default_factory=list)
    #: Further calls, which go through the rows of the model's tables.
    sweep: list[Call] = field(default_factory=list)


def choose_calls(
    case: Case, eager: Eager, domain: Domain, precision: str, job: Job, aimed: Sequence[Sizes] = ()
) -> ChosenCalls:
    """`aimed` are sizes that must be among the calls, if the model takes them."""
    check_reachable(case.inputs[0])
    calls = given_calls(eager, case.inputs)
    for call in calls:
        domain.check(call.inputs, call.label, call.names)
    rule = Rule(precision=precision)
    chosen = ChosenCalls(calls, draws=random_draws(eager, calls[0]))
    if chosen.draws:
        chosen.repeats = not compare(calls[:1], [eager.once(calls[0].inputs)], rule).problem

    derives = not isinstance(case, SampledCase)
    if derives:
        calls = [*calls, *_derived(eager, calls, domain)]
    if derives and not eager.stateful:
        _check_informative(calls)
    if domain.axes:
        resized = given_calls(eager, case.resized, domain)
        calls = at_other_sizes(eager, calls, resized, domain, aimed, chosen.caveats)
    if not chosen.repeats:
        return replace(chosen, calls=calls)
    if derives:
        ids = Ids(eager, _largest(calls), domain)
        calls, chosen.sweep = [*calls, *ids.calls], ids.sweep
    if unvaried := _unvaried(calls):
        chosen.caveats.append(
            f"Eager PyTorch took no other value that was tried for {', '.join(unvaried[:6])}, so "
            "only the example's was tested. If it can differ, add an input set that shows it."
        )
    if carried := carried_state(eager, calls[:2]):
        eager.stateful = True
    if eager.stateful:
        sequence, shown = in_sequence(eager, calls, rule)
        chosen.unseen_state = [one for one in carried if one.name not in shown]
        if shown or carried:
            calls, chosen.stateful, chosen.sweep = sequence, True, []
            job.note(f"The model updates its own state, so it is compared over {len(calls)} calls.")
        _check_informative(calls)

    calls = completed(eager, _repeated(eager, calls, rule), precision)
    sweep = completed(eager, chosen.sweep, precision)
    return replace(chosen, calls=calls, sweep=sweep, caveats=chosen.caveats + _open_ties(calls))


class SampledCase(Case):
    """A case whose claim is about its own input sets alone, as an op's samples are."""


def _derived(eager: Eager, given: Sequence[Call], domain: Domain) -> list[Call]:
    derivation = Derivation(eager, replace(given[0], layouts={}), domain)
    varied = any(not all_same(call.inputs, given[0].inputs) for call in (*given, *derivation.calls))
    if not varied and any(one.numel() for one in given[0].inputs):
        raise InvalidModel(
            "one input set proves nothing, and no second one could be derived: "
            f"{derivation.rejection}. Give a second set in Case.inputs"
        )
    if any(one.is_floating_point() for one in given[0].inputs):
        eager.other_scales = [call for call in derivation.calls[:ORDINARY] if not call.extreme]
    return derivation.calls


def _largest(calls: Sequence[Call]) -> Call:
    def size(call: Call) -> int:
        return sum(one.numel() for one in call.inputs)

    plain = (call for call in calls if not call.fed and not call.extreme and not call.layouts)
    small = [call for call in plain if size(call) <= MAX_SWEEP_GROWTH * size(calls[0])]
    return max(small, key=size, default=calls[0])


def _repeated(eager: Eager, calls: Sequence[Call], rule: Rule) -> list[Call]:
    """The calls made again in their final order, which must change nothing."""
    # Without state, a derived call would show no more than the given ones do.
    count = len(calls) if eager.stateful else 1 + max(at for at, c in enumerate(calls) if c.given)
    again = eager.replay(calls[: max(count, 2)])
    for call, repeated in zip(calls, again, strict=False):
        if not _same_results(call, repeated) and (
            problem := compare([call], [repeated.expected], rule).problem
        ):
            raise InvalidModel(f"{NO_REPEAT}: {problem}. Pass what is random in as an input")
    return [*again, *calls[len(again) :]]


def completed(eager: Eager, calls: Sequence[Call], precision: str) -> list[Call]:
    """With their ties, and with their results in a wider type where rounding needs measuring."""
    calls = with_ties(eager, calls)
    if precision != "float32" or (eager.observation and eager.observation.reduced):
        # Where that fails, the reduced type's own tolerance decides.
        calls = [replace(call, precise=None, precise_written={}) for call in calls]
        wider = dict(enumerate(eager.in_float32(calls)))
    elif eager.stateful:
        # What an extreme call leaves in the state makes the calls after it extreme too.
        first = next((at for at, call in enumerate(calls) if call.extreme), None)
        wider = {} if first is None else dict(list(enumerate(eager.in_float64(calls)))[first:])
    else:
        if eager.observation and (eager.product_type or eager.observation.work > MEASURED_WORK):
            calls = [replace(call, rounding=eager.rounding) for call in calls]
        if eager.observation and eager.product_type and all(x.sample is None for x in calls):
            # A derived call may round far worse than the example, which real samples resemble.
            calls = [
                replace(call, rounding={x: max(own[x], call.rounding.get(x, 0.0)) for x in own})
                for call, own in zip(calls, eager.rounding_in(calls), strict=True)
            ]
        wanted = [at for at, call in enumerate(calls) if call.extreme and call.precise is None]
        wider = dict(zip(wanted, eager.in_float64([calls[at] for at in wanted]), strict=False))
    return [
        replace(call, precise=wider[at].expected, precise_written=wider[at].written)
        if at in wider
        else call
        for at, call in enumerate(calls)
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
