import shlex
import subprocess

import pytest

from torch_conformance.contracts.job import find_tool
from torch_conformance.diagnosis.reproducer.minimize import minimize

MATRIX = "models: {m: model.py:build}\nexporters: [export]\nbackends: [tosa]\n"
HELPER = """
def clip(x):
    return x.clamp(max=1) if x.detach().numpy().sum() > 0 else x

class Gate(nn.Module):
    def forward(self, x):
        return clip(x)

def build():
    return nn.Sequential(nn.Linear(4, 4), Gate()), (torch.randn(3, 4),)
"""
SWAP = """
import torch

def swap(program):
    return program.run_decompositions({torch.ops.aten.lgamma.default: torch.digamma})
"""


@pytest.fixture
def minimized(engine, make_cell, suite):
    def run(*arguments, seconds=300, **settings):
        engine.pool.discard_preparation()
        cell = make_cell(*arguments, **settings)
        result = engine.run(cell, suite.folder / "cell")
        made = minimize(engine.pool, cell, result, suite.folder / "repro", seconds, print)
        return made, (suite.folder / "repro" / "repro.py").read_text()

    return run


def test_a_wrong_op_is_cut_out_of_twelve_layers(minimized, transformer):
    made, script = minimized(transformer({7: "remainder"}), "export", "stablehlo")

    assert made.doubt is None
    assert made.reduced.summary == "1 op (aten.remainder)"
    assert script.count("torch.ops.") == 1
    assert "torch_conformance" not in script


def test_the_script_has_the_cells_own_limits(minimized, small):
    source = small("return x.mean((1, 2))", inputs="torch.rand(4, 40, 49)")

    made, _ = minimized(source, "export", "linalg", precision="float16")

    assert (made.doubt, made.standalone) == (None, True)


def test_ops_that_fail_only_together_are_kept_together(minimized, small):
    source = small(
        "q = (x.sin() * 2).view(2, 3, 2, 4).transpose(1, 2)",
        "y = nn.functional.scaled_dot_product_attention(q, q, q)",
        "return y.transpose(1, 2).contiguous().view(6, 8).cos()",
        inputs="torch.randn(2, 3, 8)",
    )

    made, script = minimized(source, "export", "linalg")

    assert made.doubt is None
    assert "scaled_dot_product_attention" in script
    assert "aten.cos" not in script
    assert "aten.sin" not in script


def test_a_fault_in_python_is_narrowed_to_a_module_whose_code_is_copied(minimized):
    made, script = minimized(HELPER, "export", "tosa")

    assert made.doubt is None
    assert made.reduced.summary == "the module Gate (1)"
    assert "def clip" in script
    assert "def build" not in script


def test_the_script_holds_what_a_program_recipe_made(minimized, small, suite):
    suite.write("swap.py", SWAP)
    own = {"swap": {"source": "swap.py:swap", "point": "program"}}
    source = small("return x.sin().lgamma() + 1")

    made, script = minimized(source, "export", "linalg", ["swap"], own_recipes=own)

    assert made.doubt is None
    assert "aten.digamma" in script
    assert "lgamma" not in script


def test_the_script_applies_an_ir_recipe(minimized, small, suite):
    suite.write("refuse.py", "def refuse(module):\n    raise ValueError('no')\n")
    own = {"refuse": {"source": "refuse.py:refuse", "point": "ir"}}

    made, script = minimized(small("return x + x"), "export", "tosa", ["refuse"], own_recipes=own)

    assert made.doubt is None
    assert "def refuse" in script
    assert not made.standalone


def test_explain_and_minimize_a_cell_of_a_run(suite, transformer):
    suite.model(transformer({2: "lgamma", 6: "cummax", 10: "i0e"}))
    suite.write("matrix.yaml", MATRIX)
    suite.conformance("run", "--out", "out")

    explained = suite.conformance("explain", "out", "m/export/tosa")
    ran = suite.conformance("minimize", "out", "m/export/tosa", "--out", "bug")

    assert "aten.cummax in layers.6 at model.py:" in explained.out
    assert "torch-mlir-opt" in explained.out
    assert ran.code == 0, ran.text
    assert "1 op (aten.lgamma)" in ran.out
    bug, cell = (
        suite.folder / "bug",
        suite.folder / "out" / suite.results()["m/export/tosa"]["folder"],
    )
    assert (cell / "repro.py").read_text() == (bug / "repro.py").read_text()
    issue = (bug / "issue.md").read_text()
    assert "torch-mlir " in issue
    assert str(suite.folder) not in issue
    command = (bug / "commands.sh").read_text().splitlines()[-1]
    assert command in issue
    program, *words = shlex.split(command)
    repeated = subprocess.run(
        [find_tool(program), *words], cwd=bug, capture_output=True, text=True, check=False
    )
    assert "torch.aten.lgamma" in repeated.stderr

    typo = suite.conformance("explain", "out", "m/export/tossa")
    assert typo.code == 2
    assert "Did you mean 'm/export/tosa'" in typo.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["model.py:build"], "--exporter and --backend"),
        (["model.py:build", "--exporter", "script", "--backend", "tosa"], "does not take"),
        (["gone.py:build", "--exporter", "export", "--backend", "tosa"], "does not exist"),
    ],
)
def test_minimize_rejects_bad_input(suite, arguments, complaint):
    ran = suite.conformance("minimize", *arguments)

    assert ran.code == 2
    assert complaint in ran.err
