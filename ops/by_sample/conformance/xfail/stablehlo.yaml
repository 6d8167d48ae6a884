version: 1
xfail:
  - model: [aten.atan2.1, aten.atan2.2]
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: atan2(0, 0) is NaN after IREE's expansion of it, where PyTorch gives 0.

  - model: [aten.avg_pool3d.1, aten.avg_pool3d.3]
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir ignores divisor_override.

  - model: [aten.cos.2, aten.sin.2, aten.tan.2]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      IREE's polynomial sine and cosine lose the range reduction for arguments in the millions.

  - model: [aten.elu.1, aten.elu.2]
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as exp(x) - 1, which cancels for a tiny argument.

  - model: aten.max_pool2d_with_indices.2
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir takes an omitted stride for 1, where PyTorch takes the kernel's size.

  - model: [aten.remainder.1, aten.remainder.2, aten.remainder.3, aten.remainder.4]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      torch-mlir lowers it to stablehlo.remainder, whose result has the sign of the dividend and not
      of the divisor.

  - model: [aten.sin.1, aten.tan.1]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      IREE's polynomial sine is off by about 1e-7 just below zero, which for a tiny argument is most
      of the result.

  - model: [aten._cdist_forward.1, aten._cdist_forward.2, aten._fft_c2r.1, aten._fft_c2r.2,
      aten._fft_r2c.1, aten._fft_r2c.2, aten._pdist_forward.1, aten._pdist_forward.2]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op.

  - model: [aten._embedding_bag.1, aten._embedding_bag.2, aten._embedding_bag.3, aten.diagonal.1,
      aten.diagonal.2, aten.diagonal.3, aten.max_pool3d_with_indices.1,
      aten.max_pool3d_with_indices.2, aten.scatter_reduce.1, aten.scatter_reduce.2,
      aten.scatter_reduce.3, aten.scatter_reduce.4, aten.scatter_reduce.5, aten.scatter_reduce.6,
      aten.upsample_nearest2d.1, aten.upsample_nearest2d.2]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering that takes this call.

  - model: [aten.avg_pool1d.2, aten.avg_pool3d.2, aten.avg_pool3d.4, aten.max_pool2d_with_indices.1]
    status: fail
    stage: convert
    match: "'stablehlo.reduce_window' op inferred type"
    reason: >-
      The lowering does not pad for ceil_mode, so its window op has another shape than the result.

  - model: [aten.avg_pool2d.1, aten.avg_pool2d.3]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for divisor_override.

  - model: [aten.bitwise_or.1, aten.bitwise_xor.1, aten.bitwise_xor.2]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op's Scalar overload.

  - model: aten.convolution.2
    status: fail
    stage: compile
    match: "'linalg.generic' op inferred"
    reason: >-
      The convolution with groups, strides and dilation becomes a linalg.generic whose shapes
      disagree.

  - model: aten.erf.2
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for integers.

  - model: [aten.fmod.1, aten.fmod.4]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for the Scalar overload.

  - model: aten.grid_sampler_2d.2
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for bicubic sampling with reflection.

  - model: [aten.index.1, aten.nonzero.1, aten.nonzero.2]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: >-
      The result's size depends on the data, and the assertion about it has no StableHLO lowering.

  - model: aten.index_put.1
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no StableHLO lowering of this op for a boolean mask.

  - model: aten.reciprocal.2
    status: fail
    stage: convert
    match: "only floating-point datatype legalization supported for AtenReciprocalOp"
    reason: torch-mlir lowers this op for floats only.
