"""The comparison in a result. Stored by users: add fields with defaults, never rename or remove."""

from torch_conformance.core.stored import Record


class Comparison(Record):
    """How far the outputs are from eager's, over every call."""

    matches: bool
    #: The largest absolute error, and the call, output and index at which it is.
    max_error: float | None = None
    where: str | None = None
    #: The largest relative L2 error of any output.
    relative_l2: float | None = None
    calls: int = 0
    tolerance: dict[str, float] = {}
    #: What eager itself loses at a reduced precision, as relative L2 error.
    eager_relative_l2: float | None = None
    #: For a quantized model: the largest error against the quantized reference, in steps of the
    #: output's scale. The errors above are then against that reference too.
    max_steps: float | None = None
    #: And the signal-to-quantization-noise ratio of the worst output, against the float model.
    sqnr_db: float | None = None
