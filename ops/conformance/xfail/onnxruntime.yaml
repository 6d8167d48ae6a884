version: 1
xfail:
  - model: _native_batch_norm_legit
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten._native_batch_norm_legit]
    right: 4
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: _upsample_bilinear2d_aa
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten._upsample_bilinear2d_aa]
    right: 4
    reason: The translation's Resize gives other values, as with align_corners and explicit scales.

  - model: atan2
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.atan2]
    right: 2
    reason: The translation gives -pi on the negative axis, where PyTorch gives pi.

  - model: expm1
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.expm1]
    reason: The translation goes through a value near 1, which cancels for a tiny argument.

  - model: fft.hfft2
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.fft_hfft2]
    right: 7
    reason: ONNX Runtime's DFT loses about a hundred rounding steps at a length of 67.

  - model: grid_sampler_2d
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.grid_sampler_2d]
    right: 9
    reason: With nearest and reflection, a place halfway between two pixels gets the other one.

  - model: isclose
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.isclose]
    right: 11
    reason: onnxscript's optimizer takes the atol of 1e-8 for zero, and drops it.

  - model: linalg.matrix_power
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.copy_]
    right: 4
    reason: The translation of copy does not broadcast its source.

  - model: linalg.norm
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.linalg_vector_norm]
    right: 10
    reason: The translation of linalg_vector_norm ignores keepdim where dim is None.

  - model: linalg.norm.subgradients_at_zero
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.linalg_vector_norm]
    right: 10
    reason: The translation of linalg_vector_norm ignores keepdim where dim is None.

  - model: linspace.tensor_overload
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.linspace]
    right: 9
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: log1p
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.log1p]
    reason: The translation goes through a value near 1, which cancels for a tiny argument.

  - model: logaddexp
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logaddexp]
    right: 1
    reason: The translation takes the powers of both operands, which overflow.

  - model: logaddexp2
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logaddexp2]
    reason: The translation takes the powers of both operands, which overflow.

  - model: logcumsumexp
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logcumsumexp]
    right: 1
    reason: The translation shifts by the whole row's maximum, so the early terms vanish.

  - model: logdet
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logdet]
    right: 5
    reason: The translation takes the logarithm of the determinant, which overflows.

  - model: logspace.tensor_overload
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logspace]
    right: 10
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: masked.argmax
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.argmax]
    right: 12
    reason: ONNX Runtime skips a NaN, whose index PyTorch returns.

  - model: masked.argmin
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.argmin]
    right: 12
    reason: ONNX Runtime skips a NaN, whose index PyTorch returns.

  - model: masked.logaddexp
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logaddexp]
    reason: The translation takes the powers of both operands, which overflow.

  - model: masked.logsumexp
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.logsumexp]
    right: 11
    reason: ONNX Runtime's ReduceLogSumExp gives -inf for -inf beside a very negative value.

  - model: native_batch_norm
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.native_batch_norm]
    right: 4
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: nn.AvgPool2d
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.avg_pool2d]
    right: 4
    reason: The translation ignores divisor_override.

  - model: nn.AvgPool3d
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.avg_pool3d]
    right: 6
    reason: The translation ignores divisor_override.

  - model: nn.BCEWithLogitsLoss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.binary_cross_entropy_with_logits]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.CrossEntropyLoss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.cross_entropy_loss]
    right: 4
    reason: The translation of cross_entropy_loss ignores label_smoothing.

  - model: nn.LinearCrossEntropyLoss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.cross_entropy_loss]
    right: 6
    reason: The translation of cross_entropy_loss ignores label_smoothing.

  - model: nn.LogSigmoid
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.MultiLabelMarginLoss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.multilabel_margin_loss_forward]
    right: 6
    reason: PyTorch's decomposition gives an unbatched, unreduced loss the shape [1], not [].

  - model: nn.MultiLabelSoftMarginLoss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.functional.avg_pool2d
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.avg_pool2d]
    right: 2
    reason: The translation ignores divisor_override.

  - model: nn.functional.avg_pool3d
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.avg_pool3d]
    right: 5
    reason: The translation ignores divisor_override.

  - model: nn.functional.batch_norm
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.native_batch_norm]
    right: 6
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: nn.functional.binary_cross_entropy_with_logits
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.binary_cross_entropy_with_logits]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.functional.logsigmoid
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    right: 1
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.functional.multilabel_soft_margin_loss
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nonzero
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.nonzero]
    right: 9
    reason: A scalar's indices come back with one column, where PyTorch gives none.

  - model: pattern.add-nearly-zero
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.add, aten.mul]
    reason: onnxscript's optimizer takes 1e-9 for zero.

  - model: pattern.clip-clip
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.clamp]
    right: 11
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.clip-relu
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.clamp, aten.relu]
    right: 2
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.layer-norm-of-other-power
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.add, aten.div, aten.mean, aten.mul, aten.pow, aten.sqrt, aten.sub]
    reason: ONNX Runtime's optimizer fuses it into a layer norm, though the power is 4.

  - model: pattern.max-min
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 2
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.min-max
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 3
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.over-nearly-one
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.div, aten.lt, aten.sign]
    reason: onnxscript's optimizer takes 1.000004 for one.

  - model: pattern.reciprocal-times
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.div, aten.mul]
    right: 4
    reason: ONNX Runtime's optimizer turns 1 / x * y into y / x, and loses the axes of the 1.

  - model: pattern.reshape-both-matmul
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.matmul, aten.reshape]
    right: 1
    reason: onnxscript's optimizer drops reshapes around a product that change which elements meet.

  - model: pattern.reshape-matmul
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.matmul, aten.reshape]
    right: 4
    reason: onnxscript's optimizer drops reshapes around a product that change which elements meet.

  - model: pattern.scatter-all
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.index_put]
    right: 3
    reason: onnxscript's optimizer takes a scatter to every row for an overwrite, though it accumulates.

  - model: pattern.sub-nearly-zero
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.mul, aten.sub]
    reason: onnxscript's optimizer takes 1e-9 for zero.

  - model: pattern.times-nearly-one
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.mul, aten.sign, aten.sub]
    reason: onnxscript's optimizer takes 1.000004 for one.

  - model: pattern.transpose-vector
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.mT, aten.matmul]
    reason: ONNX Runtime's optimizer fuses a transpose into a product with a vector, which is then wrong.

  - model: scatter_reduce.mean
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.scatter_reduce]
    right: 5
    reason: The translation turns the reduction mean into a plain overwrite.

  - model: special.erfcx
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.special_erfcx]
    right: 1
    reason: The file computes the tail as 1 - erf, which cancels.

  - model: special.log_ndtr
    exporter: onnx
    status: fail
    stage: compare
    ops: [aten.special_log_ndtr]
    right: 1
    reason: The file computes the tail as 1 - erf, which cancels.
  - {model: _segment_reduce.lengths, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.segment_reduce', ..."}
  - {model: _segment_reduce.offsets, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.segment_reduce', ..."}
  - {model: all, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMin_5) Op ...'}
  - {model: allclose, exporter: onnx, status: fail, stage: export, reason: 'DataDependentOutputException: aten.allclose.default'}
  - {model: amax, exporter: onnx, status: fail, stage: export, right: 9, reason: "ValueError: Required parameter 'dim' is not provided. Signature: ..."}
  - {model: amin, exporter: onnx, status: fail, stage: export, right: 9, reason: "ValueError: Required parameter 'dim' is not provided. Signature: ..."}
  - {model: aminmax, exporter: onnx, status: fail, stage: export, right: 3, reason: "ValueError: Required parameter 'dim' is not provided. Signature: ..."}
  - {model: any, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMax_5) Op ...'}
  - {model: argsort, exporter: onnx, status: fail, stage: export, right: 7, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. ..."}
  - {model: as_strided_scatter, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.as_strided_scatter', ..."}
  - {model: cdist, exporter: onnx, status: fail, stage: export, right: 1, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._cdist_forward', ..."}
  - {model: cholesky_inverse, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cholesky_inverse', ..."}
  - {model: cholesky_solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cholesky_solve', ..."}
  - {model: combinations, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', ..."}
  - {model: copysign, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.signbit', overload='default')>. ..."}
  - {model: corrcoef, exporter: onnx, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cov, exporter: onnx, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cummax, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummax', overload='default')>. ..."}
  - {model: cummin, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummin', overload='default')>. ..."}
  - {model: cumprod, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. ..."}
  - {model: diagonal_scatter, exporter: onnx, status: fail, stage: export, reason: 'AssertionError: aot_autograd expected to have an entirely functional graph, but found %copy_to : ...'}
  - {model: digamma, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.digamma', overload='default')>. ..."}
  - {model: einsum, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_einsum) Op (Einsum) ...'}
  - {model: equal, exporter: onnx, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: erfinv, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.erf_inv', overload='default')>. ..."}
  - {model: fft.fft2, exporter: onnx, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', ..."}
  - {model: fft.fftn, exporter: onnx, status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', ..."}
  - {model: fft.ifft2, exporter: onnx, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', ..."}
  - {model: fft.ifftn, exporter: onnx, status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', ..."}
  - {model: fft.ihfft2, exporter: onnx, status: fail, stage: export, right: 1, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._conj_physical', ..."}
  - {model: fft.ihfftn, exporter: onnx, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._conj_physical', ..."}
  - {model: fmax, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmax', overload='default')>. ..."}
  - {model: fmin, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmin', overload='default')>. ..."}
  - {model: frexp, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.frexp', overload='default')>. ..."}
  - {model: grid_sampler_3d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.grid_sampler_3d', ..."}
  - {model: histc, exporter: onnx, status: fail, stage: export, right: 11, reason: 'NotImplementedError: aten_histc with min == max (0.0) is not supported in this export path.'}
  - {model: histogram, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.histogram', overload='bin_ct')>. ..."}
  - {model: histogramdd, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._histogramdd_bin_edges', ..."}
  - {model: hypot, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.hypot', overload='default')>. ..."}
  - {model: i0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0', ..."}
  - {model: igamma, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.igamma', overload='default')>. ..."}
  - {model: igammac, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.igammac', overload='default')>. ..."}
  - {model: index_reduce.amax, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', ..."}
  - {model: index_reduce.amin, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', ..."}
  - {model: index_reduce.mean, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', ..."}
  - {model: index_reduce.prod, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', ..."}
  - {model: kthvalue, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.kthvalue', overload='default')>. ..."}
  - {model: lgamma, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. ..."}
  - {model: linalg.cholesky, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_cholesky_ex', ..."}
  - {model: linalg.cholesky_ex, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_cholesky_ex', ..."}
  - {model: linalg.cond, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_svd', ..."}
  - {model: linalg.eigvalsh, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_eigh', ..."}
  - {model: linalg.householder_product, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_householder_product', ..."}
  - {model: linalg.inv, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_inv_ex', ..."}
  - {model: linalg.inv_ex, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_inv_ex', ..."}
  - {model: linalg.ldl_solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_ldl_solve', ..."}
  - {model: linalg.lu_solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_lu_solve', ..."}
  - {model: linalg.matrix_norm, exporter: onnx, status: fail, stage: export, right: 9, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_svd', ..."}
  - {model: linalg.matrix_rank, exporter: onnx, status: fail, stage: export, right: 1, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_svd', ..."}
  - {model: linalg.matrix_rank.hermitian, exporter: onnx, status: fail, stage: export, right: 1, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_eigh', ..."}
  - {model: linalg.matrix_sqrth, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_matrix_sqrth', ..."}
  - {model: linalg.pinv, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_pinv', ..."}
  - {model: linalg.pinv.hermitian, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_pinv', ..."}
  - {model: linalg.pinv.singular, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_pinv', ..."}
  - {model: linalg.slogdet, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_slogdet', ..."}
  - {model: linalg.solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_solve_ex', ..."}
  - {model: linalg.solve_ex, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_solve_ex', ..."}
  - {model: linalg.solve_triangular, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_solve_triangular', ..."}
  - {model: linalg.svdvals, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_svd', ..."}
  - {model: linalg.tensorinv, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_inv_ex', ..."}
  - {model: linalg.tensorsolve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_solve_ex', ..."}
  - {model: linalg.vander, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. ..."}
  - {model: linalg.vector_norm, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_7) Op ...'}
  - {model: lu_solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_lu_solve', ..."}
  - {model: lu_unpack, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.lu_unpack', overload='default')>. ..."}
  - {model: masked.amax, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (n0) Op (ReduceMax) ...'}
  - {model: masked.amin, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (n0) Op (ReduceMin) ...'}
  - {model: masked.cumprod, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. ..."}
  - {model: masked.median, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nanmedian', overload='dim')>. ..."}
  - {model: masked.norm, exporter: onnx, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_linalg_vector_norm) Op ...'}
  - {model: masked.normalize, exporter: onnx, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_linalg_vector_norm) Op ...'}
  - {model: masked.prod, exporter: onnx, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_prod) Op (ReduceProd) ...'}
  - {model: masked.std, exporter: onnx, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of ...'}
  - {model: masked.var, exporter: onnx, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of ...'}
  - {model: masked_select, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.masked_select', ..."}
  - {model: matrix_exp, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_matrix_exp', ..."}
  - {model: median, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.median', overload='default')>. ..."}
  - {model: mode, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.mode', overload='default')>. ..."}
  - {model: mvlgamma.mvlgamma_p_1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. ..."}
  - {model: mvlgamma.mvlgamma_p_3, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. ..."}
  - {model: mvlgamma.mvlgamma_p_5, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. ..."}
  - {model: nanmedian, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nanmedian', overload='default')>. ..."}
  - {model: narrow, exporter: onnx, status: fail, stage: export, right: 3, reason: 'PendingUnbackedSymbolNotFound: Pending unbacked symbols {u0} not in returned outputs ...'}
  - {model: nextafter, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.nextafter', ..."}
  - {model: nn.AdaptiveAvgPool3d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', ..."}
  - {model: nn.AdaptiveMaxPool1d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', ..."}
  - {model: nn.AdaptiveMaxPool2d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', ..."}
  - {model: nn.AdaptiveMaxPool3d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool3d', ..."}
  - {model: nn.CTCLoss, exporter: onnx, status: fail, stage: export, reason: 'DynamicOutputShapeException: aten._ctc_loss.default'}
  - {model: nn.FractionalMaxPool2d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.fractional_max_pool2d', ..."}
  - {model: nn.FractionalMaxPool3d, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.fractional_max_pool3d', ..."}
  - {model: nn.GaussianNLLLoss, exporter: onnx, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: ...'}
  - {model: nn.LSTM, exporter: onnx, status: fail, stage: load, right: 1, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_Concat_95) Op (Concat) ...'}
  - {model: nn.Transformer, exporter: onnx, status: fail, stage: export, right: 1, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: ...'}
  - {model: nn.TransformerEncoder, exporter: onnx, status: fail, stage: export, right: 1, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: ...'}
  - {model: nn.functional.adaptive_avg_pool3d, exporter: onnx, status: fail, stage: export, right: 2, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', ..."}
  - {model: nn.functional.adaptive_max_pool1d, exporter: onnx, status: fail, stage: export, right: 2, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', ..."}
  - {model: nn.functional.adaptive_max_pool2d, exporter: onnx, status: fail, stage: export, right: 4, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', ..."}
  - {model: nn.functional.adaptive_max_pool3d, exporter: onnx, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool3d', ..."}
  - {model: nn.functional.conv_transpose2d, exporter: onnx, status: fail, stage: run, right: 10, reason: 'InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while ...'}
  - {model: nn.functional.conv_transpose3d, exporter: onnx, status: fail, stage: run, right: 7, reason: 'InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while ...'}
  - {model: nn.functional.cosine_similarity, exporter: onnx, status: fail, stage: load, right: 9, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_linalg_vector_norm) Op ...'}
  - {model: nn.functional.cross_entropy, exporter: onnx, status: fail, stage: load, right: 6, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an ...'}
  - {model: nn.functional.ctc_loss, exporter: onnx, status: fail, stage: export, reason: 'DynamicOutputShapeException: aten._ctc_loss.default'}
  - {model: nn.functional.dropout, exporter: onnx, status: fail, stage: run, right: 8, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Dropout node. ...'}
  - {model: nn.functional.gaussian_nll_loss, exporter: onnx, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: ...'}
  - {model: nn.functional.interpolate.area, exporter: onnx, status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', ..."}
  - {model: nn.functional.linear_cross_entropy, exporter: onnx, status: fail, stage: load, right: 6, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an ...'}
  - {model: nn.functional.linear_cross_entropy.chunked, exporter: onnx, status: fail, stage: export, right: 5, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: nn.functional.linear_cross_entropy.chunked_none, exporter: onnx, status: fail, stage: load, right: 4, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an ...'}
  - {model: nn.functional.normalize, exporter: onnx, status: fail, stage: load, right: 8, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_8) Op ...'}
  - {model: nn.functional.pad.replicate_negative, exporter: onnx, status: fail, stage: run, right: 3, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Pad node. ...'}
  - {model: nn.functional.pdist, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._pdist_forward', ..."}
  - {model: nn.functional.rrelu, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.rrelu_with_noise_functional', ..."}
  - {model: nn.functional.scaled_dot_product_attention, exporter: onnx, status: fail, stage: export, right: 3, reason: 'AssertionError: only 4D query, key, and value are supported'}
  - {model: nonzero_static, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', ..."}
  - {model: norm, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_8) Op ...'}
  - {model: norm.nuc, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._linalg_svd', ..."}
  - {model: ormqr, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.ormqr', overload='default')>. ..."}
  - {model: pattern.alike-but-for-sign, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.signbit', overload='default')>. ..."}
  - {model: pattern.squeeze-unsqueeze, exporter: onnx, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) ...'}
  - {model: pinverse, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.linalg_pinv', ..."}
  - {model: polygamma.polygamma_n_0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: polygamma.polygamma_n_1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: polygamma.polygamma_n_2, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: polygamma.polygamma_n_3, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: polygamma.polygamma_n_4, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: prod, exporter: onnx, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_prod) Op (ReduceProd) ...'}
  - {model: put, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.put', overload='default')>. ..."}
  - {model: repeat_interleave, exporter: onnx, status: fail, stage: export, right: 5, reason: "TypeError: aten_repeat_interleave_Tensor() got an unexpected keyword argument 'output_size'"}
  - {model: scatter, exporter: onnx, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.scatter', overload='reduce')>. ..."}
  - {model: scatter_add, exporter: onnx, status: fail, stage: run, right: 4, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running ...'}
  - {model: searchsorted, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.searchsorted', ..."}
  - {model: signal.windows.kaiser, exporter: onnx, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0', ..."}
  - {model: sort, exporter: onnx, status: fail, stage: export, right: 7, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. ..."}
  - {model: special.airy_ai, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_airy_ai', ..."}
  - {model: special.bessel_j0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_j0', ..."}
  - {model: special.bessel_j1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_j1', ..."}
  - {model: special.bessel_y0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_bessel_y0', ..."}
  - {model: special.bessel_y1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_bessel_y1', ..."}
  - {model: special.chebyshev_polynomial_t, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_t', ..."}
  - {model: special.chebyshev_polynomial_u, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_u', ..."}
  - {model: special.chebyshev_polynomial_v, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_v', ..."}
  - {model: special.chebyshev_polynomial_w, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_w', ..."}
  - {model: special.hermite_polynomial_h, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_hermite_polynomial_h', ..."}
  - {model: special.hermite_polynomial_he, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_hermite_polynomial_he', ..."}
  - {model: special.i0e, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0e', ..."}
  - {model: special.i1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1', ..."}
  - {model: special.i1e, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1e', ..."}
  - {model: special.laguerre_polynomial_l, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_laguerre_polynomial_l', ..."}
  - {model: special.legendre_polynomial_p, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_legendre_polynomial_p', ..."}
  - {model: special.modified_bessel_i0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_i0', ..."}
  - {model: special.modified_bessel_i1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_i1', ..."}
  - {model: special.modified_bessel_k0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_k0', ..."}
  - {model: special.modified_bessel_k1, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_k1', ..."}
  - {model: special.ndtri, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.ndtri', overload='default')>. ..."}
  - {model: special.polygamma.special_polygamma_n_0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. ..."}
  - {model: special.scaled_modified_bessel_k0, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.scaled_modified_bessel_k1, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.shifted_chebyshev_polynomial_t, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.shifted_chebyshev_polynomial_u, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.shifted_chebyshev_polynomial_v, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.shifted_chebyshev_polynomial_w, exporter: onnx, status: fail, stage: export, reason: 'DispatchError: No ONNX function found for ...'}
  - {model: special.spherical_bessel_j0, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.spherical_bessel_j0', ..."}
  - {model: special.xlog1py, exporter: onnx, status: fail, stage: export, right: 10, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.scalar_tensor', ..."}
  - {model: special.zeta, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.zeta', overload='default')>. ..."}
  - {model: squeeze, exporter: onnx, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) ...'}
  - {model: squeeze.multiple, exporter: onnx, status: fail, stage: export, right: 5, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.view_of', overload='default')>. ..."}
  - {model: squeeze_copy, exporter: onnx, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) ...'}
  - {model: tensor_split, exporter: onnx, status: fail, stage: export, right: 9, reason: 'GuardOnDataDependentSymNode: Could not extract specialized integer from data-dependent ...'}
  - {model: topk, exporter: onnx, status: fail, stage: load, right: 8, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_topk__1) Op (TopK) ...'}
  - {model: triangular_solve, exporter: onnx, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.triangular_solve', ..."}
  - {model: unique_consecutive, exporter: onnx, status: fail, stage: export, reason: 'AssertionError: unique_consecutive not implemented for other type than int32, int64'}

  - model: _native_batch_norm_legit
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten._native_batch_norm_legit]
    right: 4
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: abs
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.abs]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: amax
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amax]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: amin
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amin]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: aminmax
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.aminmax]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: angle
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.angle]
    reason: The translation returns int64, where PyTorch returns float32.

  - model: atan2
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.atan2]
    right: 2
    reason: The translation gives -pi on the negative axis, where PyTorch gives pi.

  - model: atan2
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.atan2]
    right: 3
    reason: The translation gives -pi on the negative axis, where PyTorch gives pi.

  - model: cumsum
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.cumsum]
    right: 1
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: cumulative_trapezoid
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.cumsum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: diag
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.diagonal_copy]
    right: 2
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: diagonal
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.diagonal]
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: diagonal_copy
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.diagonal_copy]
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: einsum
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 7
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: fft.fft
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten._fft_r2c]
    right: 8
    reason: ONNX Runtime's DFT is off by 1e-4 or more where the terms cancel to 0.

  - model: fft.fftn
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten._fft_c2c]
    right: 7
    reason: ONNX Runtime's DFT is off by 1e-4 or more where the terms cancel to 0.

  - model: fft.hfft
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten._fft_c2r]
    right: 7
    reason: ONNX Runtime's DFT is off by 1e-4 or more where the terms cancel to 0.

  - model: fft.hfft2
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten._fft_c2r]
    right: 6
    reason: ONNX Runtime's DFT is off by 1e-4 or more where the terms cancel to 0.

  - model: fft.hfftn
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten._fft_c2r]
    right: 9
    reason: ONNX Runtime's DFT is off by 1e-4 or more where the terms cancel to 0.

  - model: grid_sampler_2d
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.grid_sampler_2d]
    right: 9
    reason: With nearest and reflection, a place halfway between two pixels gets the other one.

  - model: linalg.diagonal
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.linalg_diagonal]
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: linalg.matrix_norm
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amin]
    right: 3
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: linalg.norm
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.linalg_vector_norm]
    right: 12
    reason: The translation of linalg_vector_norm ignores keepdim where dim is None.

  - model: linalg.norm.subgradients_at_zero
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amax, aten.linalg_vector_norm]
    right: 10
    reason: The translation of linalg_vector_norm ignores keepdim where dim is None. The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: linalg.vecdot
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: linspace.tensor_overload
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.linspace]
    right: 9
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: linspace.tensor_overload
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.linspace]
    right: 9
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: logaddexp
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logaddexp]
    right: 1
    reason: The translation takes the powers of both operands, which overflow.

  - model: logaddexp2
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logaddexp2]
    reason: The translation takes the powers of both operands, which overflow.

  - model: logcumsumexp
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logcumsumexp]
    right: 1
    reason: The translation shifts by the whole row's maximum, so the early terms vanish.

  - model: logspace.tensor_overload
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logspace]
    right: 10
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: logspace.tensor_overload
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.logspace]
    right: 10
    reason: One step from a tensor comes back as a scalar, not as a vector.

  - model: masked.amax
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amax]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: masked.amin
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.amin]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: masked.argmax
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.argmax]
    right: 12
    reason: ONNX Runtime skips a NaN, whose index PyTorch returns.

  - model: masked.argmin
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.argmin]
    right: 12
    reason: ONNX Runtime skips a NaN, whose index PyTorch returns.

  - model: masked.logaddexp
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logaddexp]
    reason: The translation takes the powers of both operands, which overflow.

  - model: masked.logsumexp
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.logsumexp]
    right: 11
    reason: ONNX Runtime's ReduceLogSumExp gives -inf for -inf beside a very negative value.

  - model: masked.prod
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.prod]
    right: 1
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: masked.sum
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 5
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: nansum
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.nansum]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: native_batch_norm
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.native_batch_norm]
    right: 4
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: nn.AvgPool2d
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.avg_pool2d]
    right: 4
    reason: The translation ignores divisor_override.

  - model: nn.BCEWithLogitsLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.binary_cross_entropy_with_logits]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16. The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.CosineEmbeddingLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 4
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.CrossEntropyLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 4
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.HingeEmbeddingLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.KLDivLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.L1Loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.abs]
    right: 3
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.LinearCrossEntropyLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.LogSigmoid
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.MSELoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.mse_loss]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.MarginRankingLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 4
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.MultiLabelSoftMarginLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.NLLLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.nll_loss2d_forward]
    right: 10
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.PoissonNLLLoss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 6
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.adaptive_max_pool2d
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.adaptive_max_pool2d]
    right: 2
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.adaptive_max_pool3d
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.adaptive_max_pool3d]
    right: 4
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.avg_pool2d
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.avg_pool2d]
    right: 2
    reason: The translation ignores divisor_override.

  - model: nn.functional.batch_norm
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.native_batch_norm]
    right: 6
    reason: The translation ignores training=True, and normalizes by the running statistics.

  - model: nn.functional.binary_cross_entropy_with_logits
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.binary_cross_entropy_with_logits]
    right: 4
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument. The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.cosine_embedding_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 4
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.cosine_embedding_loss
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten.cosine_embedding_loss]
    reason: onnxscript's optimizer takes the small number that guards against 0 for zero.

  - model: nn.functional.cosine_similarity
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.hinge_embedding_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 8
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.kl_div
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 7
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.l1_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.abs]
    right: 5
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.logsigmoid
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.log_sigmoid]
    right: 1
    reason: The translation takes the logarithm of a sigmoid, which is 0 for a very negative argument.

  - model: nn.functional.margin_ranking_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 8
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.mse_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.mse_loss]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.multilabel_soft_margin_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 2
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.nll_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.nll_loss2d_forward]
    right: 12
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.poisson_nll_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 8
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.poisson_nll_loss
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.poisson_nll_loss]
    right: 9
    reason: onnxscript's optimizer takes the small number that guards against 0 for zero.

  - model: nn.functional.scaled_dot_product_attention
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten._scaled_dot_product_flash_attention_for_cpu]
    right: 1
    reason: The file computes the scores in float16, which loses large ones. PyTorch uses float32.

  - model: nn.functional.triplet_margin_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 7
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nn.functional.triplet_margin_with_distance_loss
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 7
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: nonzero
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.nonzero]
    right: 9
    reason: A scalar's indices come back with one column, where PyTorch gives none.

  - model: nonzero
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.nonzero]
    right: 9
    reason: A scalar's indices come back with one column, where PyTorch gives none.

  - model: nonzero
    exporter: onnx
    dtype: bool
    status: fail
    stage: compare
    ops: [aten.nonzero]
    right: 9
    reason: A scalar's indices come back with one column, where PyTorch gives none.

  - model: pattern.clip-clip
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.clamp]
    right: 11
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.clip-clip
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.clamp]
    right: 11
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.clip-relu
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.clamp, aten.relu]
    right: 2
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.clip-relu
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.clamp, aten.relu]
    right: 2
    reason: onnxscript's optimizer fuses two clips as if their ranges overlapped.

  - model: pattern.inverses
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.abs]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: pattern.layer-norm-of-other-power
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.add, aten.div, aten.mean, aten.mul, aten.pow, aten.sqrt, aten.sub]
    reason: ONNX Runtime's optimizer fuses it into a layer norm, though the power is 4.

  - model: pattern.max-min
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 2
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.max-min
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 2
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.min-max
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 3
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.min-max
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.maximum, aten.minimum]
    right: 3
    reason: onnxscript's optimizer fuses both into a clip, and loses the axes that a bound adds.

  - model: pattern.permute-reduce
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: pattern.reciprocal-times
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.div, aten.mul]
    right: 4
    reason: ONNX Runtime's optimizer turns 1 / x * y into y / x, and loses the axes of the 1.

  - model: pattern.reshape-both-matmul
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.matmul, aten.reshape]
    right: 1
    reason: onnxscript's optimizer drops reshapes around a product that change which elements meet.

  - model: pattern.reshape-matmul
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.matmul, aten.reshape]
    right: 4
    reason: onnxscript's optimizer drops reshapes around a product that change which elements meet.

  - model: pattern.scatter-all
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.index_put]
    right: 2
    reason: onnxscript's optimizer takes a scatter to every row for an overwrite, though it accumulates.

  - model: pattern.times-one
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.pow]
    reason: ONNX Runtime's Pow rounds int64 to float64.

  - model: prod
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.prod]
    right: 2
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: prod
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.prod]
    right: 8
    reason: ONNX Runtime's ReduceProd rounds int64 to float64.

  - model: scatter_reduce.mean
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.scatter_reduce]
    right: 5
    reason: The translation turns the reduction mean into a plain overwrite.

  - model: scatter_reduce.mean
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.scatter_reduce]
    right: 5
    reason: The translation turns the reduction mean into a plain overwrite.

  - model: special.log_ndtr
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.special_log_ndtr]
    right: 1
    reason: The file computes the tail as 1 - erf, which cancels.

  - model: sum
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: sum
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 7
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: sum_to_size
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 2
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: sum_to_size
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 3
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: tensordot
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.sum]
    right: 1
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.

  - model: torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten._scaled_dot_product_flash_attention_for_cpu]
    right: 2
    reason: The file computes the scores in float16, which loses large ones. PyTorch uses float32.

  - model: trace
    exporter: onnx
    precision: float16
    status: fail
    stage: compare
    ops: [aten.trace]
    reason: The exporter computes it in float32, and the translation drops the cast back to float16.

  - model: trace
    exporter: onnx
    dtype: int64
    status: fail
    stage: compare
    ops: [aten.trace]
    right: 2
    reason: ONNX Runtime's ReduceSum, which the file uses for it, rounds int64 to float64.
  - {model: __radd__, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: _segment_reduce.lengths, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.segment_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: _segment_reduce.offsets, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.segment_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: _unsafe_masked_index, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Where(16) node with name 'node_masked_fill'"}
  - {model: _unsafe_masked_index_put_accumulate, exporter: onnx, precision: float16, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterND node. ...'}
  - {model: _unsafe_masked_index_put_accumulate, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Where(16) node with name 'node_masked_fill'"}
  - {model: add, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: addmm, exporter: onnx, dtype: int64, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Gemm(13) node with name 'node_addmm'"}
  - {model: addmm.decomposed, exporter: onnx, dtype: int64, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Gemm(13) node with name 'node_addmm'"}
  - {model: addr, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: all, exporter: onnx, precision: float16, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMin_5) Op (ReduceMin) [ShapeInferenceError] axis must be ...'}
  - {model: all, exporter: onnx, dtype: [int64, bool], status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMin_5) Op (ReduceMin) [ShapeInferenceError] axis must be ...'}
  - {model: allclose, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'DataDependentOutputException: aten.allclose.default'}
  - {model: amax, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 9, reason: "ValueError: Required parameter 'dim' is not provided. Signature: pkg.onnxscript.torch_lib::aten_amax(self: TRealOrUInt8, dim: T_dim, ..."}
  - {model: amin, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 9, reason: "ValueError: Required parameter 'dim' is not provided. Signature: pkg.onnxscript.torch_lib::aten_amin(self: TRealOrUInt8, dim: T_dim, ..."}
  - {model: aminmax, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 3, reason: "ValueError: Required parameter 'dim' is not provided. Signature: pkg.onnxscript.torch_lib::aten_amin(self: TRealOrUInt8, dim: T_dim, ..."}
  - {model: angle, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: any, exporter: onnx, precision: float16, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMax_5) Op (ReduceMax) [ShapeInferenceError] axis must be ...'}
  - {model: any, exporter: onnx, dtype: [int64, bool], status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceMax_5) Op (ReduceMax) [ShapeInferenceError] axis must be ...'}
  - {model: argsort, exporter: onnx, precision: float16, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: argsort, exporter: onnx, dtype: int64, status: fail, stage: export, right: 7, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: argsort, exporter: onnx, dtype: bool, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: as_strided_scatter, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.as_strided_scatter', overload='default')>. Failure message: No ..."}
  - {model: as_strided_scatter, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.as_strided_scatter', overload='default')>. Failure message: No ..."}
  - {model: bincount, exporter: onnx, dtype: int64, status: fail, stage: export, right: 3, reason: 'NotImplementedError: aten::bincount with weights is not supported.'}
  - {model: ceil, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: clamp_max, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: clamp_min, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: combinations, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', overload='default')>. Failure message: No decompositions ..."}
  - {model: combinations, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', overload='default')>. Failure message: No decompositions ..."}
  - {model: complex, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'KeyError: torch.complex32'}
  - {model: copysign, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.signbit', overload='default')>. Failure message: No decompositions ..."}
  - {model: copysign, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.signbit', overload='default')>. Failure message: No decompositions ..."}
  - {model: corrcoef, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: corrcoef, exporter: onnx, dtype: int64, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cov, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cov, exporter: onnx, dtype: int64, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cummax, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummax', overload='default')>. Failure message: No decompositions ..."}
  - {model: cummax, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummax', overload='default')>. Failure message: No decompositions ..."}
  - {model: cummin, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummin', overload='default')>. Failure message: No decompositions ..."}
  - {model: cummin, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.cummin', overload='default')>. Failure message: No decompositions ..."}
  - {model: cumprod, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. Failure message: No decompositions ..."}
  - {model: cumprod, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. Failure message: No decompositions ..."}
  - {model: diagonal_scatter, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'AssertionError: aot_autograd expected to have an entirely functional graph, but found %copy_to : [num_users=0] = ...'}
  - {model: diagonal_scatter, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: 'AssertionError: aot_autograd expected to have an entirely functional graph, but found %copy_to : [num_users=0] = ...'}
  - {model: digamma, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.digamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: digamma, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.digamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: einsum, exporter: onnx, precision: float16, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_einsum) Op (Einsum) [ShapeInferenceError] Ellipsis for input 1 ...'}
  - {model: equal, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: equal, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: erfinv, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.erf_inv', overload='default')>. Failure message: No decompositions ..."}
  - {model: erfinv, exporter: onnx, dtype: bool, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.erf_inv', overload='default')>. Failure message: No decompositions ..."}
  - {model: fft.fft2, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', overload='default')>. Failure message: No ..."}
  - {model: fft.fftn, exporter: onnx, dtype: int64, status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', overload='default')>. Failure message: No ..."}
  - {model: fft.ifft2, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', overload='default')>. Failure message: No ..."}
  - {model: fft.ifftn, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.constant_pad_nd', overload='default')>. Failure message: No ..."}
  - {model: fft.ihfft2, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 1, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._conj_physical', overload='default')>. Failure message: No decompositions ..."}
  - {model: fft.ihfftn, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._conj_physical', overload='default')>. Failure message: No decompositions ..."}
  - {model: floor, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: fmax, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmax', overload='default')>. Failure message: No decompositions ..."}
  - {model: fmax, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmax', overload='default')>. Failure message: No decompositions ..."}
  - {model: fmin, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmin', overload='default')>. Failure message: No decompositions ..."}
  - {model: fmin, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.fmin', overload='default')>. Failure message: No decompositions ..."}
  - {model: frexp, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.frexp', overload='default')>. Failure message: No decompositions ..."}
  - {model: gcd, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.gcd', overload='default')>. Failure message: No decompositions ..."}
  - {model: grid_sampler_3d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.grid_sampler_3d', overload='default')>. Failure message: No ..."}
  - {model: heaviside, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: histc, exporter: onnx, precision: float16, status: fail, stage: export, right: 11, reason: 'NotImplementedError: aten_histc with min == max (0.0) is not supported in this export path.'}
  - {model: hypot, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.hypot', overload='default')>. Failure message: No decompositions ..."}
  - {model: i0, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0', overload='default')>. Failure message: No decompositions ..."}
  - {model: i0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0', overload='default')>. Failure message: No decompositions ..."}
  - {model: igamma, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.igamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: igammac, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.igammac', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_add, exporter: onnx, precision: float16, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterND node. ...'}
  - {model: index_put, exporter: onnx, precision: float16, status: fail, stage: run, right: 4, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterND node. ...'}
  - {model: index_reduce.amax, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.amax, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.amin, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.amin, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.mean, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.mean, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.prod, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: index_reduce.prod, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.index_reduce', overload='default')>. Failure message: No decompositions ..."}
  - {model: isclose, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: isfinite, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: isfinite, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: isnan, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: isnan, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: kthvalue, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.kthvalue', overload='default')>. Failure message: No decompositions ..."}
  - {model: kthvalue, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.kthvalue', overload='default')>. Failure message: No decompositions ..."}
  - {model: lcm, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.gcd', overload='default')>. Failure message: No decompositions ..."}
  - {model: ldexp, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: lgamma, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: lgamma, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: linalg.vander, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. Failure message: No decompositions ..."}
  - {model: linalg.vector_norm, exporter: onnx, precision: float16, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_7) Op (ReduceSum) [ShapeInferenceError] axis must be ...'}
  - {model: log_softmax.with_dtype, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: log_softmax.with_dtype, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: masked.amax, exporter: onnx, dtype: int64, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (n0) Op (ReduceMax) [ShapeInferenceError] axis must be in [-rank, ...'}
  - {model: masked.amin, exporter: onnx, dtype: int64, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (n0) Op (ReduceMin) [ShapeInferenceError] axis must be in [-rank, ...'}
  - {model: masked.cumprod, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. Failure message: No decompositions ..."}
  - {model: masked.cumprod, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.prod', overload='default')>. Failure message: No decompositions ..."}
  - {model: masked.median, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nanmedian', overload='dim')>. Failure message: No decompositions ..."}
  - {model: masked.norm, exporter: onnx, precision: float16, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_linalg_vector_norm) Op (ReduceL2) [ShapeInferenceError] axis ...'}
  - {model: masked.normalize, exporter: onnx, precision: float16, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_linalg_vector_norm) Op (ReduceSum) [ShapeInferenceError] axis ...'}
  - {model: masked.prod, exporter: onnx, dtype: int64, status: fail, stage: load, right: 12, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_prod) Op (ReduceProd) [ShapeInferenceError] axis must be in ...'}
  - {model: masked.prod, exporter: onnx, dtype: bool, status: fail, stage: load, right: 4, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_prod) Op (ReduceProd) [ShapeInferenceError] axis must be in ...'}
  - {model: masked.std, exporter: onnx, precision: float16, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of Optype (Div) bound to different types ...'}
  - {model: masked.std, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of Optype (Div) bound to different types ...'}
  - {model: masked.sum, exporter: onnx, dtype: bool, status: fail, stage: load, right: 5, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Where(16) node with name 'node_where'"}
  - {model: masked.var, exporter: onnx, precision: float16, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of Optype (Div) bound to different types ...'}
  - {model: masked.var, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Type Error: Type parameter (T) of Optype (Div) bound to different types ...'}
  - {model: masked_fill, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Where(16) node with name 'node_masked_fill'"}
  - {model: masked_select, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.masked_select', overload='default')>. Failure message: No decompositions ..."}
  - {model: masked_select, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.masked_select', overload='default')>. Failure message: No decompositions ..."}
  - {model: max.reduction_with_dim, exporter: onnx, dtype: bool, status: fail, stage: load, right: 2, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: median, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.median', overload='default')>. Failure message: No decompositions ..."}
  - {model: median, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.median', overload='default')>. Failure message: No decompositions ..."}
  - {model: min.reduction_with_dim, exporter: onnx, dtype: bool, status: fail, stage: load, right: 2, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: mode, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.mode', overload='default')>. Failure message: No decompositions ..."}
  - {model: mode, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.mode', overload='default')>. Failure message: No decompositions ..."}
  - {model: msort, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: mvlgamma.mvlgamma_p_1, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: mvlgamma.mvlgamma_p_1, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: mvlgamma.mvlgamma_p_3, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: mvlgamma.mvlgamma_p_3, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: mvlgamma.mvlgamma_p_5, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: mvlgamma.mvlgamma_p_5, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.lgamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: nanmedian, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nanmedian', overload='default')>. Failure message: No decompositions ..."}
  - {model: nanmedian, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nanmedian', overload='default')>. Failure message: No decompositions ..."}
  - {model: nansum, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nansum, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: narrow, exporter: onnx, precision: float16, status: fail, stage: export, right: 3, reason: 'PendingUnbackedSymbolNotFound: Pending unbacked symbols {u0} not in returned outputs FakeTensor(..., size=(5, u1, 5), ...'}
  - {model: narrow, exporter: onnx, dtype: int64, status: fail, stage: export, right: 3, reason: 'PendingUnbackedSymbolNotFound: Pending unbacked symbols {u0} not in returned outputs FakeTensor(..., size=(5, u1, 5), dtype=torch.int64) ...'}
  - {model: narrow, exporter: onnx, dtype: bool, status: fail, stage: export, right: 3, reason: 'PendingUnbackedSymbolNotFound: Pending unbacked symbols {u0} not in returned outputs FakeTensor(..., size=(5, u1, 5), dtype=torch.bool) ...'}
  - {model: nextafter, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.nextafter', overload='default')>. Failure message: No decompositions ..."}
  - {model: nn.AdaptiveAvgPool3d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', overload='default')>. Failure message: No ..."}
  - {model: nn.AdaptiveMaxPool1d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', overload='default')>. Failure message: No ..."}
  - {model: nn.AdaptiveMaxPool2d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', overload='default')>. Failure message: No ..."}
  - {model: nn.AdaptiveMaxPool3d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool3d', overload='default')>. Failure message: No ..."}
  - {model: nn.FractionalMaxPool2d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.fractional_max_pool2d', overload='default')>. Failure message: No ..."}
  - {model: nn.FractionalMaxPool3d, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.fractional_max_pool3d', overload='default')>. Failure message: No ..."}
  - {model: nn.GaussianNLLLoss, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.LSTM, exporter: onnx, precision: float16, status: fail, stage: load, right: 1, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_Concat_95) Op (Concat) [ShapeInferenceError] All inputs to ...'}
  - {model: nn.RNN, exporter: onnx, precision: float16, status: crash, stage: load, right: 2, reason: killed by SIGSEGV}
  - {model: nn.Transformer, exporter: onnx, precision: float16, status: fail, stage: export, right: 1, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.TransformerEncoder, exporter: onnx, precision: float16, status: fail, stage: export, right: 1, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.functional.adaptive_avg_pool3d, exporter: onnx, precision: float16, status: fail, stage: export, right: 2, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', overload='default')>. Failure message: No ..."}
  - {model: nn.functional.adaptive_max_pool1d, exporter: onnx, precision: float16, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.adaptive_max_pool2d', overload='default')>. Failure message: No ..."}
  - {model: nn.functional.avg_pool1d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.avg_pool2d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.avg_pool3d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv1d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv2d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv3d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv_transpose1d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv_transpose2d, exporter: onnx, precision: float16, status: fail, stage: run, right: 10, reason: 'InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while running ConvTranspose node. ...'}
  - {model: nn.functional.conv_transpose2d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.conv_transpose3d, exporter: onnx, precision: float16, status: fail, stage: run, right: 7, reason: 'InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while running ConvTranspose node. ...'}
  - {model: nn.functional.conv_transpose3d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.cross_entropy, exporter: onnx, precision: float16, status: fail, stage: load, right: 6, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.dropout, exporter: onnx, precision: float16, status: fail, stage: run, right: 8, reason: "Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Dropout node. Name:'node_native_dropout__1' Status ..."}
  - {model: nn.functional.gaussian_nll_loss, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.functional.interpolate.area, exporter: onnx, precision: float16, status: fail, stage: export, right: 8, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten._adaptive_avg_pool3d', overload='default')>. Failure message: No ..."}
  - {model: nn.functional.linear, exporter: onnx, dtype: int64, status: fail, stage: load, right: 8, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Gemm(13) node with name 'node_linear'"}
  - {model: nn.functional.linear_cross_entropy, exporter: onnx, precision: float16, status: fail, stage: load, right: 6, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.linear_cross_entropy.chunked, exporter: onnx, precision: float16, status: fail, stage: export, right: 5, reason: "DispatchError: No ONNX function found for <OpOverload(op='torch_nn._linear_cross_entropy_batch_chunked', overload='default')>. Failure ..."}
  - {model: nn.functional.linear_cross_entropy.chunked_none, exporter: onnx, precision: float16, status: fail, stage: load, right: 4, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.local_response_norm, exporter: onnx, dtype: int64, status: fail, stage: load, right: 1, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.max_pool2d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.max_pool3d, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nn.functional.normalize, exporter: onnx, precision: float16, status: fail, stage: load, right: 8, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_8) Op (ReduceSum) [ShapeInferenceError] axis must be ...'}
  - {model: nn.functional.one_hot, exporter: onnx, dtype: int64, status: fail, stage: export, right: 3, reason: 'GuardOnDataDependentSymNode: Could not extract specialized integer from data-dependent expression u0 (unhinted: u0). (Size-like symbols: ...'}
  - {model: nn.functional.pad.replicate_negative, exporter: onnx, precision: float16, status: fail, stage: run, right: 3, reason: "Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Pad node. Name:'node_pad' Status Message: Pad: invalid ..."}
  - {model: nn.functional.pad.replicate_negative, exporter: onnx, dtype: int64, status: fail, stage: run, right: 3, reason: "Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Pad node. Name:'node_pad' Status Message: Pad: invalid ..."}
  - {model: nn.functional.pixel_shuffle, exporter: onnx, dtype: [int64, bool], status: fail, stage: load, reason: 'NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for DepthToSpace(13) node with name ...'}
  - {model: nn.functional.relu, exporter: onnx, dtype: int64, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Relu(14) node with name 'node_relu'"}
  - {model: nn.functional.softmin.with_dtype, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: nonzero_static, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', overload='default')>. Failure message: No decompositions ..."}
  - {model: nonzero_static, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.nonzero_static', overload='default')>. Failure message: No decompositions ..."}
  - {model: norm, exporter: onnx, precision: float16, status: fail, stage: load, right: 11, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_ReduceSum_8) Op (ReduceSum) [ShapeInferenceError] axis must be ...'}
  - {model: pattern.alike-but-for-sign, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.signbit', overload='default')>. Failure message: No decompositions ..."}
  - {model: pattern.squeeze-unsqueeze, exporter: onnx, precision: float16, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) [ShapeInferenceError] Dimension of input 1 ...'}
  - {model: polar, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'KeyError: torch.complex32'}
  - {model: polygamma.polygamma_n_0, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: polygamma.polygamma_n_0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: polygamma.polygamma_n_1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: polygamma.polygamma_n_2, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: polygamma.polygamma_n_3, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: polygamma.polygamma_n_4, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: prod, exporter: onnx, dtype: bool, status: fail, stage: load, right: 9, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: put, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.put', overload='default')>. Failure message: No decompositions registered ..."}
  - {model: put, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.put', overload='default')>. Failure message: No decompositions registered ..."}
  - {model: repeat_interleave, exporter: onnx, precision: float16, status: fail, stage: export, right: 5, reason: "TypeError: aten_repeat_interleave_Tensor() got an unexpected keyword argument 'output_size'"}
  - {model: repeat_interleave, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 5, reason: "TypeError: aten_repeat_interleave_Tensor() got an unexpected keyword argument 'output_size'"}
  - {model: round, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: scatter, exporter: onnx, precision: float16, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.scatter', overload='reduce')>. Failure message: No decompositions ..."}
  - {model: scatter, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.scatter', overload='reduce')>. Failure message: No decompositions ..."}
  - {model: scatter_add, exporter: onnx, precision: float16, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterElements node. ...'}
  - {model: scatter_add, exporter: onnx, dtype: [int64, bool], status: fail, stage: run, right: 4, reason: "Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running ScatterElements node. Name:'node_scatter_add' Status ..."}
  - {model: scatter_reduce.amax, exporter: onnx, dtype: bool, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterElements node. ...'}
  - {model: scatter_reduce.amin, exporter: onnx, dtype: bool, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterElements node. ...'}
  - {model: scatter_reduce.prod, exporter: onnx, precision: float16, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterElements node. ...'}
  - {model: scatter_reduce.sum, exporter: onnx, precision: float16, status: fail, stage: run, reason: 'RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running ScatterElements node. ...'}
  - {model: searchsorted, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.searchsorted', overload='Tensor')>. Failure message: No decompositions ..."}
  - {model: searchsorted, exporter: onnx, dtype: int64, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.searchsorted', overload='Tensor')>. Failure message: No decompositions ..."}
  - {model: softmax.with_dtype, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: softmax.with_dtype, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: sort, exporter: onnx, precision: float16, status: fail, stage: export, right: 6, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: sort, exporter: onnx, dtype: int64, status: fail, stage: export, right: 7, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: sort, exporter: onnx, dtype: bool, status: fail, stage: export, right: 3, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.sort', overload='stable')>. Failure message: No decompositions registered ..."}
  - {model: special.airy_ai, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_airy_ai', overload='default')>. Failure message: No ..."}
  - {model: special.bessel_j0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_j0', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.bessel_j1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_j1', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.bessel_y0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_bessel_y0', overload='default')>. Failure message: No ..."}
  - {model: special.bessel_y1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_bessel_y1', overload='default')>. Failure message: No ..."}
  - {model: special.chebyshev_polynomial_t, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_t', overload='default')>. Failure message: ..."}
  - {model: special.chebyshev_polynomial_u, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_u', overload='default')>. Failure message: ..."}
  - {model: special.chebyshev_polynomial_v, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_v', overload='default')>. Failure message: ..."}
  - {model: special.chebyshev_polynomial_w, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_chebyshev_polynomial_w', overload='default')>. Failure message: ..."}
  - {model: special.erfcx, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: special.erfcx, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: special.hermite_polynomial_h, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_hermite_polynomial_h', overload='default')>. Failure message: No ..."}
  - {model: special.hermite_polynomial_he, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_hermite_polynomial_he', overload='default')>. Failure message: No ..."}
  - {model: special.i0e, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0e', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.i0e, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i0e', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.i1, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.i1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.i1e, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1e', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.i1e, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.bessel_i1e', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.laguerre_polynomial_l, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_laguerre_polynomial_l', overload='default')>. Failure message: No ..."}
  - {model: special.legendre_polynomial_p, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_legendre_polynomial_p', overload='default')>. Failure message: No ..."}
  - {model: special.modified_bessel_i0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_i0', overload='default')>. Failure message: No ..."}
  - {model: special.modified_bessel_i1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_i1', overload='default')>. Failure message: No ..."}
  - {model: special.modified_bessel_k0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_k0', overload='default')>. Failure message: No ..."}
  - {model: special.modified_bessel_k1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_modified_bessel_k1', overload='default')>. Failure message: No ..."}
  - {model: special.ndtri, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.ndtri', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.polygamma.special_polygamma_n_0, exporter: onnx, precision: float16, status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.polygamma.special_polygamma_n_0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.polygamma', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.scaled_modified_bessel_k0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_scaled_modified_bessel_k0', overload='default')>. Failure ..."}
  - {model: special.scaled_modified_bessel_k1, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_scaled_modified_bessel_k1', overload='default')>. Failure ..."}
  - {model: special.shifted_chebyshev_polynomial_t, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_shifted_chebyshev_polynomial_t', overload='default')>. Failure ..."}
  - {model: special.shifted_chebyshev_polynomial_u, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_shifted_chebyshev_polynomial_u', overload='default')>. Failure ..."}
  - {model: special.shifted_chebyshev_polynomial_v, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_shifted_chebyshev_polynomial_v', overload='default')>. Failure ..."}
  - {model: special.shifted_chebyshev_polynomial_w, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='aten.special_shifted_chebyshev_polynomial_w', overload='default')>. Failure ..."}
  - {model: special.spherical_bessel_j0, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.spherical_bessel_j0', overload='default')>. Failure message: No ..."}
  - {model: special.xlog1py, exporter: onnx, precision: float16, status: fail, stage: export, right: 10, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.scalar_tensor', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.xlog1py, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 10, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.scalar_tensor', overload='default')>. Failure message: No decompositions ..."}
  - {model: special.zeta, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.zeta', overload='default')>. Failure message: No decompositions ..."}
  - {model: square, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type 'tensor(bool)' ..."}
  - {model: squeeze, exporter: onnx, precision: float16, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) [ShapeInferenceError] Dimension of input 2 ...'}
  - {model: squeeze, exporter: onnx, dtype: [int64, bool], status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) [ShapeInferenceError] Dimension of input 2 ...'}
  - {model: squeeze.multiple, exporter: onnx, precision: float16, status: fail, stage: export, right: 5, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.view_of', overload='default')>. Failure message: No decompositions ..."}
  - {model: squeeze.multiple, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 5, reason: "DispatchError: No ONNX function found for <OpOverload(op='prims.view_of', overload='default')>. Failure message: No decompositions ..."}
  - {model: squeeze_copy, exporter: onnx, precision: float16, status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) [ShapeInferenceError] Dimension of input 2 ...'}
  - {model: squeeze_copy, exporter: onnx, dtype: [int64, bool], status: fail, stage: load, right: 6, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_squeeze) Op (Squeeze) [ShapeInferenceError] Dimension of input 2 ...'}
  - {model: tensor_split, exporter: onnx, precision: float16, status: fail, stage: export, right: 9, reason: 'GuardOnDataDependentSymNode: Could not extract specialized integer from data-dependent expression u0 (unhinted: u0). (Size-like symbols: ...'}
  - {model: tensor_split, exporter: onnx, dtype: [int64, bool], status: fail, stage: export, right: 9, reason: 'GuardOnDataDependentSymNode: Could not extract specialized integer from data-dependent expression u0 (unhinted: u0). (Size-like symbols: ...'}
  - {model: topk, exporter: onnx, precision: float16, status: fail, stage: load, right: 7, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_topk__1) Op (TopK) [ShapeInferenceError] Invalid value for ...'}
  - {model: topk, exporter: onnx, dtype: int64, status: fail, stage: load, right: 7, reason: 'Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from failed:Node (node_topk__1) Op (TopK) [ShapeInferenceError] Invalid value for ...'}
  - {model: trunc, exporter: onnx, dtype: int64, status: fail, stage: load, reason: 'InvalidGraph: [ONNXRuntimeError] : 10 : INVALID_GRAPH : Load model from failed:This is an invalid model. Type Error: Type ...'}
  - {model: unique, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Unique(11) node with name 'node__unique2__0'"}
  - {model: unique_consecutive, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'AssertionError: unique_consecutive not implemented for other type than int32, int64'}
  - {model: unique_consecutive, exporter: onnx, dtype: int64, status: fail, stage: export, right: 1, reason: "ValueError: Required attribute 'to' is not provided. Signature: ''::Cast(input: T1, to: INT = None) -> (T2) where T1=DOUBLE | INT16 | ..."}
  - {model: unique_consecutive, exporter: onnx, dtype: bool, status: fail, stage: export, reason: 'AssertionError: unique_consecutive not implemented for other type than int32, int64'}
  - {model: view_as_complex, exporter: onnx, precision: float16, status: fail, stage: export, reason: 'KeyError: torch.complex32'}
  - {model: where, exporter: onnx, dtype: bool, status: fail, stage: load, reason: "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Where(16) node with name 'node_where'"}
