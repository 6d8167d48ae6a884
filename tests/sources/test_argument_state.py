"""State that a model keeps in its arguments must reach the next call of its file."""

import pytest

from torch_conformance.core.errors import InvalidModel
from torch_conformance.sources.source import name_source

MODEL = """
class Clock:
    ticks = 0

class Model(nn.Module):
    def forward(self, x, state):
        {body}

def build():
    state = dict(at=0, first=True, h=torch.ones(2), seen=[], clock=Clock())
    return Model(), (torch.rand(2), state)
"""


def load(suite, body):
    pytest.importorskip("torch")
    suite.model(MODEL.format(body=body), f"{suite.folder.name}.py")
    return name_source(f"{suite.folder.name}.py:build", suite.folder).load()


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("state['at'] += 1; return x * (state['at'] > 100)", "state.at"),
        ("state['clock'].ticks += 1; return x", "state.clock.ticks"),
        ("state['seen'].append(x); return sum(state['seen'])", "state.seen.1"),
        ("state['h'] = state['h'] + x; return state['h'] * 2", "state.h"),
        ("y = x + state['first']; state['first'] = False; return y", "state.first"),
    ],
)
def test_state_that_no_file_could_carry_is_refused(suite, body, place):
    with pytest.raises(InvalidModel, match=f"a call changes {place} "):
        load(suite, body)


@pytest.mark.parametrize(
    "body",
    [
        "state['h'].add_(x); return state['h'] * 2",
        "state['h'] = state['h'] + x; return x, state",
        "state['doubled'] = 2 * x; state['at'] = len(x); return x + state['doubled']",
        "return x + state.pop('h')",
    ],
)
def test_other_changes_to_an_argument_are_taken_and_leave_it_alone(suite, body):
    state = load(suite, body).inputs[0].args[1]
    assert (state["h"].tolist(), state["at"]) == ([1, 1], 0)
