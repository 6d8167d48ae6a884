"""Import paths and call signatures that the docs have offered."""

import dataclasses
import importlib
import inspect
from pathlib import Path

import pytest

import torch_conformance as public
from torch_conformance.contracts import registry

RECIPES = Path(__file__).with_name("released-recipes.txt").read_text().splitlines()
#: Leading parameters, in order. Later releases may add more, with defaults.
PARAMETERS = {
    "check": "source exporters backends device find_recipes trust_remote_code out",
    "Case": "module inputs dynamic resized tolerance compare notes",
    "Tolerance": "rtol atol relative_l2",
    "Numerics": "precision narrows",
    "Package": "name extra alternatives",
    "Recipe": "name point function summary removes backends",
    "Artifact": "kind value inputs dynamic program ops arguments flatten_outputs complex_as_real",
    "Subject": "module signature inputs dynamic",
    "Job": "folder device threads report",
    "InputError": "problem file line",
}
SHARED = "summary requires packages environment missing options_type preload"
MEMBERS = {
    "Backend": f"{SHARED} devices convert compile load numerics out_of_reach blockers reproducer "
    "evidence",
    "Exporter": f"{SHARED} export",
    "Job": "note record_command run_tool",
    "Subject": "flattened",
}


@pytest.mark.parametrize("line", RECIPES, ids=lambda line: line.split()[0])
def test_a_recipe_keeps_its_name_point_and_function(line):
    name, point, function = line.split()
    recipe = registry.recipes()[name]
    assert recipe.point == point
    assert recipe.function == function
    assert callable(recipe.load())


def test_the_pytest_plugin_stays():
    assert importlib.import_module("torch_conformance.plugin").pytest_addoption


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_call_keeps_its_parameters(name):
    released = PARAMETERS[name].split()
    parameters = list(inspect.signature(getattr(public, name)).parameters.values())
    positional = [one.name for one in parameters if one.kind is not one.KEYWORD_ONLY]
    assert positional[: len(released)] == released[: len(positional)]
    assert set(released) <= {one.name for one in parameters}
    added = [one for one in parameters if one.name not in released]
    assert all(one.default not in (one.empty, dataclasses.MISSING) for one in added)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_class_keeps_its_members(name):
    assert set(MEMBERS[name].split()) <= set(dir(getattr(public, name)))


def test_a_plugin_needs_no_method_that_it_did_not_need_before():
    assert public.Backend.__abstractmethods__ == {"load"}
    assert public.Exporter.__abstractmethods__ == {"export"}
