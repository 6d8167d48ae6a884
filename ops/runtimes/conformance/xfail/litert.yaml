version: 1
xfail:
  - model:
      - aten._adaptive_avg_pool3d
      - aten._pdist_forward
      - aten.addmm
      - aten.bmm
      - aten.convolution
      - aten.div
      - aten.grid_sampler_2d
      - aten.hardtanh
      - aten.mm
      - aten.pow
    status: fail
    stage: convert
    match: "failed to legalize operation"
    reason: The converter has no LiteRT op for this op, or none for the type that it is given.

  - model: [aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor, aten.logical_xor]
    status: fail
    stage: convert
    match: "Failed to export flatbuffer"
    reason: The op has no builtin kernel that the file could name.

  - model: [aten._embedding_bag, aten.masked_scatter]
    status: fail
    stage: convert
    match: "Lowering not found"
    reason: litert-torch has no lowering for the op.

  - model: [aten._local_scalar_dense, aten.nonzero]
    status: fail
    stage: convert
    match: "ConcretizationTypeError"
    reason: The lowering goes through JAX, which takes no size or number that follows the data.

  - model: [aten.index, aten.index_put]
    status: fail
    stage: convert
    match: "NonConcreteBooleanIndexError"
    reason: The lowering goes through JAX, which takes no size or number that follows the data.

  - model: [aten.add, aten.sub]
    status: fail
    stage: convert
    match: "unexpected keyword argument 'alpha'"
    reason: The lowering does not take alpha.

  - model: aten._fft_c2r
    status: fail
    stage: convert
    match: "complex64"
    reason: litert-torch takes no complex input, and no normalized Fourier transform.

  - model: aten._fft_r2c
    status: fail
    stage: convert
    match: "FFT normalization"
    reason: litert-torch takes no complex input, and no normalized Fourier transform.

  - model: aten.avg_pool2d
    status: fail
    stage: convert
    match: "must specify pads"
    reason: The lowering expects two numbers for the padding.

  - model: aten.floor
    status: fail
    stage: convert
    match: "Verification failed"
    reason: The lowering makes StableHLO whose types do not fit.

  - model: aten.sort
    status: fail
    stage: convert
    match: "comparator block argument"
    reason: The lowering makes StableHLO whose types do not fit.

  - model: [aten.scatter_add, aten.scatter_reduce]
    status: fail
    stage: load
    match: "Only update, Add, Multiply"
    reason: The runtime refuses the scatter's update function that the converter wrote.

  - model: aten._native_batch_norm_legit
    status: fail
    stage: run
    match: "Invalid tensor size"
    reason: The runtime cannot hand back an empty tensor.

  - model: aten._native_batch_norm_legit_no_training
    status: fail
    stage: compare
    match: "shape differs"
    reason: The lowering returns a number where PyTorch returns an empty tensor.

  - model: [aten.asinh, aten.atanh, aten.elu, aten.expm1, aten.log1p, aten.sinh]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 5.9e+28
    relative_l2: 0.12
    reason: The result is computed from a value near 1, which cancels for a tiny argument.

  - model: aten.fmod
    status: fail
    stage: compare
    match: "values differ"
    max_error: 12.0
    relative_l2: 3.2
    reason: The remainder of large integers is wrong where the signs differ.

  - model: aten.prod
    status: fail
    stage: compare
    match: "values differ"
    reason: A product of int32 is computed in 32 bits, where PyTorch widens it to int64.

  - model: aten.max_pool2d_with_indices
    status: fail
    stage: compare
    match: "shape differs"
    reason: With ceil_mode there is one window too many.

  - model: aten.max_pool3d_with_indices
    status: fail
    stage: compare
    match: "values differ"
    max_error: 180.0
    relative_l2: 2.0
    reason: The indices are not those of the maxima.

  - model: aten.upsample_bilinear2d
    status: fail
    stage: compare
    match: "values differ"
    max_error: 97.0
    relative_l2: 1.1
    reason: A scale factor that gives no whole size is not applied as PyTorch applies it.

  - model: aten.upsample_nearest2d
    status: fail
    stage: compare
    match: "values differ"
    max_error: 290.0
    relative_l2: 2.9
    reason: Where the size shrinks, other pixels are picked than PyTorch's.
