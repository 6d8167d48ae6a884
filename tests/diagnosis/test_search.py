from hypothesis import given
from hypothesis import strategies as st

from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.probes.search import failing_items, shrink
from torch_conformance.execution.outcome import Outcome

ITEMS = range(100)
some = st.sets(st.sampled_from(ITEMS), max_size=4)


@given(some)
def test_culprits_are_all_found_with_few_tests(bad):
    tests = []

    def fails(group):
        tests.append(group)
        return not bad.isdisjoint(group)

    assert list(failing_items(ITEMS, fails)) == sorted(bad)
    assert len(tests) <= 1 + 14 * len(bad)


@given(some.filter(bool))
def test_shrinking_ends_with_only_what_is_needed(needed):
    *_, smallest = shrink(ITEMS, needed.issubset)

    assert smallest == sorted(needed)


def failed(message):
    return Outcome(Status.FAIL, Stage.CONVERT, message)


def test_a_cause_is_the_same_under_other_names_and_sizes():
    text = "cannot reshape {} elements of node_view_{} with shape [{}] in /model/a.{}/Reshape"

    assert same_cause(failed(text.format(8, 1, "2, 4", 0)), failed(text.format(60, 12, "60", 3)))


def test_the_same_words_about_another_op_are_another_cause():
    text = "failed to legalize operation 'torch.aten.{}' that was explicitly marked illegal"

    assert not same_cause(failed(text.format("cumsum")), failed(text.format("sort")))
