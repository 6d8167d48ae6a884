"""Runs a TorchScript file. C++ does the same with torch::jit::load and forward."""

import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.arrays import TensorModel


class TorchScriptModel(TensorModel):
    #: Known after the first call.
    outputs: list[str] | None = None

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        torch.set_num_threads(settings["threads"])
        torch.backends.cudnn.allow_tf32 = False
        for library in settings["libraries"]:
            torch.ops.load_library(find_library(library, path))
        self.device = settings["device"]
        self.module = torch.jit.load(path, self.device)
        # A parameter that is no plain tensor is laid out as in the model's own call.
        self.arguments = []
        for parameter in self.module.forward.schema.arguments[1:]:
            if str(parameter.type) == "Tensor":
                self.arguments.append({"tensor": parameter.name})
            elif parameter.name in settings["arguments"]:
                self.arguments.append(settings["arguments"][parameter.name])
            else:
                self.arguments.append({"value": parameter.default_value})
        self.inputs: list[str] = []
        build({"list": self.arguments}, self.inputs.append)

    def forward(self, *arguments: Any) -> Any:
        return self.module.forward(*arguments)

    def run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        named = dict(zip(self.inputs, tensors, strict=True))
        with torch.no_grad():
            result = dict(flatten(self.forward(*build({"list": self.arguments}, named.get))))
        self.outputs = list(result)
        return list(map(torch.as_tensor, result.values()))


Model = TorchScriptModel


def find_library(name: str, model: Path) -> Path:
    """An op library lies beside the model, or in an installed package."""
    beside = model.resolve().parent / name
    return beside if beside.is_file() else Path(sysconfig.get_path("platlib"), name)


def build(layout: dict[str, Any], tensor_named: Any) -> Any:
    ((kind, content),) = layout.items()
    if kind == "dict":
        return {key: build(item, tensor_named) for key, item in content.items()}
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(build(item, tensor_named) for item in content)
    return tensor_named(content) if kind == "tensor" else content


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        keys = getattr(value, "_fields", None)
        # A scripted model may pad its result with what is empty in inference.
        filled = [item for item in value if any(flatten(item))]
        if not name and not keys and len(filled) == 1:
            yield from flatten(filled[0])
            return
        keys = keys or [at if name else f"output_{at}" for at in range(len(value))]
        value = dict(zip(keys, value, strict=True))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, torch.Tensor | int | float):
        yield name or "output", value
