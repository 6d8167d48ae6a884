version: 1
xfail:
  - model: aten._embedding_bag.3
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir ignores per_sample_weights.

  - model: [aten.asinh.1, aten.sinh.1]
    status: fail
    stage: compare
    match: "values differ"
    reason: IREE expands the function into exp or log near 1, which cancels for a tiny argument.

  - model: aten.asinh.2
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: IREE's expansion of math.asinh cancels to -inf for a large negative argument.

  - model: [aten.atan2.1, aten.atan2.2]
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: atan2(0, 0) is NaN after IREE's expansion of it, where PyTorch gives 0.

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

  - model: aten.neg.2
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir negates an integer by way of float32, which rounds it above 2**24.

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

  - model: aten._embedding_bag.1
    status: fail
    stage: convert
    match: "cast incompatible"
    reason: The lowering gives offset2bag another size than PyTorch does.

  - model: aten._embedding_bag.2
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no linalg lowering of this op for mode max.

  - model: [aten.bitwise_or.1, aten.bitwise_xor.1, aten.bitwise_xor.2]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op's Scalar overload.

  - model: aten.constant_pad_nd.1
    status: fail
    stage: compile
    match: "padding must be non-negative"
    reason: Negative padding, which crops, is passed on to a pad op that does not take it.

  - model: [aten.fmod.1, aten.fmod.4]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no linalg lowering of this op for the Scalar overload.

  - model: aten.grid_sampler_2d.2
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no linalg lowering of this op for bicubic sampling with reflection.

  - model: aten.index.1
    status: fail
    stage: convert
    match: "arith.cmpi' op requires all operands to have the same type"
    reason: The lowering takes a boolean mask for integer indices.

  - model: aten.index_put.1
    status: crash
    stage: run
    reason: With a boolean mask that is all false, the compiled module crashes.

  - model: [aten.log10.1, aten.log10.2]
    status: fail
    stage: compile
    match: "iree-compile: undefined symbol: log10f"
    reason: IREE's CPU target has no log10f to link against.

  - model: [aten.max_pool2d_with_indices.1, aten.max_pool2d_with_indices.2,
      aten.max_pool3d_with_indices.1, aten.max_pool3d_with_indices.2]
    status: fail
    stage: compile
    match: "'linalg.generic' op inferred"
    reason: >-
      With ceil_mode, the loop that finds the indices reads beyond the input, and IREE rejects it.

  - model: [aten.pow.2, aten.pow.4]
    status: fail
    stage: convert
    match: "unimplemented: non-floating point dtype"
    reason: torch-mlir lowers this op for floats only.

  - model: [aten.scatter.2, aten.scatter_add.2, aten.scatter_reduce.2]
    status: crash
    stage: convert
    reason: torch-mlir's lowering crashes on a negative dim.
