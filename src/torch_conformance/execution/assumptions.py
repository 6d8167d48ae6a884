"""Proving what the recipes that act after conversion assume, from the cell's program."""

from dataclasses import replace

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.errors import RecipeFailure
from torch_conformance.core.functions import load_function
from torch_conformance.recipes.proofs.facts import Facts, Premises, Unproved, all_nodes
from torch_conformance.suite.matrix.cell import Cell


def premises_of(artifact: Artifact) -> Premises:
    return Premises(artifact.inputs, artifact.values, dict(artifact.proved_values))


def with_proofs(cell: Cell, artifact: Artifact) -> Artifact:
    """With no program there is no proof, and the search does not offer such a recipe."""
    if artifact.program is None:
        return artifact
    premises = premises_of(artifact)
    facts, nodes = Facts.of(artifact.program, premises), list(all_nodes(artifact.program.graph))
    for recipe in (*cell.recipes_at(Point.OPTIONS), *cell.recipes_at(Point.IR)):
        try:
            if recipe.proof:
                load_function(recipe.proof)(facts, nodes)
        except Unproved as doubt:
            raise RecipeFailure(
                f"recipe {recipe.name} assumes that {recipe.assumption}, but {doubt}"
            ) from None
    return replace(artifact, proved_values=premises.proved)
