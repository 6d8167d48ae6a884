import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torch_conformance import InputError, Tolerance
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import load_matrix

SMALLEST = """\
models:
  net: model.py:build
exporters: [export, onnx]
backends: [tosa, onnxruntime]
"""


@pytest.fixture
def load(suite):
    suite.model("def build(): ...")

    def load_text(text):
        file = suite.folder / "matrix.yaml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_matrix(file).cells

    return load_text


def ids(cells, **filters):
    return [cell.id for cell in Filters(**filters).select(cells)]


def test_pairs_that_do_not_fit_are_not_cells(load):
    assert ids(load(SMALLEST)) == ["net/export/tosa", "net/onnx/tosa", "net/onnx/onnxruntime"]


def test_cuda_cells_need_the_device_filter(load):
    assert ids(load(SMALLEST), device=["cuda"]) == ["net/onnx/onnxruntime:device=cuda"]


def test_a_cell_with_recipes_stands_beside_the_plain_one(load):
    include = "include: {exporter: export, recipes: persistent-buffers, precision: float16}"
    assert ids(load(SMALLEST + include), exporter=["export"]) == [
        "net/export/tosa",
        "net/export/tosa:precision=float16",
        "net/export/tosa+persistent-buffers:precision=float16",
    ]


def test_a_recipe_may_be_named_by_its_file(load, suite):
    suite.write("fixes.py", "def mend(module): ...")
    cells = load(SMALLEST + "include: [{exporter: export, recipes: ['fixes.py:mend']}]")
    assert "net/export/tosa+mend" in ids(cells)


def test_exclude_removes_cells(load):
    assert ids(load(SMALLEST + "exclude: {exporter: onnx, backend: tosa}")) == [
        "net/export/tosa",
        "net/onnx/onnxruntime",
    ]


def test_nightly_cells_need_their_tag(load):
    cells = load(SMALLEST + "include: {backend: onnxruntime, tags: nightly}")
    assert "net/onnx/onnxruntime" not in ids(cells)
    assert ids(cells, tag=["nightly"]) == ["net/onnx/onnxruntime"]
    assert len(ids(cells, tag=["default", "nightly"])) == 3
    with pytest.raises(InputError, match="add --tag nightly"):
        ids(cells, backend=["onnxruntime"])


def test_the_most_particular_setting_wins(load):
    text = SMALLEST.replace("model.py:build", "{source: 'model.py:build', timeout: 5}")
    cell = load(text + "timeout: 9\nmemory: 2GiB\ntolerance: {atol: 1e-4}")[0]
    assert (cell.timeout, cell.memory, cell.tolerances) == (5, 2 << 30, (Tolerance(atol=1e-4),))


@pytest.mark.parametrize(
    "typed",
    [
        SMALLEST.replace("\n", "\r\n").encode(),
        SMALLEST.encode("utf-8-sig"),
        "---\n" + SMALLEST + "include:\n  # - nothing today\n",
        SMALLEST.replace("[export, onnx]", "\n  - export\n  - onnx:\n      options: {opset: 18}"),
        SMALLEST.replace("[tosa, onnxruntime]", "\n  tosa:\n  onnxruntime: {}"),
        SMALLEST.replace("model.py", ".\\model.py"),
    ],
)
def test_files_as_people_type_them(load, typed):
    assert ids(load(typed)) == ids(load(SMALLEST))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (
            SMALLEST.replace("backends", "backend"),
            4,
            "unknown key 'backend'. Did you mean 'backends'",
        ),
        (SMALLEST.replace("[tosa, onnxruntime]", "\n- linalg\n- tossa"), 6, "Did you mean 'tosa'"),
        (SMALLEST.replace("export,", "exprot,"), 3, "Did you mean 'export'"),
        (SMALLEST + "backends: [linalg]", 5, 'duplicate key "backends"'),
        (SMALLEST.replace("onnxruntime", "tosa"), 4, "'tosa' is listed twice"),
        (SMALLEST.replace("model.py", "modle.py"), 2, "Did you mean 'model.py'"),
        (SMALLEST.replace(":build", ""), 2, "file.py:function"),
        (SMALLEST.replace("  net", "\tnet"), 2, "tab"),
        (SMALLEST.replace("net:", "my/net:"), 2, "cannot be part of a cell's id"),
        (SMALLEST.replace("model.py:build", "\n    sorce: x"), 3, "Did you mean 'source'"),
        (SMALLEST + "timeout: soon", 5, "timeout: should be a valid number"),
        (SMALLEST + "memory: 8", 5, "Give a unit"),
        (SMALLEST + "tolerance:\n  atoll: 1", 6, "Did you mean 'atol'"),
        (SMALLEST + "include:\n- model: net\n- model: nett", 7, "Did you mean 'net'"),
        (SMALLEST + "include:\n- recipes: [persistent-buffer]", 6, "'persistent-buffers'"),
        (SMALLEST + "include:\n- precision: flaot16", 6, "Did you mean 'float16'"),
        (SMALLEST + "include:\n- {exporter: export, backend: onnxruntime}", 6, "adds no cell"),
        (SMALLEST.replace("[export, onnx]", "\n  onnx:\n    options: {opsett: 1}"), 5, "'opset'"),
        (SMALLEST.replace("[export, onnx]", "script"), 4, "has no cell"),
        (SMALLEST + "exclude:\n- backend: tosa\n  model:", 6, "'model' is empty"),
        (SMALLEST.replace("backends: ", "backends:\xa0") + "timeout: 1", 4, "no-break space"),
        ("version:\xa01\n# Why.\n\n" + SMALLEST, 1, "no-break space"),
        (SMALLEST + "version: 2", 5, "Upgrade"),
        ("", 1, "'models' is missing"),
        ("- a\n- b", 1, "expected `key: value` lines"),
        (SMALLEST.encode() + b"# caf\xe9\n", 5, "Save it as UTF-8"),
        (SMALLEST.encode("utf-16"), 1, "Save it as UTF-8"),
        (SMALLEST.encode("utf-16-le"), 1, "Save it as UTF-8"),
    ],
)
def test_a_wrong_matrix_gives_file_line_and_cause(load, text, line, words):
    with pytest.raises(InputError) as raised:
        load(text)
    assert f"matrix.yaml:{line}: " in str(raised.value)
    assert words in str(raised.value)


def alias_bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    return "\n".join(["a0: &a0 [x]", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (3 << 20), "larger than the limit"),
        ("a: " + "[" * 30 + "]" * 30, "nested more than"),
        ("a: " + "[" * 600 + "]" * 600, "nested more than"),
        ("a: &a [*a]", "'models'|nested more than|unknown key"),
        (alias_bomb(), "Use fewer aliases"),
    ],
    ids=["size", "depth", "recursion", "cycle", "aliases"],
)
def test_input_past_a_limit_is_refused(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_too_many_cells_are_refused(load, monkeypatch):
    monkeypatch.setattr("torch_conformance.suite.matrix.expansion.MAX_CELLS", 3)
    with pytest.raises(InputError, match="more than 3 cells"):
        load(SMALLEST)


def test_filters_are_exact(load):
    with pytest.raises(InputError, match="Did you mean 'net'"):
        ids(load(SMALLEST), model=["ne"])
    with pytest.raises(InputError, match="selects no cell"):
        ids(load(SMALLEST), exporter=["export"], backend=["onnxruntime"])


def some(*names):
    return st.lists(st.sampled_from(names), min_size=1, unique=True)


TAKES = {"linalg": {"export", "onnx"}, "onnxruntime": {"onnx"}, "libtorch": {"trace"}}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(some("a", "b", "c"), some(*TAKES), some("float16", "bfloat16"), st.sampled_from("abc"))
def test_expansion_is_the_product_of_what_fits(load, models, backends, precisions, excluded):
    matrix = {
        "models": dict.fromkeys([*models, excluded, "kept"], "model.py:build"),
        "exporters": ["export", "onnx", "trace"],
        "backends": backends,
        "include": [{"precision": precisions}],
        "exclude": [{"model": excluded}],
    }
    assert sorted(ids(load(json.dumps(matrix)))) == sorted(
        f"{model}/{exporter}/{backend}{axis}"
        for model in {*models, "kept"} - {excluded}
        for backend in backends
        for exporter in TAKES[backend]
        for axis in ["", *(f":precision={precision}" for precision in precisions)]
    )
