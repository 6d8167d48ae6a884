"""Which worker gets which cells, and that it makes no difference to them."""

MODELS = """
import os, time
def note(name):
    with open("builds", "a") as builds:
        builds.write(f"{name} {os.getppid()}\\n")
    return nn.Linear(4, 2), (torch.randn(3, 4),)
def short(): return note("short")
def middle(): return note("middle")
def long():
    while not os.path.exists("builds") or "short" not in open("builds").read():
        time.sleep(0.1)
    return note("long")
def unchanged(options): return options
"""
MATRIX = """
models: {short: "model.py:short", middle: "model.py:middle", long: "model.py:long"}
exporters: onnx-legacy
backends: onnxruntime
recipes: {unchanged: {source: "model.py:unchanged", point: options}}
include: [{recipes: unchanged}]
"""


def test_the_longest_start_first_and_the_rest_go_to_whoever_is_free(suite):
    suite.model(MODELS)
    suite.write("matrix.yaml", MATRIX)
    suite.write("conformance/durations.json", '{"short": 1, "middle": 2, "long": 3}')

    ran = suite.conformance("run", "-n", "2", "--no-cache", "--out", "two", timeout=240)
    assert ran.code == 0, ran.text
    builds = [line.split() for line in (suite.folder / "builds").read_text().splitlines()]
    assert [model for model, _ in builds] == ["middle", "short", "long"]
    fork_server = dict(builds)
    assert fork_server["middle"] == fork_server["short"] != fork_server["long"]

    assert suite.conformance("run", "--no-cache", "--out", "one").code == 0
    one, two = (
        {cell: result["comparison"] for cell, result in suite.results(run).items()}
        for run in ("one", "two")
    )
    assert len(one) == 6
    assert one == two
