version: 1
xfail:
  - model: [aten._fft_c2r, aten._fft_r2c, aten._pdist_forward, aten.diagonal, aten.index_put]
    status: fail
    stage: convert
    match: "No conversion rule found"
    reason: The PyTorch frontend has no rule for the op.

  - model:
      - aten._native_batch_norm_legit
      - aten._native_batch_norm_legit_no_training
      - aten.native_group_norm
      - aten.native_layer_norm
    status: fail
    stage: convert
    match: "Conversion is failed for: <built-in function getitem>"
    reason: The frontend's rule does not give the op's statistics, its second and third outputs.

  - model: [aten._embedding_bag, aten.avg_pool2d, aten.avg_pool3d, aten.var]
    status: fail
    stage: convert
    match: "Conversion is failed for"
    reason: The frontend's rule fails for these arguments.

  - model: aten._cdist_forward
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: Distances with p=1 come out as NaN.

  - model:
      - aten.amax
      - aten.amin
      - aten.ceil
      - aten.floor
      - aten.fmod
      - aten.max
      - aten.min
      - aten.pow
      - aten.relu
      - aten.remainder
      - aten.round
      - aten.sum
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4300000000.0
    relative_l2: 9700.0
    reason: Integers go through float32, which rounds those above 2**24.

  - model: aten.arange
    status: fail
    stage: compare
    match: "shape differs"
    reason: The length of a range of floats is computed with other rounding, and is one too many.

  - model: aten.avg_pool1d
    status: fail
    stage: compare
    match: "values differ"
    max_error: 24.0
    relative_l2: 0.39
    reason: With ceil_mode, a window that reaches past the padding is divided by its full size.

  - model: aten.div
    status: fail
    stage: compare
    match: "values differ"
    max_error: 2.0
    relative_l2: 2.0
    reason: The rounding mode is ignored where the divisor is a number.

  - model: [aten.elu, aten.erf, aten.expm1, aten.log1p]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 2e+28
    relative_l2: 0.38
    reason: The result is computed from a value near 1, which cancels for a tiny argument.

  - model: aten.prod
    status: fail
    stage: compare
    match: "dtype differs"
    reason: A product of int32 is not widened to int64.
