# `python run.py` runs model.onnx on the test vectors, with numpy and the runtime alone.
# It exits with 0 if they match, 1 if not, and 3 if this host cannot run the file.
"""Runs an ONNX file with ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

CUDA = "CUDAExecutionProvider"
ONNX_BFLOAT16 = 16
LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
NUMPY_TYPES = {"float": "float32", "double": "float64"}


class Model:
    def __init__(self, path: Path, settings: dict[str, Any], options: Any = None) -> None:
        options = options or ort.SessionOptions()
        options.intra_op_num_threads = settings["threads"]
        options.graph_optimization_level = LEVELS[settings["optimization"]]
        on_cuda = settings["device"] == "cuda"
        providers = [(CUDA, {"use_tf32": 0})] if on_cuda else ["CPUExecutionProvider"]
        self.session = ort.InferenceSession(path, options, providers, enable_fallback=False)
        if on_cuda and CUDA not in self.session.get_providers():
            raise RuntimeError("ONNX Runtime fell back to the CPU: its CUDA provider did not load")
        self.inputs = [one.name for one in self.session.get_inputs()]
        self.outputs = [one.name for one in self.session.get_outputs()]
        types = [one.type.removeprefix("tensor(")[:-1] for one in self.session.get_inputs()]
        self.input_types = [NUMPY_TYPES.get(name, name) for name in types]
        sizes = [size for one in self.session.get_inputs() for size in one.shape]
        self.fixed_shapes = bool(sizes) and all(isinstance(size, int) for size in sizes)

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        feed = dict(zip(self.inputs, map(to_value, arrays), strict=True))
        return [from_value(value) for value in self.session.run_with_ort_values(None, feed)]


def to_value(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.int16), ONNX_BFLOAT16)
    return ort.OrtValue.ortvalue_from_numpy(array)


def from_value(value: Any) -> Any:
    if value.element_type() != ONNX_BFLOAT16:
        return value.numpy().copy()
    import ctypes

    import ml_dtypes

    bits = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(bits, ml_dtypes.bfloat16).reshape(value.shape()).copy()


def difference(actual: "Any", expected: "Any", tolerance: dict[str, float]) -> str | None:
    """Why `actual` is not close to `expected`, or None."""
    import numpy as np

    if expected.dtype.kind == "c" and actual.dtype.kind == "f":
        actual = actual[..., 0] + 1j * actual[..., 1]
    if expected.ndim == 0 and actual.size == 1:
        actual = actual.reshape(())
    if actual.shape != expected.shape:
        return f"its shape is {actual.shape}, not {expected.shape}"
    if expected.dtype.kind not in "fc":
        same = np.array_equal(actual.astype(expected.dtype), expected)
        return None if same else "its values differ"
    actual, finite = actual.astype(expected.dtype), np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return "it lacks a NaN or an infinity"
    error, size = (np.abs(x[finite]).astype("float64") for x in (actual - expected, expected))
    typical = np.sqrt(np.mean(size**2)) if size.size else 0
    close = np.all(error <= tolerance["rtol"] * size + tolerance["atol"] * typical)
    if close and np.linalg.norm(error) <= tolerance["relative_l2"] * np.linalg.norm(size):
        return None
    return f"it is off by up to {error.max():.3g}, where a typical value is {typical:.3g}"


def run_test_vectors(model_type: type) -> int:
    """Returns the exit status: 0 if all match, 1 if not, 3 if this host cannot run the file."""
    import json
    from pathlib import Path

    import numpy as np

    folder = Path(__file__).resolve().parent
    evidence = json.loads((folder / "evidence.json").read_text(encoding="utf-8"))
    inputs, outputs = (evidence["signature"][side] for side in ("inputs", "outputs"))
    try:
        model = model_type(folder / evidence["artifact"], evidence["settings"])
    except NotImplementedError as reason:
        print(f"not executed: {reason}")
        return 3
    types = getattr(model, "input_types", None) or [one["dtype"] for one in inputs]
    if "bfloat16" in types:
        import ml_dtypes  # noqa: F401
    failed = False
    for vector in evidence["test_vectors"]:
        values = dict(np.load(folder / vector["file"]))
        given = {x["name"]: values[x["name"]].astype(t) for x, t in zip(inputs, types, strict=True)}
        results = {f"{name}_updated": array for name, array in given.items()}
        results.update(zip((x["name"] for x in outputs), model(list(given.values())), strict=True))
        problems = [
            f"{name}: {problem}"
            for name in vector["expected_from"]
            if (problem := difference(results[name], values[name], evidence["tolerance"]))
        ]
        print(f"{vector['file']} ({vector['label']}): {'; '.join(problems) or 'matches'}")
        failed = failed or bool(problems)
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(run_test_vectors(Model))
