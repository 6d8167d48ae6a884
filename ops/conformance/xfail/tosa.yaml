version: 1
xfail:
  - model: [aten.div, aten.remainder]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      torch-mlir's integer floor division finds the sign by multiplying the operands, which
      overflows int32.

  - model: [aten.elu, aten.expm1]
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as exp(x) - 1, which cancels for a tiny argument.

  - model: aten.log1p
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as log(1 + x), which loses a tiny argument.

  - model: aten.tanh
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      The reference model's tanh is off by about 1e-7 near zero, which for a tiny argument is much
      of the result.

  - model: [aten._adaptive_avg_pool2d, aten.adaptive_avg_pool1d, aten.argmax, aten.argmin,
      aten.as_strided, aten.embedding, aten.gather, aten.index_select, aten.masked_scatter,
      aten.max, aten.min, aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d,
      aten.replication_pad2d, aten.replication_pad3d, aten.scatter, aten.select_scatter, aten.sign,
      aten.sum, aten.topk, aten.upsample_bilinear2d]
    status: fail
    stage: compile
    match: "requires any of [int64]"
    reason: >-
      The lowered module has int64, as indices, a constant or the result, and TOSA 1.0 has none.

  - model: [aten._adaptive_avg_pool3d, aten._embedding_bag, aten._local_scalar_dense, aten.acos,
      aten.acosh, aten.asin, aten.asinh, aten.atan2, aten.atanh, aten.avg_pool3d, aten.cosh,
      aten.index_put, aten.max_pool2d_with_indices, aten.max_pool3d_with_indices, aten.nonzero,
      aten.scatter_add, aten.scatter_reduce, aten.sinh, aten.upsample_nearest2d]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering that takes these calls.

  - model: [aten._cdist_forward, aten._fft_c2r, aten._fft_r2c, aten._pdist_forward]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op.

  - model: [aten._native_batch_norm_legit, aten._native_batch_norm_legit_no_training]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: A literal in its decomposition has no TOSA lowering.

  - model: aten._to_copy
    status: fail
    stage: compile
    match: "did not align with any profile"
    reason: >-
      The lowered module has int64, as indices, a constant or the result, and TOSA 1.0 has none.

  - model: [aten.addmm, aten.bmm, aten.mm]
    status: fail
    stage: compile
    match: "'tosa.matmul' op illegal"
    reason: TOSA has no matmul of int32.

  - model: aten.any
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for the dims overload.

  - model: [aten.arange, aten.fill, aten.full, aten.full_like, aten.scalar_tensor]
    status: fail
    stage: compile
    match: "dialect 'arith' is unknown"
    reason: The constant result is left as an arith.constant, which is no TOSA op.

  - model: aten.avg_pool2d
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for divisor_override.

  - model: [aten.bitwise_or, aten.bitwise_xor]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op's Scalar overload.

  - model: aten.constant_pad_nd
    status: fail
    stage: convert
    match: "invalid padding values"
    reason: Negative padding, which crops, is passed on to a pad op that does not take it.

  - model: aten.convolution
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for a transposed 1-d convolution.

  - model: [aten.eq, aten.ge, aten.gt, aten.isinf, aten.le, aten.lt, aten.native_group_norm,
      aten.native_layer_norm, aten.ne, aten.var]
    status: fail
    stage: compile
    match: "element type 'f64' is not legal"
    reason: The lowered module has float64, which TOSA lacks.

  - model: aten.fmod
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for the Scalar overload.

  - model: aten.gelu
    status: fail
    stage: run
    match: "OpPow: x is less than 0"
    reason: >-
      torch-mlir lowers a whole power to tosa.pow, whose result for a negative base is
      unpredictable.

  - model: aten.grid_sampler_2d
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for bicubic sampling with reflection.

  - model: aten.index
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for a boolean mask.

  - model: [aten.pow, aten.relu, aten.sort]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for integers.

  - model: aten.prod
    status: fail
    stage: convert
    match: "'tosa.reduce_product' op inferred type"
    reason: The lowering does not widen an int32 product to its int64 result.
