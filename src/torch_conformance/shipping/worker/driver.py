"""The end of a shipped run.py: these functions are appended to a backend's script."""

from typing import Any

CANNOT_RUN = 3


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
