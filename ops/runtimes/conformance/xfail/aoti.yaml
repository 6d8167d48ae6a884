version: 1
xfail:
  - model: [aten.add, aten.sub]
    status: fail
    stage: compile
    match: "positional arguments but"
    reason: >-
      Inductor's lowering does not take alpha by position, as the overload for a number has it.

  - model: [aten.atanh, aten.erf]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4.8e-07
    relative_l2: 0.38
    reason: The result is computed from a value near 1, which cancels for a tiny argument.
