version: 1
xfail:
  - model: [aten._adaptive_avg_pool3d, aten._cdist_forward, aten._pdist_forward]
    status: fail
    stage: export
    match: "No ONNX function found"
    reason: The exporter has no translation for the op.

  - model: [aten.add, aten.sub]
    status: fail
    stage: export
    match: "Cannot find a compatible OpOverload"
    reason: The exporter's type promotion finds no overload for a number with a positional alpha.

  - model: aten.addmm
    status: fail
    stage: load
    match: "Could not find an implementation for Gemm"
    reason: ONNX Runtime has no Gemm for int32.

  - model: [aten.ceil, aten.floor, aten.round, aten.trunc]
    status: fail
    stage: load
    match: "This is an invalid model"
    reason: The exporter hands int32 to an ONNX op that takes only floats.

  - model: aten.squeeze
    status: fail
    stage: load
    match: "must be 1 instead of"
    reason: The exporter squeezes a dimension that is not 1, which PyTorch leaves alone.

  - model: aten._native_batch_norm_legit
    status: fail
    stage: compare
    match: "values differ"
    max_error: 2800.0
    relative_l2: 10.0
    reason: Batch norm in training mode does not give PyTorch's result.

  - model: aten._native_batch_norm_legit_no_training
    status: fail
    stage: compare
    match: "shape differs"
    reason: The exporter returns statistics where PyTorch returns two empty tensors.

  - model: aten.arange
    status: fail
    stage: compare
    match: "shape differs"
    reason: The length of a range of floats is computed with other rounding, and is one too many.

  - model: aten.atan2
    status: fail
    stage: compare
    match: "values differ"
    max_error: 13.0
    relative_l2: 1.7
    reason: The exporter's form gives -pi on the negative axis, where PyTorch gives pi.

  - model: [aten.avg_pool2d, aten.avg_pool3d]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 520.0
    relative_l2: 1.9
    reason: The exporter ignores divisor_override.

  - model: aten.div
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4.0
    relative_l2: 1e-07
    reason: Integers go through float32, which rounds those above 2**24.

  - model: [aten.elu, aten.expm1, aten.log1p]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 1.2e+27
    relative_l2: 0.092
    reason: The result is computed from a value near 1, which cancels for a tiny argument.

  - model: aten.pow
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4300000000.0
    relative_l2: 9700.0
    reason: An integer to a negative power gives the least int32, where PyTorch gives 0.

  - model: aten.prod
    status: fail
    stage: compare
    match: "values differ"
    max_error: 3.4e+19
    relative_l2: 20.0
    reason: A product that overflows int64 stops at its largest value, where PyTorch's wraps.
