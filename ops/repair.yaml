# Written by ops/write_matrices.py. docs/ops.md describes the suite.
version: 1
exporters: [export]
backends: [tosa, linalg, stablehlo]
devices: [cpu]
timeout: 120
# A cell has one op, so there is nothing to search for.
diagnose: false
repair: true
models:
  aten._adaptive_avg_pool2d: {source: cases.py:aten__adaptive_avg_pool2d, backends: [tosa]}
  aten._adaptive_avg_pool3d: {source: cases.py:aten__adaptive_avg_pool3d, backends: [tosa, stablehlo]}
  aten._cdist_forward: {source: cases.py:aten__cdist_forward, backends: [tosa, linalg, stablehlo]}
  aten._embedding_bag: {source: cases.py:aten__embedding_bag, backends: [tosa, linalg, stablehlo]}
  aten._fft_c2r: {source: cases.py:aten__fft_c2r, backends: [tosa, linalg, stablehlo]}
  aten._fft_r2c: {source: cases.py:aten__fft_r2c, backends: [tosa, linalg, stablehlo]}
  aten._local_scalar_dense: {source: cases.py:aten__local_scalar_dense, backends: [tosa]}
  aten._native_batch_norm_legit: {source: cases.py:aten__native_batch_norm_legit, backends: [tosa]}
  aten._native_batch_norm_legit_no_training: {source: cases.py:aten__native_batch_norm_legit_no_training, backends: [tosa]}
  aten._pdist_forward: {source: cases.py:aten__pdist_forward, backends: [tosa, linalg, stablehlo]}
  aten._to_copy: {source: cases.py:aten__to_copy, backends: [tosa]}
  aten.acos: {source: cases.py:aten_acos, backends: [tosa]}
  aten.acosh: {source: cases.py:aten_acosh, backends: [tosa]}
  aten.adaptive_avg_pool1d: {source: cases.py:aten_adaptive_avg_pool1d, backends: [tosa]}
  aten.addmm: {source: cases.py:aten_addmm, backends: [tosa]}
  aten.any: {source: cases.py:aten_any, backends: [tosa]}
  aten.arange: {source: cases.py:aten_arange, backends: [tosa]}
  aten.argmax: {source: cases.py:aten_argmax, backends: [tosa]}
  aten.argmin: {source: cases.py:aten_argmin, backends: [tosa]}
  aten.as_strided: {source: cases.py:aten_as_strided, backends: [tosa]}
  aten.asin: {source: cases.py:aten_asin, backends: [tosa]}
  aten.asinh: {source: cases.py:aten_asinh, backends: [tosa, linalg]}
  aten.atan2: {source: cases.py:aten_atan2, backends: [tosa, linalg, stablehlo]}
  aten.atanh: {source: cases.py:aten_atanh, backends: [tosa, linalg]}
  aten.avg_pool1d: {source: cases.py:aten_avg_pool1d, backends: [stablehlo]}
  aten.avg_pool2d: {source: cases.py:aten_avg_pool2d, backends: [tosa, stablehlo]}
  aten.avg_pool3d: {source: cases.py:aten_avg_pool3d, backends: [tosa, stablehlo]}
  aten.bitwise_or: {source: cases.py:aten_bitwise_or, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_xor: {source: cases.py:aten_bitwise_xor, backends: [tosa, linalg, stablehlo]}
  aten.bmm: {source: cases.py:aten_bmm, backends: [tosa]}
  aten.constant_pad_nd: {source: cases.py:aten_constant_pad_nd, backends: [tosa, linalg]}
  aten.convolution: {source: cases.py:aten_convolution, backends: [tosa, stablehlo]}
  aten.cos: {source: cases.py:aten_cos, backends: [linalg, stablehlo]}
  aten.cosh: {source: cases.py:aten_cosh, backends: [tosa]}
  aten.diagonal: {source: cases.py:aten_diagonal, backends: [stablehlo]}
  aten.div: {source: cases.py:aten_div, backends: [tosa]}
  aten.elu: {source: cases.py:aten_elu, backends: [tosa, linalg, stablehlo]}
  aten.embedding: {source: cases.py:aten_embedding, backends: [tosa]}
  aten.eq: {source: cases.py:aten_eq, backends: [tosa]}
  aten.erf: {source: cases.py:aten_erf, backends: [stablehlo]}
  aten.expm1: {source: cases.py:aten_expm1, backends: [tosa]}
  aten.fill: {source: cases.py:aten_fill, backends: [tosa]}
  aten.fmod: {source: cases.py:aten_fmod, backends: [tosa, linalg, stablehlo]}
  aten.full: {source: cases.py:aten_full, backends: [tosa]}
  aten.full_like: {source: cases.py:aten_full_like, backends: [tosa]}
  aten.gather: {source: cases.py:aten_gather, backends: [tosa]}
  aten.ge: {source: cases.py:aten_ge, backends: [tosa]}
  aten.gelu: {source: cases.py:aten_gelu, backends: [tosa]}
  aten.grid_sampler_2d: {source: cases.py:aten_grid_sampler_2d, backends: [tosa, linalg, stablehlo]}
  aten.gt: {source: cases.py:aten_gt, backends: [tosa]}
  aten.index: {source: cases.py:aten_index, backends: [tosa, linalg, stablehlo]}
  aten.index_put: {source: cases.py:aten_index_put, backends: [tosa, linalg, stablehlo]}
  aten.index_select: {source: cases.py:aten_index_select, backends: [tosa]}
  aten.isinf: {source: cases.py:aten_isinf, backends: [tosa]}
  aten.le: {source: cases.py:aten_le, backends: [tosa]}
  aten.log10: {source: cases.py:aten_log10, backends: [linalg]}
  aten.log1p: {source: cases.py:aten_log1p, backends: [tosa]}
  aten.lt: {source: cases.py:aten_lt, backends: [tosa]}
  aten.masked_scatter: {source: cases.py:aten_masked_scatter, backends: [tosa]}
  aten.max: {source: cases.py:aten_max, backends: [tosa]}
  aten.max_pool2d_with_indices: {source: cases.py:aten_max_pool2d_with_indices, backends: [tosa, linalg, stablehlo]}
  aten.max_pool3d_with_indices: {source: cases.py:aten_max_pool3d_with_indices, backends: [tosa, linalg, stablehlo]}
  aten.min: {source: cases.py:aten_min, backends: [tosa]}
  aten.mm: {source: cases.py:aten_mm, backends: [tosa]}
  aten.native_group_norm: {source: cases.py:aten_native_group_norm, backends: [tosa]}
  aten.native_layer_norm: {source: cases.py:aten_native_layer_norm, backends: [tosa]}
  aten.ne: {source: cases.py:aten_ne, backends: [tosa]}
  aten.neg: {source: cases.py:aten_neg, backends: [linalg]}
  aten.nonzero: {source: cases.py:aten_nonzero, backends: [tosa, stablehlo]}
  aten.pow: {source: cases.py:aten_pow, backends: [tosa, linalg]}
  aten.prod: {source: cases.py:aten_prod, backends: [tosa]}
  aten.reciprocal: {source: cases.py:aten_reciprocal, backends: [stablehlo]}
  aten.reflection_pad1d: {source: cases.py:aten_reflection_pad1d, backends: [tosa]}
  aten.reflection_pad2d: {source: cases.py:aten_reflection_pad2d, backends: [tosa]}
  aten.reflection_pad3d: {source: cases.py:aten_reflection_pad3d, backends: [tosa]}
  aten.relu: {source: cases.py:aten_relu, backends: [tosa]}
  aten.remainder: {source: cases.py:aten_remainder, backends: [tosa, stablehlo]}
  aten.replication_pad2d: {source: cases.py:aten_replication_pad2d, backends: [tosa]}
  aten.replication_pad3d: {source: cases.py:aten_replication_pad3d, backends: [tosa]}
  aten.scalar_tensor: {source: cases.py:aten_scalar_tensor, backends: [tosa]}
  aten.scatter: {source: cases.py:aten_scatter, backends: [tosa, linalg]}
  aten.scatter_add: {source: cases.py:aten_scatter_add, backends: [tosa, linalg]}
  aten.scatter_reduce: {source: cases.py:aten_scatter_reduce, backends: [tosa, linalg, stablehlo]}
  aten.select_scatter: {source: cases.py:aten_select_scatter, backends: [tosa]}
  aten.sign: {source: cases.py:aten_sign, backends: [tosa]}
  aten.sin: {source: cases.py:aten_sin, backends: [linalg, stablehlo]}
  aten.sinh: {source: cases.py:aten_sinh, backends: [tosa, linalg]}
  aten.sort: {source: cases.py:aten_sort, backends: [tosa]}
  aten.sum: {source: cases.py:aten_sum, backends: [tosa]}
  aten.tan: {source: cases.py:aten_tan, backends: [linalg, stablehlo]}
  aten.tanh: {source: cases.py:aten_tanh, backends: [tosa]}
  aten.topk: {source: cases.py:aten_topk, backends: [tosa]}
  aten.upsample_bilinear2d: {source: cases.py:aten_upsample_bilinear2d, backends: [tosa]}
  aten.upsample_nearest2d: {source: cases.py:aten_upsample_nearest2d, backends: [tosa, stablehlo]}
  aten.var: {source: cases.py:aten_var, backends: [tosa]}
