version: 1
xfail:
  - model: aten._native_batch_norm_legit
    status: fail
    stage: convert
    match: "is not in Core ATen opset"
    reason: The edge dialect refuses the functional form of batch norm in training mode.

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

  - model: [aten._fft_r2c, aten.constant_pad_nd, aten.convolution, aten.gather]
    status: fail
    stage: run
    match: "Check failed"
    reason: The portable kernel refuses these arguments.

  - model: [aten.ceil, aten.floor, aten.trunc]
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4.0
    relative_l2: 5.2e-08
    reason: Integers go through float32, which rounds those above 2**24.

  - model: aten.nonzero
    status: fail
    stage: compare
    match: "values differ"
    max_error: 8.0
    relative_l2: 1.6
    reason: >-
      The kernel writes its result by rows, and the runtime hands it back as stored by columns.

  - model: aten.pow
    status: fail
    stage: compare
    match: "values differ"
    max_error: 4300000000.0
    relative_l2: 9700.0
    reason: An integer to a negative power gives the least int32, where PyTorch gives 0.

  - model: aten.remainder
    status: fail
    stage: compare
    match: "values differ"
    max_error: 130000000.0
    relative_l2: 2.9
    reason: >-
      The remainder of integers takes the dividend's sign, where PyTorch's takes the divisor's.
