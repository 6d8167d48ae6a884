"""ONNX Runtime's stages in the fewest lines, for a bug report."""

import os
from typing import Any

os.environ.update(ORT_DISABLE_TELEMETRY="1")

import onnxruntime


def briefly(exported: str, inputs: Any) -> Any:
    session = onnxruntime.InferenceSession(exported)
    names = [one.name for one in session.get_inputs()]
    return lambda x: session.run(None, {name: x[int(name[6:])].numpy() for name in names})
