"""What recipes may ask of a narrow type: another form, or layers that stay in float32."""

from dataclasses import dataclass, replace
from typing import Self

from torch_conformance.contracts.recipe import Recipe

#: In place of a layer's name, for the ops in the model's own `forward`.
OWN_FORWARD = "forward"


@dataclass(frozen=True)
class Narrowing:
    """A backend finds it in `Artifact.narrowing`. The recipes of these names describe each form."""

    #: The cell's axes of these names.
    precision: str = "float32"
    quantization: str = "none"
    mixed_precision: bool = False
    float_outputs: bool = False
    int8_dynamic: bool = False
    int8_tables: bool = False
    nncf: bool = False
    #: The modules whose own ops stay in float32. Their submodules are layers of their own.
    float_layers: frozenset[str] = frozenset()

    def keeps(self, module: str | None) -> bool:
        return (module or OWN_FORWARD) in self.float_layers


@dataclass(frozen=True)
class LayerRecipe(Recipe):
    """Its name ends in the layer that it is for. `{layer}` in its summary stands for that."""

    def for_layer(self, layer: str) -> Self:
        summary = self.summary.replace("{layer}", layer)
        return replace(self, name=f"{self.name}.{layer}", summary=summary, arguments=(layer,))
