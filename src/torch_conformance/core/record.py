"""One line of results.jsonl. Stored by users: add fields with defaults, never rename or remove."""

from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from torch_conformance.core.axes import Axes
from torch_conformance.core.comparison_record import Comparison as Comparison
from torch_conformance.core.comparison_record import Errors
from torch_conformance.core.stored import Record as Record
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status, Verdict

SCHEMA = 1


def first_fault(error: ValidationError) -> str:
    """Where a stored file is first wrong, and how."""
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])


class Blocker(Record):
    """One thing that keeps a cell from passing."""

    #: The op's name before decomposition, without its overload: `aten.cumsum`.
    op: str
    #: The path of the module that calls it; empty for the model's own forward.
    module: str | None = None
    #: `file:line` of the innermost frame outside torch.
    source: str | None = None
    #: The text of that line, kept so that a report needs no access to the model.
    code: str | None = None
    #: What is wrong with it, such as `no lowering` or `wrong result`.
    kind: str = ""
    detail: str = ""
    #: The dtype and shape of each tensor argument: `float32[1,5,8]`.
    arguments: list[str] = []
    count: int = 1
    #: False when it was inferred and not seen to fail.
    confirmed: bool = True
    #: The other ops that it needs in order to fail, where it passes alone.
    together_with: list[str] = []


class Delegation(Record):
    """How much of the graph a backend's accelerator took."""

    #: Such as `XNNPACK`.
    target: str
    delegated: int
    total: int
    #: The ops that stay on the host or in fallback kernels.
    left: list[Blocker] = []

    @property
    def share(self) -> float:
        return self.delegated / self.total if self.total else 0.0

    def __str__(self) -> str:
        return f"{self.delegated} of {self.total} ops on {self.target}"


class LayerLoss(Record):
    """What quantizing one layer costs."""

    module: str
    source: str | None = None
    #: Of the model's outputs against the float model's, with this layer alone quantized.
    sqnr_db: float


class QuantizationReport(Record):
    """What was quantized, what it was compared with, and what the task lost."""

    #: What the backend was compared with. None where nothing is independent of it.
    reference: str | None = None
    #: How many input sets calibrated it, and where they are from.
    calibration: str | None = None
    quantized_tensors: int = 0
    #: The share of the weights, by their number, that are integers.
    integer_share: float | None = None
    #: The share of predictions that are the float model's, where the outputs are class scores.
    top1_agreement: float | None = None
    #: Worst first.
    lossiest: list[LayerLoss] = []


class Expectation(Record):
    """The manifest entry that a result was judged against."""

    reason: str
    link: str | None = None
    #: `file:line` of the entry.
    entry: str | None = None


class Repair(Record):
    """What a search for recipes found for a failed cell."""

    #: The recipes with which it passes, in order. None where the search gave up.
    recipes: list[str] | None = None
    #: A line for each recipe: what it does, assumes and costs. Or else what is left, and why.
    explanation: list[str] = []
    #: An `include` entry that replays it with no search.
    matrix_line: str | None = None
    #: The text of a complete export script.
    script: str | None = None
    #: Every blocking op that was met on the way.
    ops: list[str] = []
    #: Where it gave up on dynamic shapes, the values of `--size` with which it did get through.
    sizes: list[str] = []
    out_of_time: bool = False
    #: Of the recipes that could be chosen, so that the cache knows when to search again.
    searched: str = ""


class Measurements(Record):
    """What a passing route costs on this host. Each is None where it cannot be measured."""

    #: The median of the timed calls, and the distance between their quartiles.
    latency_seconds: float | None = None
    latency_spread_seconds: float | None = None
    eager_latency_seconds: float | None = None
    eager_latency_spread_seconds: float | None = None
    calls: int = 0
    threads: int = 1
    load_seconds: float | None = None
    #: What loading and calling the model add to a process's resident memory, at most.
    runtime_memory_bytes: int | None = None
    artifact_bytes: int | None = None
    #: The largest relative L2 error of an output, against the model in float32.
    float32_relative_l2: float | None = None
    #: Why a figure is absent.
    note: str | None = None


class ModelFacts(Record):
    """What a cell's model really is, since a name such as `gpt2` does not say."""

    #: As in a matrix file, with no folder of this machine.
    source: str
    #: The name of its class.
    kind: str
    parameters: int
    #: Its longest stack of like layers, such as `2 x GPT2Block`.
    blocks: str | None = None
    #: Where its weights are from.
    weights: str


class SampleTally(Record):
    """What became of the samples of an op's cell."""

    tried: int
    wrong: int = 0
    refused: int = 0
    #: The position of each wrong sample and of its wrong call. Without any, of each refused one.
    failed: list[tuple[int, int]] = []

    @property
    def right(self) -> int:
        return self.tried - self.wrong - self.refused


class SilentFault(Record):
    """A wrong result in the op suite."""

    #: The op that is wrong alone, or else those that are wrong together.
    ops: list[str]
    #: A value of `Step`. None where the route does not let us tell.
    step: str | None = None
    failure: Failure
    #: The smallest call that shows it, and how its result differs.
    call: str
    message: str
    #: The name of a script in the cell's folder.
    reproducer: str | None = None

    @property
    def cause(self) -> tuple[str, ...]:
        """Faults that agree on this count as one."""
        failure = Failure.VALUES if self.failure is Failure.NOT_FINITE else self.failure
        return (self.step or "", failure, *self.ops)


class _Route(Record):
    cell: str
    model: str
    exporter: str
    backend: str


class CellKey(Axes, _Route):
    """What identifies a cell."""

    model_config = ConfigDict(frozen=False)

    recipes: list[str] = []
    tags: list[str] = []


class Result(CellKey):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    status: Status
    #: The stage that failed, or the last that succeeded; None when none was started.
    stage: Stage | None = None
    #: What sort of failure it is.
    failure: Failure | None = None
    #: The position of the first call that failed, where the model got as far as running.
    failed_call: int | None = None
    verdict: Verdict | None = None
    message: str = ""
    #: The tool's own one-line diagnostic, where the diagnosis put a better one in `message`.
    tool_message: str | None = None
    blockers: list[Blocker] = []
    #: Why `blockers` is empty or incomplete for a failed cell.
    diagnosis_note: str | None = None
    #: The diagnosis had not ended, or was killed, so `blockers` says nothing yet.
    diagnosis_interrupted: bool = False
    repair: Repair | None = None
    #: For a cell that a search found, the id of the failed cell that it started from.
    repair_of: str | None = None
    comparison: Comparison | None = None
    #: The edition of the calls that it was judged on. Errors compare only within one.
    edition: int = 1
    #: None where the model was never built.
    model_facts: ModelFacts | None = None
    measurements: Measurements | None = None
    delegation: Delegation | None = None
    quantized: QuantizationReport | None = None
    #: Only in the op suite.
    samples: SampleTally | None = None
    faults: list[SilentFault] = []
    #: What a compiler says that the model needs of its device, such as `sram_bytes`.
    resources: dict[str, float] = {}
    #: Whether the model says which of its dimensions vary.
    declares_dynamic: bool = False
    #: The stages that this host cannot do for real, such as Core ML's `run` on Linux.
    out_of_reach: list[Stage] = []
    #: True when the status or the comparison comes from emulating those stages.
    emulated: bool = False
    expectation: Expectation | None = None
    #: False where the backend has no manifest yet: a failure is then new, and not a step back.
    has_manifest: bool = True
    #: Why the verdict is what it is, when it is not `expected`.
    verdict_detail: str | None = None
    notes: list[str] = []
    #: What the exporter warned about, such as values that a tracer baked in.
    warnings: list[str] = []
    #: The ops that ran, named as in `Blocker.op`.
    ops: list[str] = []
    #: The backend's options, after recipes.
    options: dict[str, Any] = {}
    #: Commands that repeat a tool's step on the files in `folder`.
    commands: list[str] = []
    versions: dict[str, str] = {}
    os: str = ""
    seconds: dict[Stage, float] = {}
    diagnosis_seconds: float = 0.0
    peak_memory_bytes: int | None = None
    #: The cell's log (`log.txt`) and artifacts, relative to the run.
    folder: str | None = None
    #: The command that runs this cell again.
    rerun: str = ""
    cached: bool = False
    #: Ended by the clock, the memory cap or a signal from outside.
    killed: bool = False
    #: It crashed or timed out, and then passed when tried again.
    flaky: bool = False

    @property
    def confirmed_ops(self) -> set[str]:
        return {blocker.op for blocker in self.blockers if blocker.confirmed}

    @property
    def caveats(self) -> list[str]:
        """What a pass did not test. A failure claims nothing, so it has none."""
        return self.comparison.caveats if self.comparison and self.status in THROUGH else []

    def errors_like(self, edition: int) -> Errors | None:
        """Its errors, as far as they can be held against a figure measured in `edition`.

        Another edition's figure covers other calls, but the model's own inputs are among them.
        """
        if self.comparison is None:
            return None
        if edition != self.edition:
            return self.comparison.given
        # Runs of the first release have no kind of failure.
        only_values = self.stage is Stage.COMPARE and self.failure in (None, Failure.VALUES)
        return Errors(
            max_error=self.comparison.max_error,
            relative_l2=self.comparison.relative_l2,
            finite=only_values and self.comparison.max_error is not None,
        )

    def fails_beyond(self, edition: int) -> bool:
        """Whether it is wrong only on derived calls, which in `edition` were others."""
        given = self.comparison and self.comparison.given
        is_wrong = self.status.is_failure and self.stage is Stage.COMPARE
        return is_wrong and edition != self.edition and bool(given and given.matches)

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)
