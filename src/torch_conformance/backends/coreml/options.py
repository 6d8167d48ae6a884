"""What matrix.yaml and recipes may set for Core ML."""

from typing import Literal

from torch_conformance.contracts.component import Options


class NeuralNetworkOptions(Options):
    #: The processors that Core ML may use. Only macOS reads it.
    compute_units: Literal["all", "cpu_only", "cpu_and_gpu", "cpu_and_ne"] = "all"


class MlProgramOptions(NeuralNetworkOptions):
    #: By default coremltools' float16 on macOS, and float32 where the program is emulated.
    compute_precision: Literal["float16", "float32"] | None = None
    #: By default the oldest that the model's inputs and state allow.
    minimum_deployment_target: Literal["iOS15", "iOS16", "iOS17", "iOS18", "iOS26"] | None = None
