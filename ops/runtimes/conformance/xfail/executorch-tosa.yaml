version: 1
xfail:
  - model:
      - aten._cdist_forward
      - aten._fft_c2r
      - aten._fft_r2c
      - aten._pdist_forward
      - aten.alias
      - aten.argmax
      - aten.argmin
      - aten.as_strided
      - aten.atan2
      - aten.clone
      - aten.diagonal
      - aten.embedding
      - aten.fmod
      - aten.gather
      - aten.grid_sampler_2d
      - aten.index_put
      - aten.index_select
      - aten.isinf
      - aten.isnan
      - aten.log10
      - aten.log2
      - aten.masked_scatter
      - aten.max
      - aten.max_pool2d_with_indices
      - aten.min
      - aten.nonzero
      - aten.reflection_pad1d
      - aten.reflection_pad2d
      - aten.reflection_pad3d
      - aten.replication_pad2d
      - aten.replication_pad3d
      - aten.scatter
      - aten.scatter_add
      - aten.topk
      - aten.trunc
      - aten.view
    status: fail
    stage: convert
    match: "nothing was delegated"
    reason: The partitioner leaves the op to the host.

  - model:
      - aten._adaptive_avg_pool3d
      - aten._embedding_bag
      - aten.avg_pool3d
      - aten.max_pool3d_with_indices
      - aten.scatter_reduce
      - aten.sort
    status: fail
    stage: load
    match: "has no kernel for"
    reason: The portable kernels lack the op.

  - model: aten._native_batch_norm_legit
    status: fail
    stage: convert
    match: "is not in Core ATen opset"
    reason: The edge dialect refuses the functional form of batch norm in training mode.

  - model:
      - aten.abs
      - aten.acosh
      - aten.addmm
      - aten.amax
      - aten.amin
      - aten.asinh
      - aten.atan
      - aten.bmm
      - aten.ceil
      - aten.clamp
      - aten.cos
      - aten.cosh
      - aten.cumsum
      - aten.div
      - aten.erf
      - aten.exp
      - aten.expm1
      - aten.floor
      - aten.hardtanh
      - aten.log
      - aten.log1p
      - aten.maximum
      - aten.minimum
      - aten.mm
      - aten.neg
      - aten.pow
      - aten.prod
      - aten.reciprocal
      - aten.relu
      - aten.round
      - aten.rsqrt
      - aten.sigmoid
      - aten.sign
      - aten.sin
      - aten.sinh
      - aten.sqrt
      - aten.tan
      - aten.tanh
    status: fail
    stage: convert
    match: "TosaValueError"
    reason: The partitioner takes the op on int32, which the float profile then refuses.

  - model: [aten.any, aten.logical_and, aten.logical_not, aten.logical_or, aten.logical_xor]
    status: fail
    stage: convert
    match: "TosaValueError"
    reason: The partitioner takes a logical op on floats, and TOSA has it only for booleans.

  - model: aten.constant_pad_nd
    status: fail
    stage: convert
    match: "Expected padding values to be non-negative"
    reason: The partitioner takes a negative padding, which TOSA does not have.

  - model: aten.index
    status: fail
    stage: convert
    match: "index dtype must be int32"
    reason: The partitioner takes an index that is not int32, and the lowering then refuses it.

  - model: [aten.add, aten.sub]
    status: fail
    stage: convert
    match: "takes 2 positional argument"
    reason: A pass turns the number into a tensor, and still passes alpha by position.

  - model: [aten.adaptive_avg_pool1d, aten.avg_pool2d]
    status: fail
    stage: convert
    match: "not enough values to unpack"
    reason: The lowering of average pooling expects a batch, and two numbers for each argument.

  - model: aten.convolution
    status: fail
    stage: convert
    match: "unsupported param type"
    reason: The lowering expects weights that are constants, and here they are inputs.

  - model: [aten._local_scalar_dense, aten._native_batch_norm_legit_no_training]
    status: fail
    stage: convert
    match: "TypeError"
    reason: Arm's lowering raises an exception for these arguments.

  - model: aten.mean
    status: fail
    stage: convert
    match: "StopIteration"
    reason: Arm's lowering raises an exception for these arguments.

  - model: [aten.copy, aten.fill, aten.full_like, aten.slice_scatter]
    status: fail
    stage: run
    match: "drops an input that it does not read"
    reason: An input that the delegate does not read is left out of its TOSA, but still passed.

  - model:
      - aten.cat
      - aten.expand
      - aten.flip
      - aten.permute
      - aten.repeat
      - aten.select
      - aten.select_scatter
      - aten.split_with_sizes
      - aten.squeeze
      - aten.unsqueeze
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4.0
    relative_l2: 5.7e-08
    reason: InsertDataLayoutCastsPass moves int32 as float32, which rounds those above 2**24.

  - model: aten._log_softmax
    status: fail
    stage: compare
    match: "NaN or infinity differs"
    reason: It is lowered as the logarithm of a softmax, which underflows to 0.

  - model: [aten.acos, aten.asin]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 0.0026
    relative_l2: 0.0018
    reason: The polynomial that stands for the function is off by about 1e-3.

  - model: aten.atanh
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4.8e-07
    relative_l2: 0.08
    reason: The result is computed from a value near 1, which cancels for a tiny argument.

  - model: [aten.native_group_norm, aten.native_layer_norm]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 330.0
    relative_l2: 12000.0
    reason: The decomposition returns the normalized tensor in place of the statistics too.

  - model: aten.remainder
    status: fail
    stage: compare
    match: "values differ"
    max_error: 210.0
    relative_l2: 2.7
    reason: The remainder of integers is the divisor itself for some exact multiples.

  - model: aten.upsample_bilinear2d
    status: fail
    stage: compare
    match: "values differ"
    max_error: 97.0
    relative_l2: 1.1
    reason: A scale factor that gives no whole size is not applied as PyTorch applies it.
