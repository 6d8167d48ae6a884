"""An export script takes the same route as its cell."""

import onnx

from torch_conformance.repair.script import script_for

MODEL = """
    def build():
        return nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4)), (torch.randn(8, 16),)
    """
#: In the form that release 0.1 wrote.
RELEASED = """
    import torch
    from torch_conformance.recipes.rewriting import rewrite
    from torch_conformance.repair.export_run import ExportRun

    run = ExportRun('model.py:build', 'onnx', 'onnxruntime', out='exported', folder={folder!r})
    model, backend, job = run.model, run.backend, run.job

    subject = run.subject(model)
    program = torch.export.export(
        subject.flattened(keep_none=True), tuple(subject.inputs), dynamic_shapes=run.dynamic_shapes
    )
    program = rewrite(program, 'fold-constants')
    artifact = run.artifact(program)

    converted = backend.convert(artifact, job)
    compiled = backend.compile(converted, job)
    run.compare(backend.load(compiled, job))
    """


def test_the_script_of_an_int8_cell_quantizes(make_cell, suite):
    cell = make_cell(MODEL, "onnx", "onnxruntime", ["fold-constants"], quantization="int8")
    suite.write("export.py", f"{script_for(cell)}print(artifact.value)")

    ran = suite.python("export.py")

    assert ran.code == 0, ran.text
    *_, verdict, converted = ran.out.splitlines()
    assert verdict.startswith("The results match")
    assert "DequantizeLinear" in {node.op_type for node in onnx.load(converted).graph.node}


def test_a_script_of_the_last_release_still_runs(suite):
    suite.model(MODEL)
    suite.write("export.py", RELEASED.format(folder=str(suite.folder)))

    ran = suite.python("export.py")

    assert ran.code == 0, ran.text
    assert "The results match" in ran.out


def test_a_script_fails_for_a_fault_that_no_call_shows(make_cell, suite):
    model = """
        class Model(nn.Module):
            def forward(self, x):
                return x.sin() if x.abs().sum() < 1e30 else x
        def build():
            return Model(), (torch.randn(2, 3),)
        """
    suite.write("export.py", script_for(make_cell(model, "onnx-legacy", "onnxruntime")))

    ran = suite.python("export.py")

    assert ran.code == 1
    assert "baked in by tracing" in ran.err
