"""The stages a cell goes through, what can happen to it, and how that is judged."""

import signal
from enum import StrEnum


class Stage(StrEnum):
    BUILD = "build"
    REFERENCE = "reference"
    EXPORT = "export"
    CONVERT = "convert"
    COMPILE = "compile"
    LOAD = "load"
    RUN = "run"
    COMPARE = "compare"

    @property
    def position(self) -> int:
        return list(Stage).index(self)


class Status(StrEnum):
    PASS = "pass"
    CONVERTED = "converted"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    UNAVAILABLE = "unavailable"

    @property
    def is_failure(self) -> bool:
        """Whether a cell with this status needs a manifest entry to be expected."""
        return self not in (*THROUGH, Status.UNAVAILABLE)


#: The statuses of a cell that has got to the end of what this host can do.
THROUGH = (Status.PASS, Status.CONVERTED)


class Failure(StrEnum):
    """What sort of failure a cell or a probe met. Code decides by this, and never by a message."""

    #: An exporter, a converter or a runtime raised an error.
    ERROR = "error"
    #: A recipe raised one.
    RECIPE = "recipe"
    #: A process died of its own fault.
    CRASH = "crash"
    TIMEOUT = "timeout"
    #: A job went past the memory that the matrix allows it.
    MEMORY_CAP = "memory-cap"
    #: The machine or its GPU had no more.
    OUT_OF_MEMORY = "out-of-memory"
    #: A process was ended by a signal from outside.
    KILLED = "killed"
    #: The outputs differ from eager's in this respect.
    STRUCTURE = "structure"
    SHAPE = "shape"
    DTYPE = "dtype"
    VALUES = "values"
    #: NaN or infinity stands where eager has none, or the other way round.
    NOT_FINITE = "not-finite"
    #: A write to an input is lost or wrong.
    INPUT_WRITE = "input-write"
    #: Every call matched, but the file holds a value or a size that depends on the inputs, or it
    #: loses state that a later call would read.
    BAKED_IN = "baked-in"
    LOST_STATE = "lost-state"
    #: It ran, but with no op on the backend's accelerator, or with none in integers.
    NOT_DELEGATED = "not-delegated"
    NOT_QUANTIZED = "not-quantized"
    #: A quantized cell's export is wrong already in floats.
    WRONG_IN_FLOATS = "wrong-in-floats"
    #: The backend is right, but a narrow type leaves too little of the float32 model.
    BELOW_FLOOR = "below-floor"
    #: A value is too large for a narrow float type.
    OVERFLOW = "overflow"
    #: Activations would be calibrated on made-up inputs.
    NEEDS_DATA = "needs-data"

    @property
    def is_interruption(self) -> bool:
        """Whether the work was stopped, and so might succeed on another day or machine."""
        return self.is_the_hosts or self in (Failure.TIMEOUT, Failure.MEMORY_CAP)

    @property
    def is_the_hosts(self) -> bool:
        """Whether it says nothing about the backend."""
        return self in (Failure.OUT_OF_MEMORY, Failure.KILLED)

    @property
    def needs_another_form(self) -> bool:
        """Whether the fault is in how the model was made narrow, and not in the backend."""
        return self in (Failure.BELOW_FLOOR, Failure.OVERFLOW, Failure.NEEDS_DATA)

    @property
    def has_culprit(self) -> bool:
        """Whether some op may be at fault, so that diagnosis and repair are worth trying."""
        about_the_whole = self in (Failure.NOT_DELEGATED, Failure.NOT_QUANTIZED)
        return not (self.is_the_hosts or about_the_whole or self.needs_another_form)

    @classmethod
    def of_exit(cls, code: int) -> "Failure":
        """For a process that ended abnormally. A negative code is a signal."""
        return cls.KILLED if -code in (signal.SIGKILL, signal.SIGTERM) else cls.CRASH


class Step(StrEnum):
    """Where on a route a result goes wrong."""

    EXPORT = "torch.export"
    DECOMPOSITION = "PyTorch's decomposition"
    TRANSLATION = "the translation to ONNX"
    EXPORTERS_OPTIMIZER = "the exporter's optimizer"
    RUNTIMES_OPTIMIZER = "the runtime's optimizer"
    #: What it is given is right, so its own converter or its kernels are wrong.
    BACKEND = "the backend"


#: An error that grows to more than this many times what it was has become another failure.
ERROR_GROWTH = 2.0


class Verdict(StrEnum):
    EXPECTED = "expected"
    REGRESSION = "regression"
    FIXED = "fixed"
    CHANGED = "changed"
