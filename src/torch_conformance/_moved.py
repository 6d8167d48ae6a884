"""Keeps released import paths working after their code has moved."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_ROOT = "torch_conformance."
#: By old path, the module's present one.
_MODULES = {
    "components": "contracts.component",
    "backends.tosa": "backends.mlir.tosa",
    "recipes.tosa": "backends.mlir.recipes.tosa",
    "recipes.mlir_options": "backends.mlir.recipes.options",
    "recipes.libtorch": "backends.libtorch.recipes",
    "recipes.coreml": "backends.coreml.recipes",
    "recipes.coreml.decomposition": "backends.coreml.recipes.decomposition",
    "recipes.coreml.translations": "backends.coreml.recipes.translations",
}


class _Importer:
    """Answers an import of an old path with the module at the new one."""

    def find_spec(self, name: str, *ignored: object) -> ModuleSpec | None:
        moved = name.startswith(_ROOT) and name.removeprefix(_ROOT) in _MODULES
        return ModuleSpec(name, self) if moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        present = _ROOT + _MODULES[module.__name__.removeprefix(_ROOT)]
        sys.modules[module.__name__] = importlib.import_module(present)


# First, or a moved package's modules would be found on its path and loaded a second time.
sys.meta_path.insert(0, _Importer())
