version: 1
xfail:
  - model: [aten.bitwise_and, aten.bitwise_xor, aten.fill]
    status: fail
    stage: export
    match: "We don't have an op for"
    reason: The tracer finds no schema for the op with a Python bool as its number.

  - model: aten._local_scalar_dense
    status: fail
    stage: compare
    match: "values differ"
    max_error: 130.0
    relative_l2: 25000000.0
    reason: The tracer bakes in the number that it reads.
