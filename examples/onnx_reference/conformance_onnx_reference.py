"""ONNX's reference evaluator as a backend: a model that fails here too was exported wrongly.

Cells are listed by importing this module, so torch and onnx are imported only where they are used.
"""

from torch_conformance import Backend, Options, Package


class ReferenceOptions(Options):
    #: Also infer and check every value's type and shape.
    full_check: bool = True


class OnnxReference(Backend):
    summary = "ONNX's reference evaluator, in numpy"
    takes = frozenset({"onnx"})
    requires = (Package("onnx"),)
    options_type = ReferenceOptions

    def convert(self, artifact, job):
        import onnx

        onnx.checker.check_model(artifact.value, full_check=self.options.full_check)
        return onnx.load(artifact.value)

    def load(self, compiled, job):
        import torch
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(compiled)

        def run(tensors):
            # The file lacks the inputs that the model ignores. The others are named by position.
            named = {f"input_{position}": x.numpy() for position, x in enumerate(tensors)}
            feed = {name: named[name] for name in evaluator.input_names if name in named}
            return [torch.tensor(output) for output in evaluator.run(None, feed)]

        return run

    def has_latency(self):
        return False
