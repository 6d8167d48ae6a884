version: 1
xfail:
  - model: asinh
    exporter: export
    status: fail
    stage: compare
    ops: [aten.asinh]
    reason: It goes through a value near 1, which cancels for a tiny argument.

  - model: atan2
    exporter: export
    status: fail
    stage: compare
    ops: [aten.atan2]
    right: 6
    reason: It gives NaN for (0, 0).

  - model: atanh
    exporter: export
    status: fail
    stage: compare
    ops: [aten.atanh]
    reason: It goes through a value near 1, which cancels for a tiny argument.

  - model: isclose
    exporter: export
    status: fail
    stage: compare
    ops: [aten.isclose]
    right: 2
    reason: A NaN or an infinity is taken to be close to a value that it is not close to.

  - model: linalg.det
    exporter: export
    status: fail
    stage: compare
    ops: [aten._linalg_det]
    right: 2
    reason: It gives NaN for a regular matrix that needs a row exchange.

  - model: linalg.slogdet
    exporter: export
    status: fail
    stage: compare
    ops: [aten.linalg_slogdet]
    right: 2
    reason: It takes the logarithm of the determinant, which overflows.

  - model: logcumsumexp
    exporter: export
    status: fail
    stage: compare
    ops: [aten.logcumsumexp]
    reason: The early terms vanish beside the row's maximum, and give -inf.

  - model: logdet
    exporter: export
    status: fail
    stage: compare
    ops: [aten.logdet]
    right: 4
    reason: It takes the logarithm of the determinant, which overflows.

  - model: masked.argmax
    exporter: export
    status: fail
    stage: compare
    ops: [aten.argmax]
    right: 10
    reason: A NaN is skipped, where PyTorch returns its index.

  - model: masked.argmin
    exporter: export
    status: fail
    stage: compare
    ops: [aten.argmin]
    right: 10
    reason: A NaN is skipped, where PyTorch returns its index.

  - model: nn.MultiLabelMarginLoss
    exporter: export
    status: fail
    stage: compare
    ops: [aten.multilabel_margin_loss_forward]
    right: 6
    reason: PyTorch's decomposition gives an unbatched, unreduced loss the shape [1], not [].

  - model: nn.functional.dropout
    exporter: export
    status: fail
    stage: compare
    ops: [aten.dropout]
    right: 8
    reason: With p=1 it gives NaN, not 0.

  - model: nn.functional.embedding_bag
    exporter: export
    status: fail
    stage: compare
    ops: [aten._embedding_bag_forward_only]
    right: 1
    reason: per_sample_weights is ignored.

  - model: nn.functional.interpolate.nearest
    exporter: export
    status: fail
    stage: compare
    ops: [aten.upsample_nearest1d]
    right: 10
    reason: From 4 elements to 6, some outputs come from the wrong place.

  - model: nn.functional.interpolate.nearest-exact
    exporter: export
    status: fail
    stage: compare
    ops: [aten._upsample_nearest_exact1d]
    right: 5
    reason: From 4 elements to 6, some outputs come from the wrong place.

  - model: nn.functional.rms_norm
    exporter: export
    status: fail
    stage: compare
    ops: [aten.rms_norm]
    right: 5
    reason: Without an eps, none is added, so zeros give NaN.

  - model: pattern.constant-condition
    exporter: export
    status: fail
    stage: compare
    ops: [aten.gt, aten.where]
    right: 4
    reason: A constant 1.0 > 0 is taken to be false.

  - model: pattern.crop-pad
    exporter: export
    status: fail
    stage: compare
    ops: [aten.pad]
    reason: Where a negative and a positive amount meet, the cropped elements stand in for the padding.

  - model: pattern.pad-conv
    exporter: export
    status: fail
    stage: compare
    ops: [aten.constant_pad_nd]
    right: 6
    reason: Where a negative and a positive amount meet, the cropped elements stand in for the padding.

  - model: pattern.pad-pad
    exporter: export
    status: fail
    stage: compare
    ops: [aten.pad]
    right: 2
    reason: Where a negative and a positive amount meet, the cropped elements stand in for the padding.

  - model: pattern.times-one
    exporter: export
    status: fail
    stage: compare
    ops: [aten.div, aten.mul, aten.pow]
    right: 1
    reason: A negative base with a tensor as its exponent gives NaN.

  - model: pattern.times-zero
    exporter: export
    status: fail
    stage: compare
    ops: [aten.pow]
    right: 1
    reason: A negative base with a tensor as its exponent gives NaN.

  - model: sinc
    exporter: export
    status: fail
    stage: compare
    ops: [aten.sinc]
    right: 1
    reason: The sine of a tiny argument loses most of its digits.

  - model: sinh
    exporter: export
    status: fail
    stage: compare
    ops: [aten.sinh]
    reason: It goes through a value near 1, which cancels for a tiny argument.
  - {model: __rmod__, exporter: export, status: fail, stage: convert, right: 10, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.remainder.Scalar_Tensor"}
  - {model: _segment_reduce.lengths, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.segment_reduce"}
  - {model: _segment_reduce.offsets, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.segment_reduce"}
  - {model: _upsample_bilinear2d_aa, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._upsample_bilinear2d_aa"}
  - {model: addmv, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.addmv"}
  - {model: all, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.aten.all.dim' that was explicitly marked illegal}
  - {model: allclose, exporter: export, status: fail, stage: export, reason: 'DataDependentOutputException: aten.allclose.default'}
  - {model: amax, exporter: export, status: fail, stage: convert, right: 11, reason: failed to legalize operation 'torch.constant.int'}
  - {model: amin, exporter: export, status: fail, stage: convert, right: 11, reason: failed to legalize operation 'torch.constant.int'}
  - {model: aminmax, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.constant.int'}
  - {model: angle, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.angle"}
  - {model: any, exporter: export, status: fail, stage: convert, right: 11, reason: failed to legalize operation 'torch.aten.any.dim' that was explicitly marked illegal}
  - {model: argmax, exporter: export, status: fail, stage: convert, right: 10, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: argmin, exporter: export, status: fail, stage: convert, right: 10, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: argsort, exporter: export, status: fail, stage: convert, right: 7, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.sort.stable"}
  - {model: as_strided_copy, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: as_strided_scatter, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: block_diag, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: cdist, exporter: export, status: fail, stage: convert, right: 1, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._cdist_forward"}
  - {model: cdouble, exporter: export, status: fail, stage: convert, reason: 'KeyError: torch.complex128'}
  - {model: cholesky_inverse, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.cholesky_inverse"}
  - {model: cholesky_solve, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.cholesky_solve"}
  - {model: combinations, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.vtensor.literal'}
  - {model: constant_pad_nd, exporter: export, status: fail, stage: compile, right: 11, reason: "iree-compile: 'tensor.pad' op padding must be non-negative, got -2"}
  - {model: copysign, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: corrcoef, exporter: export, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cov, exporter: export, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: cummax, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.cummax"}
  - {model: cummin, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.cummin"}
  - {model: cumprod, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.aten.cumprod' that was explicitly marked illegal}
  - {model: cumsum, exporter: export, status: fail, stage: convert, right: 3, reason: failed to legalize operation 'torch.aten.cumsum' that was explicitly marked illegal}
  - {model: diagonal_scatter, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: digamma, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.digamma"}
  - {model: dist, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.dist"}
  - {model: equal, exporter: export, status: fail, stage: export, reason: 'DataDependentOutputException: aten.equal.default'}
  - {model: erfc, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.erfc"}
  - {model: erfinv, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.aten.erfinv'}
  - {model: fft.fft, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: fft.fft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_fft2"}
  - {model: fft.fftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_fftn"}
  - {model: fft.fftshift, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_fftshift"}
  - {model: fft.hfft, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_hfft"}
  - {model: fft.hfft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_hfft2"}
  - {model: fft.hfftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_hfftn"}
  - {model: fft.ifft, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: fft.ifft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ifft2"}
  - {model: fft.ifftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ifftn"}
  - {model: fft.ifftshift, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ifftshift"}
  - {model: fft.ihfft, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ihfft"}
  - {model: fft.ihfft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ihfft2"}
  - {model: fft.ihfftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_ihfftn"}
  - {model: fft.irfft, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_irfft"}
  - {model: fft.irfft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_irfft2"}
  - {model: fft.irfftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_irfftn"}
  - {model: fft.rfft, exporter: export, status: fail, stage: convert, right: 6, reason: failed to legalize operation 'torch.aten.fft_rfft' that was explicitly marked illegal}
  - {model: fft.rfft2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_rfft2"}
  - {model: fft.rfftn, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fft_rfftn"}
  - {model: fmax, exporter: export, status: fail, stage: convert, right: 2, reason: "'tensor.cast' op operand type 'tensor<i1>' and result type 'tensor<5xi1>' are cast incompatible"}
  - {model: fmin, exporter: export, status: fail, stage: convert, right: 2, reason: "'tensor.cast' op operand type 'tensor<i1>' and result type 'tensor<5xi1>' are cast incompatible"}
  - {model: fmod, exporter: export, status: fail, stage: convert, right: 10, reason: failed to legalize operation 'torch.constant.float'}
  - {model: frexp, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.frexp.Tensor"}
  - {model: gather, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.aten.gather' that was explicitly marked illegal}
  - {model: grid_sampler_2d, exporter: export, status: fail, stage: convert, right: 7, reason: failed to legalize operation 'torch.constant.float'}
  - {model: grid_sampler_3d, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.grid_sampler_3d"}
  - {model: histc, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.histc"}
  - {model: histogram, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.histogram.bin_ct"}
  - {model: histogramdd, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._histogramdd_bin_edges"}
  - {model: hypot, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.hypot"}
  - {model: i0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.i0"}
  - {model: igamma, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.igamma"}
  - {model: igammac, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.igammac"}
  - {model: index_put, exporter: export, status: crash, stage: run, right: 4, reason: killed by SIGSEGV}
  - {model: index_reduce.amax, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.index_reduce"}
  - {model: index_reduce.amin, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.index_reduce"}
  - {model: index_reduce.mean, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.index_reduce"}
  - {model: index_reduce.prod, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.index_reduce"}
  - {model: isfinite, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.aten.isfinite'}
  - {model: kthvalue, exporter: export, status: fail, stage: compile, reason: "iree-compile: 'tm_tensor.topk' op region block must end with a linalg_ext.yield i1!"}
  - {model: lgamma, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.lgamma"}
  - {model: linalg.cholesky, exporter: export, status: fail, stage: convert, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: linalg.cholesky_ex, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_cholesky_ex"}
  - {model: linalg.cond, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_svd"}
  - {model: linalg.eigvalsh, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_eigh"}
  - {model: linalg.householder_product, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_householder_product"}
  - {model: linalg.inv, exporter: export, status: fail, stage: convert, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: linalg.inv_ex, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_inv_ex"}
  - {model: linalg.ldl_solve, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_ldl_solve"}
  - {model: linalg.lu_solve, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_lu_solve"}
  - {model: linalg.matrix_norm, exporter: export, status: fail, stage: convert, right: 9, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_svd"}
  - {model: linalg.matrix_power, exporter: export, status: fail, stage: convert, right: 4, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: linalg.matrix_rank, exporter: export, status: fail, stage: convert, right: 1, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_svd"}
  - {model: linalg.matrix_rank.hermitian, exporter: export, status: fail, stage: convert, right: 1, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_eigh"}
  - {model: linalg.matrix_sqrth, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_matrix_sqrth"}
  - {model: linalg.norm, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: linalg.norm.subgradients_at_zero, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: linalg.pinv, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_pinv.atol_rtol_tensor"}
  - {model: linalg.pinv.hermitian, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_pinv.atol_rtol_tensor"}
  - {model: linalg.pinv.singular, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_pinv.atol_rtol_tensor"}
  - {model: linalg.solve, exporter: export, status: fail, stage: convert, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: linalg.solve_ex, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_solve_ex"}
  - {model: linalg.solve_triangular, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_solve_triangular"}
  - {model: linalg.svdvals, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_svd"}
  - {model: linalg.tensorinv, exporter: export, status: fail, stage: convert, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: linalg.tensorsolve, exporter: export, status: fail, stage: convert, reason: "NotImplementedError: Higher-order operation 'with_effects' not implemented in the FxImporter (tried '_import_hop_with_effects')"}
  - {model: log10, exporter: export, status: fail, stage: compile, right: 1, reason: 'iree-compile: undefined symbol: log10f'}
  - {model: log_softmax, exporter: export, status: fail, stage: convert, right: 6, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: log_softmax.with_dtype, exporter: export, status: fail, stage: convert, right: 6, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: logsumexp, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: lu_solve, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_lu_solve"}
  - {model: lu_unpack, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.lu_unpack"}
  - {model: masked.amax, exporter: export, status: fail, stage: convert, right: 12, reason: failed to legalize operation 'torch.constant.int'}
  - {model: masked.amin, exporter: export, status: fail, stage: convert, right: 12, reason: failed to legalize operation 'torch.constant.int'}
  - {model: masked.cumprod, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.aten.cumprod' that was explicitly marked illegal}
  - {model: masked.cumsum, exporter: export, status: fail, stage: convert, right: 10, reason: failed to legalize operation 'torch.aten.cumsum' that was explicitly marked illegal}
  - {model: masked.log_softmax, exporter: export, status: fail, stage: convert, right: 7, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: masked.logsumexp, exporter: export, status: fail, stage: convert, right: 12, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: masked.median, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.nanmedian.dim"}
  - {model: masked.prod, exporter: export, status: fail, stage: convert, right: 12, reason: failed to legalize operation 'torch.aten.prod.dim_int' that was explicitly marked illegal}
  - {model: masked.softmax, exporter: export, status: timeout, stage: convert, right: 12, reason: timed out}
  - {model: masked.softmin, exporter: export, status: timeout, stage: convert, right: 12, reason: timed out}
  - {model: masked_scatter, exporter: export, status: fail, stage: convert, right: 3, reason: "'tensor.cast' op operand type 'tensor<5x5xi64>' and result type 'tensor<5xi64>' are cast incompatible"}
  - {model: masked_select, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.aten.masked_select'}
  - {model: matrix_exp, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_matrix_exp"}
  - {model: max.reduction_with_dim, exporter: export, status: fail, stage: convert, right: 2, reason: failed to legalize operation 'torch.aten.max.dim' that was explicitly marked illegal}
  - {model: median, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.median"}
  - {model: min.reduction_with_dim, exporter: export, status: fail, stage: convert, right: 2, reason: failed to legalize operation 'torch.aten.min.dim' that was explicitly marked illegal}
  - {model: mode, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.mode"}
  - {model: mvlgamma.mvlgamma_p_1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.lgamma"}
  - {model: mvlgamma.mvlgamma_p_3, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.lgamma"}
  - {model: mvlgamma.mvlgamma_p_5, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.lgamma"}
  - {model: nanmedian, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.nanmedian"}
  - {model: narrow_copy, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.narrow_copy"}
  - {model: nextafter, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.nextafter"}
  - {model: nn.AdaptiveMaxPool1d, exporter: export, status: fail, stage: convert, reason: "'tensor.cast' op operand type 'tensor<1x3x1x4xf32>' and result type 'tensor<1x3x1x3xf32>' are cast incompatible"}
  - {model: nn.AdaptiveMaxPool2d, exporter: export, status: fail, stage: convert, reason: "'tensor.cast' op operand type 'tensor<1x3x4x3xf32>' and result type 'tensor<1x3x3x3xf32>' are cast incompatible"}
  - {model: nn.AvgPool1d, exporter: export, status: fail, stage: convert, right: 2, reason: "'linalg.pooling_nchw_sum' op expected operand #0 rank (3) to match the result rank of indexing_map (4)"}
  - {model: nn.AvgPool2d, exporter: export, status: fail, stage: convert, right: 4, reason: "'linalg.pooling_nchw_sum' op expected operand #0 rank (3) to match the result rank of indexing_map (4)"}
  - {model: nn.AvgPool3d, exporter: export, status: crash, stage: convert, right: 8, reason: killed by SIGSEGV}
  - {model: nn.CTCLoss, exporter: export, status: fail, stage: export, reason: 'DynamicOutputShapeException: aten._ctc_loss.default'}
  - {model: nn.FractionalMaxPool2d, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fractional_max_pool2d"}
  - {model: nn.FractionalMaxPool3d, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.fractional_max_pool3d"}
  - {model: nn.GaussianNLLLoss, exporter: export, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.LPPool1d, exporter: export, status: fail, stage: convert, right: 2, reason: "'linalg.pooling_nchw_sum' op expected operand #0 rank (3) to match the result rank of indexing_map (4)"}
  - {model: nn.LPPool2d, exporter: export, status: fail, stage: convert, right: 3, reason: "'linalg.pooling_nchw_sum' op expected operand #0 rank (3) to match the result rank of indexing_map (4)"}
  - {model: nn.LPPool3d, exporter: export, status: crash, stage: convert, right: 2, reason: killed by SIGSEGV}
  - {model: nn.LinearCrossEntropyLoss, exporter: export, status: fail, stage: convert, right: 11, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.torch_nn._linear_cross_entropy_batch_chunked"}
  - {model: nn.LogSoftmax, exporter: export, status: fail, stage: convert, right: 4, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: nn.MaxPool2d, exporter: export, status: fail, stage: convert, right: 2, reason: failed to legalize operation 'torch.aten.max_pool2d' that was explicitly marked illegal}
  - {model: nn.Softmax, exporter: export, status: timeout, stage: convert, right: 3, reason: timed out}
  - {model: nn.Softmin, exporter: export, status: timeout, stage: convert, right: 4, reason: timed out}
  - {model: nn.functional.adaptive_avg_pool2d, exporter: export, status: fail, stage: convert, right: 8, reason: "'linalg.pooling_nchw_sum' op expected operand #0 rank (3) to match the result rank of indexing_map (4)"}
  - {model: nn.functional.adaptive_max_pool1d, exporter: export, status: fail, stage: convert, right: 3, reason: failed to legalize operation 'torch.aten.max_pool2d_with_indices' that was explicitly marked illegal}
  - {model: nn.functional.adaptive_max_pool2d, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.aten.max_pool2d' that was explicitly marked illegal}
  - {model: nn.functional.avg_pool1d, exporter: export, status: fail, stage: compile, right: 9, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #0 to be 9, but found 7"}
  - {model: nn.functional.avg_pool2d, exporter: export, status: fail, stage: convert, right: 7, reason: "'tensor.cast' op operand type 'tensor<1x1x1x1xf32>' and result type 'tensor<1x1x2x2xf32>' are cast incompatible"}
  - {model: nn.functional.avg_pool3d, exporter: export, status: fail, stage: compile, right: 7, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #0 to be 3, but found 2"}
  - {model: nn.functional.conv2d, exporter: export, status: fail, stage: compile, right: 12, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #3 to be 5, but found 4"}
  - {model: nn.functional.conv_transpose2d, exporter: export, status: fail, stage: convert, right: 10, reason: "'tensor.collapse_shape' op expected reassociation map #0 to have size equal to the expanded rank (5), but it is 4."}
  - {model: nn.functional.ctc_loss, exporter: export, status: fail, stage: export, reason: 'DynamicOutputShapeException: aten._ctc_loss.default'}
  - {model: nn.functional.gaussian_nll_loss, exporter: export, status: fail, stage: export, reason: 'GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(u0, 1) (unhinted: Eq(u0, 1)). (Size-like symbols: none)'}
  - {model: nn.functional.grid_sample, exporter: export, status: fail, stage: convert, right: 7, reason: failed to legalize operation 'torch.constant.float'}
  - {model: nn.functional.linear_cross_entropy.chunked, exporter: export, status: fail, stage: convert, right: 7, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.torch_nn._linear_cross_entropy_batch_chunked"}
  - {model: nn.functional.linear_cross_entropy.chunked_none, exporter: export, status: fail, stage: convert, right: 11, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: ..."}
  - {model: nn.functional.max_pool1d, exporter: export, status: fail, stage: compile, right: 5, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #0 to be 5, but found 3"}
  - {model: nn.functional.max_pool2d, exporter: export, status: fail, stage: compile, right: 5, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #0 to be 5, but found 3"}
  - {model: nn.functional.max_pool3d, exporter: export, status: fail, stage: compile, right: 3, reason: "iree-compile: 'linalg.generic' op inferred input/output operand #1 has shape's dimension #0 to be 5, but found 3"}
  - {model: nn.functional.pad.constant, exporter: export, status: fail, stage: compile, right: 11, reason: "iree-compile: 'tensor.pad' op padding must be non-negative, got -2"}
  - {model: nn.functional.pdist, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._pdist_forward"}
  - {model: nn.functional.softmin, exporter: export, status: timeout, stage: convert, right: 7, reason: timed out}
  - {model: nn.functional.softmin.with_dtype, exporter: export, status: timeout, stage: convert, right: 7, reason: timed out}
  - {model: nonzero_static, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: norm.nuc, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._linalg_svd"}
  - {model: ormqr, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.ormqr"}
  - {model: pattern.alike-but-for-sign, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: pattern.permute-pad, exporter: export, status: fail, stage: compile, right: 1, reason: "iree-compile: 'tensor.pad' op padding must be non-negative, got -1"}
  - {model: permute_copy, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: pinverse, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.linalg_pinv.atol_rtol_tensor"}
  - {model: polar, exporter: export, status: fail, stage: convert, right: 2, reason: "'linalg.generic' op expected operand #1 rank (0) to match the result rank of indexing_map (1)"}
  - {model: polygamma.polygamma_n_0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: polygamma.polygamma_n_1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: polygamma.polygamma_n_2, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: polygamma.polygamma_n_3, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: polygamma.polygamma_n_4, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: prod, exporter: export, status: fail, stage: convert, right: 11, reason: failed to legalize operation 'torch.aten.prod.dim_int' that was explicitly marked illegal}
  - {model: put, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.put"}
  - {model: repeat_interleave, exporter: export, status: fail, stage: convert, right: 5, reason: failed to legalize operation 'torch.aten.repeat_interleave.Tensor'}
  - {model: roll, exporter: export, status: fail, stage: convert, right: 8, reason: failed to legalize operation 'torch.constant.int'}
  - {model: scatter, exporter: export, status: fail, stage: convert, right: 2, reason: failed to legalize operation 'torch.constant.int'}
  - {model: scatter_add, exporter: export, status: crash, stage: convert, right: 3, reason: killed by SIGSEGV}
  - {model: scatter_reduce.amax, exporter: export, status: crash, stage: convert, right: 4, reason: killed by SIGSEGV}
  - {model: scatter_reduce.amin, exporter: export, status: crash, stage: convert, right: 4, reason: killed by SIGSEGV}
  - {model: scatter_reduce.mean, exporter: export, status: crash, stage: convert, right: 4, reason: killed by SIGSEGV}
  - {model: scatter_reduce.prod, exporter: export, status: crash, stage: convert, right: 4, reason: killed by SIGSEGV}
  - {model: scatter_reduce.sum, exporter: export, status: crash, stage: convert, right: 4, reason: killed by SIGSEGV}
  - {model: searchsorted, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.searchsorted.Tensor"}
  - {model: signal.windows.kaiser, exporter: export, status: fail, stage: convert, right: 3, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.i0"}
  - {model: signbit, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: softmax, exporter: export, status: timeout, stage: convert, right: 7, reason: timed out}
  - {model: softmax.with_dtype, exporter: export, status: timeout, stage: convert, right: 7, reason: timed out}
  - {model: sort, exporter: export, status: fail, stage: convert, right: 7, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.sort.stable"}
  - {model: special.airy_ai, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_airy_ai"}
  - {model: special.bessel_j0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_bessel_j0"}
  - {model: special.bessel_j1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_bessel_j1"}
  - {model: special.bessel_y0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_bessel_y0"}
  - {model: special.bessel_y1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_bessel_y1"}
  - {model: special.chebyshev_polynomial_t, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_chebyshev_polynomial_t"}
  - {model: special.chebyshev_polynomial_u, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_chebyshev_polynomial_u"}
  - {model: special.chebyshev_polynomial_v, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_chebyshev_polynomial_v"}
  - {model: special.chebyshev_polynomial_w, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_chebyshev_polynomial_w"}
  - {model: special.erfcx, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_erfcx"}
  - {model: special.hermite_polynomial_h, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_hermite_polynomial_h"}
  - {model: special.hermite_polynomial_he, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_hermite_polynomial_he"}
  - {model: special.i0e, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_i0e"}
  - {model: special.i1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_i1"}
  - {model: special.i1e, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_i1e"}
  - {model: special.laguerre_polynomial_l, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_laguerre_polynomial_l"}
  - {model: special.legendre_polynomial_p, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_legendre_polynomial_p"}
  - {model: special.log_ndtr, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_erfcx"}
  - {model: special.modified_bessel_i0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_modified_bessel_i0"}
  - {model: special.modified_bessel_i1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_modified_bessel_i1"}
  - {model: special.modified_bessel_k0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_modified_bessel_k0"}
  - {model: special.modified_bessel_k1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_modified_bessel_k1"}
  - {model: special.ndtri, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_ndtri"}
  - {model: special.polygamma.special_polygamma_n_0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.polygamma"}
  - {model: special.scaled_modified_bessel_k0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_scaled_modified_bessel_k0"}
  - {model: special.scaled_modified_bessel_k1, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_scaled_modified_bessel_k1"}
  - {model: special.shifted_chebyshev_polynomial_t, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_shifted_chebyshev_polynomial_t"}
  - {model: special.shifted_chebyshev_polynomial_u, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_shifted_chebyshev_polynomial_u"}
  - {model: special.shifted_chebyshev_polynomial_v, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_shifted_chebyshev_polynomial_v"}
  - {model: special.shifted_chebyshev_polynomial_w, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_shifted_chebyshev_polynomial_w"}
  - {model: special.spherical_bessel_j0, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_spherical_bessel_j0"}
  - {model: special.xlog1py, exporter: export, status: fail, stage: convert, right: 10, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.prims.scalar_tensor"}
  - {model: special.zeta, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.special_zeta"}
  - {model: stft, exporter: export, status: fail, stage: convert, right: 7, reason: failed to legalize unresolved target materialization from ('tensor<6x1xcomplex<f32>>') to ('tensor<6x1xf32>') that remained live after ...}
  - {model: take, exporter: export, status: fail, stage: convert, right: 5, reason: 'AssertionError: Unsupported builtin function for symbolic types: <built-in function and_> with args (lt, gt_2)'}
  - {model: tensor_split, exporter: export, status: fail, stage: convert, right: 6, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.sym_storage_offset"}
  - {model: triangular_solve, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten.triangular_solve"}
  - {model: unbind_copy, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: unique, exporter: export, status: fail, stage: convert, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.aten._unique2"}
  - {model: unique_consecutive, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.bool'}
  - {model: view_copy, exporter: export, status: fail, stage: convert, reason: failed to legalize operation 'torch.constant.int'}
  - {model: xlogy, exporter: export, status: fail, stage: convert, right: 10, reason: "failed to legalize operation 'torch.operator' that was explicitly marked illegal: torch.prims.scalar_tensor"}
