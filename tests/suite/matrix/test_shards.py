from collections import namedtuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.shards import DURATIONS, read_durations, split, write_durations

Cell = namedtuple("Cell", "model id")
models = st.sampled_from("abcdefgh")


def cells_of(names):
    return [Cell(model, f"{model}/{number}") for number, model in enumerate(names)]


def models_of(shards):
    return ["".join(sorted({cell.model for cell in shard})) for shard in shards]


@given(st.lists(models), st.integers(1, 10), st.dictionaries(models, st.floats(0, 1e4)))
def test_split_is_complete_disjoint_by_model_and_independent_of_order(names, count, durations):
    cells = cells_of(names)
    shards = split(cells, count, durations)
    assert len(shards) == count
    assert sorted(cell for shard in shards for cell in shard) == sorted(cells)
    assert sorted("".join(models_of(shards))) == sorted(set(names))
    assert sum(map(bool, shards)) == min(count, len(set(names)))
    assert models_of(split(cells[::-1], count, durations)) == models_of(shards)


def test_durations_balance_the_shards():
    assert models_of(split(cells_of("abcd"), 2, {"a": 1, "b": 1, "c": 9, "d": 2})) == ["c", "abd"]


def test_a_model_never_timed_costs_the_average_for_each_cell():
    assert models_of(split(cells_of("abccc"), 2, {"a": 100, "b": 100})) == ["c", "ab"]


def test_durations_are_optional_and_a_partial_run_forgets_none(tmp_path):
    assert read_durations(tmp_path / "matrix.yaml") == {}
    write_durations(tmp_path / DURATIONS, {"a": 1.04, "b": 2})
    write_durations(tmp_path / DURATIONS, {"b": 3})
    assert read_durations(tmp_path / "matrix.yaml") == {"a": 1, "b": 3}


@pytest.mark.parametrize("text", ["{", "[]", '{"a": -1}', '{"a": NaN}', '{"a": "slow"}'])
def test_damaged_durations_name_the_file(tmp_path, text):
    (tmp_path / DURATIONS).parent.mkdir()
    (tmp_path / DURATIONS).write_text(text)
    with pytest.raises(InputError, match=r"durations\.json: not seconds by model"):
        read_durations(tmp_path / "matrix.yaml")
