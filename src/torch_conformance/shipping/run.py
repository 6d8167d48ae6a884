"""Runs the shipped model with numpy and its runtime alone. Keep it with the rest of its folder.

In a program, `Model().run({"name": array})` returns the outputs by name. It raises ValueError for
inputs that the file was not verified for.

`python run.py` checks the test vectors. It exits with 0 if they match, 1 if not, and 3 if this
host cannot run the file.
"""

import json
import runpy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
CANNOT_RUN = 3


class Model:
    """The runtime's own model, behind a check of each call's inputs."""

    def __init__(self, path: Path | str = HERE, settings: Mapping[str, Any] | None = None) -> None:
        """`path` is a shipped folder or the file in it. `settings` replace the evidence's."""
        path = Path(path)
        folder = next((x for x in (path, path.parent) if (x / "evidence.json").is_file()), HERE)
        self.evidence = json.loads((folder / "evidence.json").read_bytes())
        self.signature = self.evidence["signature"]
        if any(one["dtype"] == "bfloat16" for one in self.signature["inputs"]):
            import ml_dtypes  # noqa: F401
        file = folder / self.evidence["artifact"] if path == folder else path
        runtime = runpy.run_path(str(folder / "runtime.py"))["Model"]
        self.runtime = runtime(file, {**self.evidence["settings"], **(settings or {})})

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "runtime"), name)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        names = [one["name"] for one in self.signature["inputs"]]
        if set(inputs) - set(self.signature["unused"]) != set(names):
            raise ValueError(f"the model takes {', '.join(names)}, not {', '.join(inputs)}")
        outputs = self([inputs[name] for name in names])
        return {one["name"]: x for one, x in zip(self.signature["outputs"], outputs, strict=True)}

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        """The inputs and outputs are in the order of the signature."""
        inputs = self.signature["inputs"]
        if len(arrays) != len(inputs):
            raise ValueError(f"the model takes a list of {len(inputs)} arrays, not {len(arrays)}")
        sizes: dict[str, int] = {}
        cast = [self._checked(one, x, sizes) for one, x in zip(inputs, arrays, strict=True)]
        outputs = list(self.runtime(cast))
        for one, output in zip(self.signature["outputs"], outputs, strict=True):
            if one["name"] in self.signature["checks"] and (output < 0).any():
                raise ValueError(self.signature["checks"][one["name"]])
        for one, array, copy in zip(inputs, arrays, cast, strict=True):
            if copy is not array and one["name"] in self.signature["written"]:
                np.asarray(array)[...] = copy
        return outputs

    def _checked(self, declared: Mapping[str, Any], given: Any, sizes: dict[str, int]) -> Any:
        name, shape, given = declared["name"], declared["shape"], np.asarray(given)
        fixed = ((a, b) for a, b in zip(shape, given.shape, strict=True) if isinstance(a, int))
        if given.ndim != len(shape) or any(wanted != size for wanted, size in fixed):
            raise ValueError(f"{name} has the shape {list(given.shape)}, and must have {shape}")
        for dimension, size in zip(shape, given.shape, strict=True):
            if isinstance(dimension, str):
                low, high = self.signature["ranges"][dimension]
                if size < low or (high is not None and size > high):
                    raise _outside(f"{dimension} is {size} in {name}", low, high)
                if (other := sizes.setdefault(dimension, size)) != size:
                    raise ValueError(f"{dimension} is {size} in {name}, but {other} elsewhere")

        array = _cast(given, np.dtype(declared["dtype"]), name)
        if name in self.signature["values"] and array.size:
            low, high = self.signature["values"][name]
            # The ends are rounded as the values are, or a float32 0.1 would be above 0.1.
            rounded = array.dtype.type if _is_float(array.dtype) else float
            if not (low is None or array.min() >= rounded(low)):
                raise _outside(f"{name} has the value {array.min()}", low, high)
            if not (high is None or array.max() <= rounded(high)):
                raise _outside(f"{name} has the value {array.max()}", low, high)
        return array


def _outside(what: str, low: float | None, high: float | None) -> ValueError:
    ends = [f"{word} {end}" for word, end in (("from", low), ("up to", high)) if end is not None]
    return ValueError(f"{what}, and the file was verified only {' '.join(ends)}")


def _is_float(dtype: Any) -> bool:
    return "float" in dtype.name


@np.errstate(all="ignore")
def _cast(given: Any, dtype: Any, name: str) -> Any:
    """Floats may be rounded. Nothing else may change."""
    array = np.asarray(given, dtype, order="C")
    if given.dtype != dtype:
        rounds = (_is_float(given.dtype) and _is_float(dtype)) or dtype.kind == "c"
        if not np.all(np.isfinite(array) == np.isfinite(given) if rounds else array == given):
            raise ValueError(f"{name} must be {dtype}, and its values do not fit in that")
    return array


def difference(
    actual: Any, expected: Any, limits: Mapping[str, Any], float_fault: Callable[..., Any]
) -> str | None:
    """Why `actual` does not match, or None. Formats may lack scalars and complex numbers."""
    if expected.dtype.kind == "c" and actual.dtype.kind == "f":
        actual = actual[..., 0] + 1j * actual[..., 1]
    if expected.ndim == 0 and actual.size == 1:
        actual = actual.reshape(())
    if actual.shape != expected.shape:
        return f"its shape is {actual.shape}, not {expected.shape}"
    if not limits:
        return None if np.array_equal(actual, expected) else "its values differ"
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    if fault := float_fault(actual.astype(wide), expected.astype(wide), limits):
        return f"element {fault[1]} is {actual.flat[fault[1]]}, not {expected.flat[fault[1]]}"
    return None


def run_test_vectors() -> int:
    try:
        model = Model()
    except NotImplementedError as reason:
        print(f"not executed: {reason}")
        return CANNOT_RUN
    float_fault = runpy.run_path(str(HERE / "floats.py"))["float_fault"]
    failed = False
    for vector in model.evidence["test_vectors"]:
        values = dict(np.load(HERE / vector["file"]))
        given = {x["name"]: values[x["name"]].astype(x["dtype"]) for x in model.signature["inputs"]}
        results = {f"{name}_updated": array for name, array in given.items()} | model.run(given)
        problems = []
        for name in vector["expected_from"]:
            limits = {
                key: values[stored] for key, stored in limit_names(name).items() if stored in values
            }
            if problem := difference(results[name], values[name], limits, float_fault):
                problems.append(f"{name}: {problem}")
        print(f"{vector['file']} ({vector['label']}): {'; '.join(problems) or 'matches'}")
        failed = failed or bool(problems)
    return int(failed)


def limit_names(output: str) -> dict[str, str]:
    """What a float output's limits are called in a test vector."""
    return {key: f"{output}:{key}" for key in ("rtol", "atol", "relative_l2", "masked_from")}


if __name__ == "__main__":
    raise SystemExit(run_test_vectors())
