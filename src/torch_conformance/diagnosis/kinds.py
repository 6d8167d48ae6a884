"""The values of `Blocker.kind` that the diagnosis gives. Backends add their own."""

# The export stops.
BRANCH = "data-dependent branch"
SIZE = "data-dependent size"
PYTHON = "unsupported Python"
RAISES = "raises while exported"

# The outputs are wrong.
WRONG = "wrong result"
ROUNDING = "rounding"
RANDOM = "random numbers"
BAKED_IN = "baked in by tracing"
LOST_STATE = "state is lost"
LOST_WRITE = "write to an input is lost"
CHANGED_BY_RECIPE = "changes the result"

#: A size that is declared dynamic works only at the example's value.
FIXED_SIZE = "fixes a dynamic size"
#: The backend refuses a model that writes to an input.
REFUSED_WRITE = "write to an input is refused"
