version: 1
xfail:
  - model: aten.atan2
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: atan2(0, 0) is NaN after IREE's expansion of it, where PyTorch gives 0.

  - model: aten.cos
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      IREE's polynomial sine and cosine lose the range reduction for arguments in the millions.

  - model: aten.elu
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as exp(x) - 1, which cancels for a tiny argument.

  - model: aten.remainder
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      torch-mlir lowers it to stablehlo.remainder, whose result has the sign of the dividend and not
      of the divisor.

  - model: [aten.sin, aten.tan]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      IREE's polynomial sine is off by about 1e-7 just below zero, which for a tiny argument is most
      of the result.

  - model: [aten._adaptive_avg_pool3d, aten._embedding_bag, aten.diagonal,
      aten.max_pool3d_with_indices, aten.scatter_reduce, aten.upsample_nearest2d]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering that takes these calls.

  - model: [aten._cdist_forward, aten._fft_c2r, aten._fft_r2c, aten._pdist_forward]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op.

  - model: [aten.avg_pool1d, aten.avg_pool3d, aten.max_pool2d_with_indices]
    status: fail
    stage: convert
    match: "'stablehlo.reduce_window' op inferred type"
    reason: >-
      The lowering does not pad for ceil_mode, so its window op has another shape than the result.

  - model: aten.avg_pool2d
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for divisor_override.

  - model: [aten.bitwise_or, aten.bitwise_xor]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op's Scalar overload.

  - model: aten.convolution
    status: fail
    stage: compile
    match: "'linalg.generic' op inferred"
    reason: >-
      The convolution with groups, strides and dilation becomes a linalg.generic whose shapes
      disagree.

  - model: aten.erf
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for integers.

  - model: aten.fmod
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for the Scalar overload.

  - model: aten.grid_sampler_2d
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for bicubic sampling with reflection.

  - model: [aten.index, aten.nonzero]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: >-
      The result's size depends on the data, and the assertion about it has no StableHLO lowering.

  - model: aten.index_put
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for a boolean mask.

  - model: aten.reciprocal
    status: fail
    stage: convert
    match: "only floating-point datatype legalization supported for AtenReciprocalOp"
    reason: torch-mlir lowers this op for floats only.
