version: 1
xfail:
  - model: [aten.div.2, aten.remainder.2]
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      torch-mlir's integer floor division finds the sign by multiplying the operands, which
      overflows int32.

  - model: [aten.elu.1, aten.elu.2, aten.expm1.1]
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as exp(x) - 1, which cancels for a tiny argument.

  - model: aten.log1p.1
    status: fail
    stage: compare
    match: "values differ"
    reason: torch-mlir lowers it as log(1 + x), which loses a tiny argument.

  - model: aten.tanh.1
    status: fail
    stage: compare
    match: "values differ"
    reason: >-
      The reference model's tanh is off by about 1e-7 near zero, which for a tiny argument is much
      of the result.

  - model: [aten._cdist_forward.1, aten._cdist_forward.2, aten._fft_c2r.1, aten._fft_c2r.2,
      aten._fft_r2c.1, aten._fft_r2c.2, aten._pdist_forward.1, aten._pdist_forward.2]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op.

  - model: [aten._embedding_bag.1, aten._embedding_bag.2, aten._embedding_bag.3, aten.acosh.1,
      aten.acosh.2, aten.asinh.1, aten.asinh.2, aten.atan2.1, aten.atan2.2, aten.avg_pool3d.1,
      aten.avg_pool3d.2, aten.avg_pool3d.3, aten.avg_pool3d.4, aten.cosh.1, aten.cosh.2,
      aten.index_put.1, aten.index_put.2, aten.max_pool2d_with_indices.1,
      aten.max_pool2d_with_indices.2, aten.max_pool3d_with_indices.1,
      aten.max_pool3d_with_indices.2, aten.nonzero.1, aten.nonzero.2, aten.scatter_add.1,
      aten.scatter_add.2, aten.scatter_reduce.1, aten.scatter_reduce.2, aten.scatter_reduce.3,
      aten.scatter_reduce.4, aten.scatter_reduce.5, aten.scatter_reduce.6, aten.sinh.1, aten.sinh.2,
      aten.upsample_nearest2d.1, aten.upsample_nearest2d.2]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering that takes this call.

  - model: [aten._native_batch_norm_legit.1, aten._native_batch_norm_legit.2, aten.eq.1, aten.ge.1,
      aten.gt.1, aten.le.1, aten.lt.1, aten.native_group_norm.1, aten.native_group_norm.2,
      aten.native_layer_norm.1, aten.native_layer_norm.2, aten.ne.1, aten.var.1, aten.var.2,
      aten.var.3, aten.var.4, aten.var.5, aten.var.6]
    status: fail
    stage: compile
    match: "element type 'f64' is not legal"
    reason: The lowered module has float64, which TOSA lacks.

  - model: aten._native_batch_norm_legit.3
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: A literal in its decomposition has no TOSA lowering.

  - model: aten._to_copy.4
    status: fail
    stage: compile
    match: "did not align with any profile"
    reason: >-
      The lowered module has int64, as indices, a constant or the result, and TOSA 1.0 has none.

  - model: [aten.adaptive_avg_pool1d.1, aten.arange.2, aten.argmax.1, aten.argmax.2, aten.argmin.1,
      aten.argmin.2, aten.as_strided.1, aten.as_strided.2, aten.eq.4, aten.gather.1, aten.ge.4,
      aten.grid_sampler_2d.1, aten.gt.4, aten.index.2, aten.index.3, aten.index_select.1,
      aten.index_select.2, aten.le.4, aten.lt.4, aten.masked_scatter.1, aten.masked_scatter.2,
      aten.max.1, aten.max.2, aten.min.1, aten.min.2, aten.ne.4, aten.prod.2,
      aten.reflection_pad1d.1, aten.reflection_pad1d.2, aten.reflection_pad2d.1,
      aten.reflection_pad2d.2, aten.reflection_pad3d.1, aten.reflection_pad3d.2,
      aten.replication_pad2d.1, aten.replication_pad2d.2, aten.replication_pad3d.1,
      aten.replication_pad3d.2, aten.scatter.1, aten.scatter.2, aten.select_scatter.1,
      aten.select_scatter.2, aten.sign.2, aten.sort.1, aten.sort.3, aten.sum.2, aten.topk.1,
      aten.topk.2, aten.upsample_bilinear2d.1, aten.upsample_bilinear2d.2]
    status: fail
    stage: compile
    match: "requires any of [int64]"
    reason: >-
      The lowered module has int64, as indices, a constant or the result, and TOSA 1.0 has none.

  - model: [aten.addmm.2, aten.bmm.2, aten.mm.2]
    status: fail
    stage: compile
    match: "'tosa.matmul' op illegal"
    reason: TOSA has no matmul of int32.

  - model: aten.any.4
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for the dims overload.

  - model: [aten.arange.1, aten.arange.3, aten.arange.4, aten.fill.1, aten.fill.2, aten.full.1,
      aten.full.2, aten.full_like.1, aten.full_like.2, aten.full_like.3, aten.scalar_tensor.1,
      aten.scalar_tensor.2]
    status: fail
    stage: compile
    match: "dialect 'arith' is unknown"
    reason: The constant result is left as an arith.constant, which is no TOSA op.

  - model: [aten.avg_pool2d.1, aten.avg_pool2d.3]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for divisor_override.

  - model: [aten.bitwise_or.1, aten.bitwise_xor.1, aten.bitwise_xor.2]
    status: fail
    stage: convert
    match: "'torch.operator'"
    reason: The torch dialect does not have this op's Scalar overload.

  - model: aten.constant_pad_nd.1
    status: fail
    stage: convert
    match: "invalid padding values"
    reason: Negative padding, which crops, is passed on to a pad op that does not take it.

  - model: aten.convolution.3
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for a transposed 1-d convolution.

  - model: [aten.fmod.1, aten.fmod.4]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for the Scalar overload.

  - model: [aten.gelu.1, aten.pow.1]
    status: fail
    stage: run
    match: "OpPow: x is less than 0"
    reason: >-
      torch-mlir lowers a whole power to tosa.pow, whose result for a negative base is
      unpredictable.

  - model: aten.grid_sampler_2d.2
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for bicubic sampling with reflection.

  - model: aten.index.1
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for a boolean mask.

  - model: [aten.pow.2, aten.pow.4, aten.relu.2, aten.sort.2]
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: torch-mlir has no TOSA lowering of this op for integers.

  - model: aten.prod.4
    status: fail
    stage: convert
    match: "'tosa.reduce_product' op inferred type"
    reason: The lowering does not widen an int32 product to its int64 result.
