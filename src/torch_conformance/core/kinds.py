"""The values of `Blocker.kind` that we give, and recipes name. Backends add their own."""

from collections.abc import Iterable

from torch_conformance.core.record import Blocker

#: What stands for the op where none is at fault.
NO_OP = "python"

# The export stops.
BRANCH = "data-dependent branch"
SIZE = "data-dependent size"
NUMBER = "data-dependent number"
PYTHON = "unsupported Python"
RAISES = "raises while exported"
AUTOGRAD_FUNCTION = "autograd Function"
UNSTABLE = "differs between calls"

# The outputs are wrong.
WRONG = "wrong result"
ROUNDING = "rounding"
OVERWRITES = "overwrites its input"
OTHER_PATH = "not run under the exporter"
BAKED_IN = "baked in by tracing"
LOST_STATE = "state is lost"
LOST_WRITE = "write to an input is lost"
LOST_FIRST_VALUE = "first value of a buffer is lost"
CHANGED_BY_RECIPE = "changes the result"

#: A converter does not know the op.
NO_TRANSLATION = "no translation"
#: The IR shows that a converter has changed what the op computes.
WRONG_LOWERING = "lowered wrongly"
#: A size that is declared dynamic works only at the example's value.
FIXED_SIZE = "fixes a dynamic size"
#: The backend refuses a model that writes to an input.
REFUSED_WRITE = "write to an input is refused"

# What a recipe may need a model to have, besides an op or a class of module.
DYNAMIC_SIZES = "dynamic sizes"
WRITES_BUFFER = "writes to a buffer"
READS_CONSTANT = "reads a constant as a number"
SELECTS_BY_VALUE = "selects elements by their values"

_RETURN_IT = "Write to a copy of the input, and return that."
#: What the author of the model can change, where the fault is not the backend's alone.
ADVICE = {
    BRANCH: "Compute both sides of a branch and choose with torch.where, or use torch.cond. "
    "Write a mere check with torch._check.",
    SIZE: "Keep sizes fixed: use a mask or a fixed topk in place of a selection or of int(t) as a "
    "size, and a tensor op in place of a loop. State what is known of a size with torch._check.",
    NUMBER: "Keep the number a tensor, and compute with torch's ops in place of float() or math.",
    PYTHON: "Write that line with torch's own ops, or move it out of the model.",
    AUTOGRAD_FUNCTION: "For inference, call the body of the Function's forward directly.",
    UNSTABLE: "Move what only the first call does into __init__, or call the model once first.",
    BAKED_IN: "Keep the value a tensor: use torch.where for an `if`, and x.shape[0] for len(x).",
    OTHER_PATH: "Make the code behind a test such as is_tracing() compute what eager does.",
    LOST_STATE: "Pass the state in as an input, and return its new value.",
    LOST_FIRST_VALUE: "Start the buffer at zero, or pass it in as an input.",
    LOST_WRITE: _RETURN_IT,
    REFUSED_WRITE: _RETURN_IT,
    FIXED_SIZE: "Write that line so that it holds for every size, or pad the inputs to one size.",
}


def advice_for(blockers: Iterable[Blocker], note: str | None = None) -> str | None:
    """`note`, and then the advice for each kind of blocker, once."""
    advice = (ADVICE.get(blocker.kind) for blocker in blockers)
    return " ".join(dict.fromkeys(filter(None, [note, *advice]))) or None
