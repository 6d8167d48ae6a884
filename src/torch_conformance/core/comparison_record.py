"""The comparison in a result. Stored by users: add fields with defaults, never rename or remove."""

from torch_conformance.core.stored import Record

#: The edition of the set of calls that the verdict makes. Raise it when the calls get harder: they
#: then make larger errors, which say nothing against the errors that users have stored.
EDITION = 2


class Errors(Record):
    """The largest errors over some of the calls."""

    matches: bool = False
    max_error: float | None = None
    relative_l2: float | None = None
    #: False where the first wrong output differs in more than values: a shape, a dtype or a NaN.
    finite: bool = True


class Samples(Record):
    """How the backend did on a model's `samples`."""

    count: int = 0
    #: How many were out of tolerance, and how many had sizes that a static cell cannot take.
    failed: int = 0
    skipped: int = 0
    #: The spread of each sample's largest relative L2 error: `median`, `p95` and `max`.
    relative_l2: dict[str, float] = {}
    #: The sample with the largest error, counted from 1.
    worst: int | None = None
    #: The lowest of any sample and float output.
    cosine_similarity: float | None = None
    #: The share of rows of class scores whose largest score is in the same place as eager's.
    top1_agreement: float | None = None
    #: The mean of the model's `metric`, on the backend's outputs and on eager's.
    metric: float | None = None
    eager_metric: float | None = None

    def __str__(self) -> str:
        parts = [f"{self.count} samples"]
        if self.failed:
            parts.append(f"{self.failed} out of tolerance")
        if self.relative_l2:
            spread = ", ".join(f"{name} {value:.1e}" for name, value in self.relative_l2.items())
            parts.append(f"relative L2 error {spread} (sample {self.worst})")
        if self.cosine_similarity is not None:
            parts.append(f"cosine similarity at least {self.cosine_similarity:.6f}")
        if self.top1_agreement is not None:
            parts.append(f"top-1 agreement {self.top1_agreement:.1%}")
        if self.metric is not None and self.eager_metric is not None:
            parts.append(f"metric {self.metric:.6g}, eager {self.eager_metric:.6g}")
        return "; ".join(parts)


class Fidelity(Record):
    """What a narrow type leaves of the answers of the user's float32 model."""

    #: What it was measured on.
    data: str = ""
    #: The ratio of the worst output's variance to that of its error, and which output that is.
    sqnr_db: float | None = None
    output: str | None = None
    #: The same for the worst channel of any output.
    channel_sqnr_db: float | None = None
    channel: str | None = None
    #: The largest relative L2 error of an output.
    relative_l2: float | None = None
    #: The share of predictions that are the model's: of all, and of those that it is sure of.
    agreement: float | None = None
    sure_agreement: float | None = None
    sure_predictions: int = 0
    #: The share of integer and boolean outputs that are the model's.
    exact_agreement: float | None = None
    #: The SQNR on the model's own input sets, which `verify` has even without the samples.
    example_sqnr_db: float | None = None
    #: How far the file is above its floor, where it has one.
    margin_db: float | None = None
    #: Below the floor: the layers that should stay in float32 to meet it, worst first.
    keep_float: list[str] = []

    def __str__(self) -> str:
        parts = []
        if self.sqnr_db is not None:
            parts.append(f"SQNR {self.sqnr_db:.0f} dB, relative error {self.relative_l2:.2g}")
        if self.agreement is not None:
            parts.append(f"top-1 agreement {self.agreement:.1%}")
        if self.sure_agreement is not None:
            parts[-1] += f" ({self.sure_agreement:.1%} of {self.sure_predictions} sure predictions)"
        if self.exact_agreement is not None:
            parts.append(f"{self.exact_agreement:.1%} of integers equal")
        if not parts:
            return "not measured against the float32 model"
        return f"{', '.join(parts)} against the float32 model, on {self.data}"


class Comparison(Record):
    """How far the outputs are from eager's, over every call."""

    matches: bool
    #: The largest absolute error, and the call, output and index at which it is.
    max_error: float | None = None
    where: str | None = None
    #: The largest relative L2 error of any output.
    relative_l2: float | None = None
    calls: int = 0
    #: The errors on the model's own input sets and samples, which every edition calls.
    given: Errors | None = None
    #: The limits applied to the first wrong output, or else to the one with the largest error.
    tolerance: dict[str, float] = {}
    #: The same in a sentence, with where they come from.
    rule: str = ""
    #: What eager itself loses at a reduced precision, as relative L2 error.
    eager_relative_l2: float | None = None
    #: For a quantized model: the largest error against the quantized reference, in steps of the
    #: output's scale. The errors above are then against that reference too.
    max_steps: float | None = None
    #: And the signal-to-quantization-noise ratio of the worst output, against the float model.
    sqnr_db: float | None = None
    #: What the comparison could not test, and the warnings that a pass rests on. Also in `notes`.
    caveats: list[str] = []
    samples: Samples | None = None
    #: For a quantized model, and for a narrow float type where there is a floor.
    fidelity: Fidelity | None = None
