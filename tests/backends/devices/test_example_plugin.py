import tomllib

MODEL = "def build():\n    return nn.Linear(4, 2).eval(), (torch.randn(3, 4),)\n"


def test_the_example_is_a_working_backend(suite, repository, monkeypatch):
    example = repository / "examples" / "onnx_reference"
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    lines = "".join(f"{name} = {value}\n" for name, value in points.items())
    suite.write("site/example-1.dist-info/METADATA", "Name: example\nVersion: 1\n")
    suite.write("site/example-1.dist-info/entry_points.txt", f"[{group}]\n{lines}")
    monkeypatch.setenv("PYTHONPATH", f"{suite.folder / 'site'}:{example}")
    suite.model(MODEL)
    route = ("--exporter", "onnx-legacy", "--backend", "onnx-reference")
    ran = suite.conformance("check", "model.py:build", *route, "--json")
    assert [record["status"] for record in ran.records] == ["pass"], ran.text
