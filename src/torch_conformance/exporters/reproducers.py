"""Each exporter's call, as repro.py repeats it. `dynamic` has each input's dynamic dimensions."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

Dynamic = Sequence[Mapping[int, str]]


def dynamic_shapes_for(dynamic: Dynamic) -> Any:
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic)
    return (shapes,) if any(dynamic) else None


def by_export(model: Any, inputs: Any, dynamic: Dynamic) -> Any:
    return torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes_for(dynamic))


def by_onnx(model: Any, inputs: Any, dynamic: Dynamic, dynamo: bool, opset: int | None) -> str:
    names = [f"input_{position}" for position in range(len(inputs))]
    how: dict[str, Any] = {"input_names": names, "opset_version": opset, "dynamo": dynamo}
    if dynamo:
        how["dynamic_shapes"] = dynamic_shapes_for(dynamic)
    elif any(dynamic):
        how["dynamic_axes"] = dict(zip(names, dynamic, strict=True))
    torch.onnx.export(model, inputs, "model.onnx", **how)
    return "model.onnx"


def by_trace(model: Any, inputs: Any) -> str:
    torch.jit.trace(model, inputs).save("model.pt")
    return "model.pt"


def by_script(model: Any, inputs: Any) -> str:
    torch.jit.script(model.part).save("model.pt")
    return "model.pt"


def briefly_by_export(model: Any, inputs: Any) -> Any:
    return torch.export.export(model, inputs)


def briefly_by_onnx(model: Any, inputs: Any) -> str:
    names = [f"input_{position}" for position in range(len(inputs))]
    torch.onnx.export(model, inputs, "model.onnx", input_names=names)
    return "model.onnx"
