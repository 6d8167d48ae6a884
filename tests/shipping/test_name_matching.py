import collections

import pytest
import torch

from torch_conformance import Inputs, Subject
from torch_conformance.contracts.flattening import Signature, input_tensors
from torch_conformance.contracts.shipping import distinct
from torch_conformance.core.errors import InvalidModel
from torch_conformance.shipping.worker.matching import match_inputs, match_outputs
from torch_conformance.shipping.worker.naming import interface_of

MODEL = ["ids", "mask", "cache.0"]
X = torch.ones(1)


@pytest.mark.parametrize(
    ("in_file", "given", "positions"),
    [
        (["mask", "cache_0", "ids"], {}, [1, 2, 0]),
        (["a", "b", "c"], {}, [0, 1, 2]),
        (["", "mask", ""], {}, [0, 1, 2]),
        (["mask", "tokens", "cache.0"], {}, [1, 0, 2]),
        (["cache.0", "ids"], {}, [2, 0]),
        (["a", "b"], {"a": "mask", "1": "ids"}, [1, 0]),
        (["ids", "mask", "cache.0"], {"ids": "mask"}, [1, 0, 2]),
    ],
)
def test_inputs_match_by_name_and_then_by_position(in_file, given, positions):
    assert match_inputs(in_file, MODEL, given) == positions


@pytest.mark.parametrize(
    ("in_file", "declared"),
    [(["a", "b"], ()), (["mask", "a", "b"], ()), (["a", "b", "c"], ["ids", "cache.0", "mask"])],
)
def test_an_ambiguous_match_says_how_to_settle_it(in_file, declared):
    with pytest.raises(InvalidModel, match=r"ambiguous.*--match a=ids"):
        match_inputs(in_file, MODEL, {}, declared)


def test_an_input_that_the_model_lacks_is_named():
    with pytest.raises(InvalidModel, match="the file takes position_ids"):
        match_inputs([*MODEL, "position_ids"], MODEL, {})


def test_a_file_may_have_more_outputs_than_the_model():
    assert match_outputs(["attentions", "logits"], ["logits"], {}) == {0: 1}


def test_an_inner_value_makes_way_for_a_new_name():
    renamed = distinct({"input_0": "x", "add": "y"}, {"input_0", "add", "x", "x_inner"})
    assert renamed == {"input_0": "x", "add": "y", "x": "x_inner_"}


class Takes(torch.nn.Module):
    def forward(self, x, cache=None, mask=None):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("outputs", "names"),
    [
        (X, ["output"]),
        ((X, None, X), ["output_0", "output_2"]),
        ([{"boxes": X, "scores": X}], ["boxes", "scores"]),
        (collections.namedtuple("Top", "values indices")(X, X), ["values", "indices"]),
        ({"x": X, "a b": [X], "a_b.0": X}, ["x_out", "a_b.0", "a_b.0_out"]),
    ],
)
def test_names_are_the_models_own_and_distinct(outputs, names):
    inputs = Inputs(X, mask=X, cache=[{"key": X}])
    subject = Subject(Takes(), Signature(inputs, outputs), input_tensors(inputs))
    interface = interface_of(subject.module, subject)
    assert interface.names.inputs == ["x", "mask", "cache.0.key"]
    assert interface.declared == ["x", "cache.0.key", "mask"]
    assert interface.names.outputs == names
