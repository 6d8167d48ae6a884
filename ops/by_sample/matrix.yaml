# Written by ops/write_matrices.py. docs/ops.md describes the suite.
version: 1
exporters: [export]
backends: [tosa, linalg, stablehlo]
devices: [cpu]
timeout: 120
# A cell has one op, so there is nothing to search for.
diagnose: false
models:
  aten._cdist_forward.1: {source: ../cases.py:aten__cdist_forward__1, backends: [tosa, linalg, stablehlo]}
  aten._cdist_forward.2: {source: ../cases.py:aten__cdist_forward__2, backends: [tosa, linalg, stablehlo]}
  aten._embedding_bag.1: {source: ../cases.py:aten__embedding_bag__1, backends: [tosa, linalg, stablehlo]}
  aten._embedding_bag.2: {source: ../cases.py:aten__embedding_bag__2, backends: [tosa, linalg, stablehlo]}
  aten._embedding_bag.3: {source: ../cases.py:aten__embedding_bag__3, backends: [tosa, linalg, stablehlo]}
  aten._fft_c2r.1: {source: ../cases.py:aten__fft_c2r__1, backends: [tosa, linalg, stablehlo]}
  aten._fft_c2r.2: {source: ../cases.py:aten__fft_c2r__2, backends: [tosa, linalg, stablehlo]}
  aten._fft_r2c.1: {source: ../cases.py:aten__fft_r2c__1, backends: [tosa, linalg, stablehlo]}
  aten._fft_r2c.2: {source: ../cases.py:aten__fft_r2c__2, backends: [tosa, linalg, stablehlo]}
  aten._native_batch_norm_legit.1: {source: ../cases.py:aten__native_batch_norm_legit__1, backends: [tosa]}
  aten._native_batch_norm_legit.2: {source: ../cases.py:aten__native_batch_norm_legit__2, backends: [tosa]}
  aten._native_batch_norm_legit.3: {source: ../cases.py:aten__native_batch_norm_legit__3, backends: [tosa]}
  aten._pdist_forward.1: {source: ../cases.py:aten__pdist_forward__1, backends: [tosa, linalg, stablehlo]}
  aten._pdist_forward.2: {source: ../cases.py:aten__pdist_forward__2, backends: [tosa, linalg, stablehlo]}
  aten._to_copy.1: {source: ../cases.py:aten__to_copy__1, backends: [tosa]}
  aten._to_copy.2: {source: ../cases.py:aten__to_copy__2, backends: [tosa]}
  aten._to_copy.3: {source: ../cases.py:aten__to_copy__3, backends: [tosa]}
  aten._to_copy.4: {source: ../cases.py:aten__to_copy__4, backends: [tosa]}
  aten.acosh.1: {source: ../cases.py:aten_acosh__1, backends: [tosa]}
  aten.acosh.2: {source: ../cases.py:aten_acosh__2, backends: [tosa]}
  aten.adaptive_avg_pool1d.1: {source: ../cases.py:aten_adaptive_avg_pool1d__1, backends: [tosa]}
  aten.adaptive_avg_pool1d.2: {source: ../cases.py:aten_adaptive_avg_pool1d__2, backends: [tosa]}
  aten.addmm.1: {source: ../cases.py:aten_addmm__1, backends: [tosa]}
  aten.addmm.2: {source: ../cases.py:aten_addmm__2, backends: [tosa]}
  aten.any.1: {source: ../cases.py:aten_any__1, backends: [tosa]}
  aten.any.2: {source: ../cases.py:aten_any__2, backends: [tosa]}
  aten.any.3: {source: ../cases.py:aten_any__3, backends: [tosa]}
  aten.any.4: {source: ../cases.py:aten_any__4, backends: [tosa]}
  aten.arange.1: {source: ../cases.py:aten_arange__1, backends: [tosa]}
  aten.arange.2: {source: ../cases.py:aten_arange__2, backends: [tosa]}
  aten.arange.3: {source: ../cases.py:aten_arange__3, backends: [tosa]}
  aten.arange.4: {source: ../cases.py:aten_arange__4, backends: [tosa]}
  aten.argmax.1: {source: ../cases.py:aten_argmax__1, backends: [tosa]}
  aten.argmax.2: {source: ../cases.py:aten_argmax__2, backends: [tosa]}
  aten.argmin.1: {source: ../cases.py:aten_argmin__1, backends: [tosa]}
  aten.argmin.2: {source: ../cases.py:aten_argmin__2, backends: [tosa]}
  aten.as_strided.1: {source: ../cases.py:aten_as_strided__1, backends: [tosa]}
  aten.as_strided.2: {source: ../cases.py:aten_as_strided__2, backends: [tosa]}
  aten.asinh.1: {source: ../cases.py:aten_asinh__1, backends: [tosa, linalg]}
  aten.asinh.2: {source: ../cases.py:aten_asinh__2, backends: [tosa, linalg]}
  aten.atan2.1: {source: ../cases.py:aten_atan2__1, backends: [tosa, linalg, stablehlo]}
  aten.atan2.2: {source: ../cases.py:aten_atan2__2, backends: [tosa, linalg, stablehlo]}
  aten.avg_pool1d.1: {source: ../cases.py:aten_avg_pool1d__1, backends: [stablehlo]}
  aten.avg_pool1d.2: {source: ../cases.py:aten_avg_pool1d__2, backends: [stablehlo]}
  aten.avg_pool2d.1: {source: ../cases.py:aten_avg_pool2d__1, backends: [tosa, stablehlo]}
  aten.avg_pool2d.2: {source: ../cases.py:aten_avg_pool2d__2, backends: [tosa, stablehlo]}
  aten.avg_pool2d.3: {source: ../cases.py:aten_avg_pool2d__3, backends: [tosa, stablehlo]}
  aten.avg_pool3d.1: {source: ../cases.py:aten_avg_pool3d__1, backends: [tosa, stablehlo]}
  aten.avg_pool3d.2: {source: ../cases.py:aten_avg_pool3d__2, backends: [tosa, stablehlo]}
  aten.avg_pool3d.3: {source: ../cases.py:aten_avg_pool3d__3, backends: [tosa, stablehlo]}
  aten.avg_pool3d.4: {source: ../cases.py:aten_avg_pool3d__4, backends: [tosa, stablehlo]}
  aten.bitwise_or.1: {source: ../cases.py:aten_bitwise_or__1, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_or.2: {source: ../cases.py:aten_bitwise_or__2, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_or.3: {source: ../cases.py:aten_bitwise_or__3, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_xor.1: {source: ../cases.py:aten_bitwise_xor__1, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_xor.2: {source: ../cases.py:aten_bitwise_xor__2, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_xor.3: {source: ../cases.py:aten_bitwise_xor__3, backends: [tosa, linalg, stablehlo]}
  aten.bitwise_xor.4: {source: ../cases.py:aten_bitwise_xor__4, backends: [tosa, linalg, stablehlo]}
  aten.bmm.1: {source: ../cases.py:aten_bmm__1, backends: [tosa]}
  aten.bmm.2: {source: ../cases.py:aten_bmm__2, backends: [tosa]}
  aten.constant_pad_nd.1: {source: ../cases.py:aten_constant_pad_nd__1, backends: [tosa, linalg]}
  aten.constant_pad_nd.2: {source: ../cases.py:aten_constant_pad_nd__2, backends: [tosa, linalg]}
  aten.constant_pad_nd.3: {source: ../cases.py:aten_constant_pad_nd__3, backends: [tosa, linalg]}
  aten.convolution.1: {source: ../cases.py:aten_convolution__1, backends: [tosa, stablehlo]}
  aten.convolution.2: {source: ../cases.py:aten_convolution__2, backends: [tosa, stablehlo]}
  aten.convolution.3: {source: ../cases.py:aten_convolution__3, backends: [tosa, stablehlo]}
  aten.convolution.4: {source: ../cases.py:aten_convolution__4, backends: [tosa, stablehlo]}
  aten.convolution.5: {source: ../cases.py:aten_convolution__5, backends: [tosa, stablehlo]}
  aten.convolution.6: {source: ../cases.py:aten_convolution__6, backends: [tosa, stablehlo]}
  aten.cos.1: {source: ../cases.py:aten_cos__1, backends: [linalg, stablehlo]}
  aten.cos.2: {source: ../cases.py:aten_cos__2, backends: [linalg, stablehlo]}
  aten.cosh.1: {source: ../cases.py:aten_cosh__1, backends: [tosa]}
  aten.cosh.2: {source: ../cases.py:aten_cosh__2, backends: [tosa]}
  aten.diagonal.1: {source: ../cases.py:aten_diagonal__1, backends: [stablehlo]}
  aten.diagonal.2: {source: ../cases.py:aten_diagonal__2, backends: [stablehlo]}
  aten.diagonal.3: {source: ../cases.py:aten_diagonal__3, backends: [stablehlo]}
  aten.div.1: {source: ../cases.py:aten_div__1, backends: [tosa]}
  aten.div.2: {source: ../cases.py:aten_div__2, backends: [tosa]}
  aten.div.3: {source: ../cases.py:aten_div__3, backends: [tosa]}
  aten.div.4: {source: ../cases.py:aten_div__4, backends: [tosa]}
  aten.div.5: {source: ../cases.py:aten_div__5, backends: [tosa]}
  aten.div.6: {source: ../cases.py:aten_div__6, backends: [tosa]}
  aten.elu.1: {source: ../cases.py:aten_elu__1, backends: [tosa, linalg, stablehlo]}
  aten.elu.2: {source: ../cases.py:aten_elu__2, backends: [tosa, linalg, stablehlo]}
  aten.eq.1: {source: ../cases.py:aten_eq__1, backends: [tosa]}
  aten.eq.2: {source: ../cases.py:aten_eq__2, backends: [tosa]}
  aten.eq.3: {source: ../cases.py:aten_eq__3, backends: [tosa]}
  aten.eq.4: {source: ../cases.py:aten_eq__4, backends: [tosa]}
  aten.erf.1: {source: ../cases.py:aten_erf__1, backends: [stablehlo]}
  aten.erf.2: {source: ../cases.py:aten_erf__2, backends: [stablehlo]}
  aten.expm1.1: {source: ../cases.py:aten_expm1__1, backends: [tosa]}
  aten.expm1.2: {source: ../cases.py:aten_expm1__2, backends: [tosa]}
  aten.fill.1: {source: ../cases.py:aten_fill__1, backends: [tosa]}
  aten.fill.2: {source: ../cases.py:aten_fill__2, backends: [tosa]}
  aten.fmod.1: {source: ../cases.py:aten_fmod__1, backends: [tosa, linalg, stablehlo]}
  aten.fmod.2: {source: ../cases.py:aten_fmod__2, backends: [tosa, linalg, stablehlo]}
  aten.fmod.3: {source: ../cases.py:aten_fmod__3, backends: [tosa, linalg, stablehlo]}
  aten.fmod.4: {source: ../cases.py:aten_fmod__4, backends: [tosa, linalg, stablehlo]}
  aten.full.1: {source: ../cases.py:aten_full__1, backends: [tosa]}
  aten.full.2: {source: ../cases.py:aten_full__2, backends: [tosa]}
  aten.full_like.1: {source: ../cases.py:aten_full_like__1, backends: [tosa]}
  aten.full_like.2: {source: ../cases.py:aten_full_like__2, backends: [tosa]}
  aten.full_like.3: {source: ../cases.py:aten_full_like__3, backends: [tosa]}
  aten.gather.1: {source: ../cases.py:aten_gather__1, backends: [tosa]}
  aten.gather.2: {source: ../cases.py:aten_gather__2, backends: [tosa]}
  aten.gather.3: {source: ../cases.py:aten_gather__3, backends: [tosa]}
  aten.ge.1: {source: ../cases.py:aten_ge__1, backends: [tosa]}
  aten.ge.2: {source: ../cases.py:aten_ge__2, backends: [tosa]}
  aten.ge.3: {source: ../cases.py:aten_ge__3, backends: [tosa]}
  aten.ge.4: {source: ../cases.py:aten_ge__4, backends: [tosa]}
  aten.gelu.1: {source: ../cases.py:aten_gelu__1, backends: [tosa]}
  aten.gelu.2: {source: ../cases.py:aten_gelu__2, backends: [tosa]}
  aten.grid_sampler_2d.1: {source: ../cases.py:aten_grid_sampler_2d__1, backends: [tosa, linalg, stablehlo]}
  aten.grid_sampler_2d.2: {source: ../cases.py:aten_grid_sampler_2d__2, backends: [tosa, linalg, stablehlo]}
  aten.gt.1: {source: ../cases.py:aten_gt__1, backends: [tosa]}
  aten.gt.2: {source: ../cases.py:aten_gt__2, backends: [tosa]}
  aten.gt.3: {source: ../cases.py:aten_gt__3, backends: [tosa]}
  aten.gt.4: {source: ../cases.py:aten_gt__4, backends: [tosa]}
  aten.index.1: {source: ../cases.py:aten_index__1, backends: [tosa, linalg, stablehlo]}
  aten.index.2: {source: ../cases.py:aten_index__2, backends: [tosa, linalg, stablehlo]}
  aten.index.3: {source: ../cases.py:aten_index__3, backends: [tosa, linalg, stablehlo]}
  aten.index_put.1: {source: ../cases.py:aten_index_put__1, backends: [tosa, linalg, stablehlo]}
  aten.index_put.2: {source: ../cases.py:aten_index_put__2, backends: [tosa, linalg, stablehlo]}
  aten.index_select.1: {source: ../cases.py:aten_index_select__1, backends: [tosa]}
  aten.index_select.2: {source: ../cases.py:aten_index_select__2, backends: [tosa]}
  aten.le.1: {source: ../cases.py:aten_le__1, backends: [tosa]}
  aten.le.2: {source: ../cases.py:aten_le__2, backends: [tosa]}
  aten.le.3: {source: ../cases.py:aten_le__3, backends: [tosa]}
  aten.le.4: {source: ../cases.py:aten_le__4, backends: [tosa]}
  aten.log10.1: {source: ../cases.py:aten_log10__1, backends: [linalg]}
  aten.log10.2: {source: ../cases.py:aten_log10__2, backends: [linalg]}
  aten.log1p.1: {source: ../cases.py:aten_log1p__1, backends: [tosa]}
  aten.log1p.2: {source: ../cases.py:aten_log1p__2, backends: [tosa]}
  aten.lt.1: {source: ../cases.py:aten_lt__1, backends: [tosa]}
  aten.lt.2: {source: ../cases.py:aten_lt__2, backends: [tosa]}
  aten.lt.3: {source: ../cases.py:aten_lt__3, backends: [tosa]}
  aten.lt.4: {source: ../cases.py:aten_lt__4, backends: [tosa]}
  aten.masked_scatter.1: {source: ../cases.py:aten_masked_scatter__1, backends: [tosa]}
  aten.masked_scatter.2: {source: ../cases.py:aten_masked_scatter__2, backends: [tosa]}
  aten.max.1: {source: ../cases.py:aten_max__1, backends: [tosa]}
  aten.max.2: {source: ../cases.py:aten_max__2, backends: [tosa]}
  aten.max_pool2d_with_indices.1: {source: ../cases.py:aten_max_pool2d_with_indices__1, backends: [tosa, linalg, stablehlo]}
  aten.max_pool2d_with_indices.2: {source: ../cases.py:aten_max_pool2d_with_indices__2, backends: [tosa, linalg, stablehlo]}
  aten.max_pool3d_with_indices.1: {source: ../cases.py:aten_max_pool3d_with_indices__1, backends: [tosa, linalg, stablehlo]}
  aten.max_pool3d_with_indices.2: {source: ../cases.py:aten_max_pool3d_with_indices__2, backends: [tosa, linalg, stablehlo]}
  aten.min.1: {source: ../cases.py:aten_min__1, backends: [tosa]}
  aten.min.2: {source: ../cases.py:aten_min__2, backends: [tosa]}
  aten.mm.1: {source: ../cases.py:aten_mm__1, backends: [tosa]}
  aten.mm.2: {source: ../cases.py:aten_mm__2, backends: [tosa]}
  aten.native_group_norm.1: {source: ../cases.py:aten_native_group_norm__1, backends: [tosa]}
  aten.native_group_norm.2: {source: ../cases.py:aten_native_group_norm__2, backends: [tosa]}
  aten.native_layer_norm.1: {source: ../cases.py:aten_native_layer_norm__1, backends: [tosa]}
  aten.native_layer_norm.2: {source: ../cases.py:aten_native_layer_norm__2, backends: [tosa]}
  aten.ne.1: {source: ../cases.py:aten_ne__1, backends: [tosa]}
  aten.ne.2: {source: ../cases.py:aten_ne__2, backends: [tosa]}
  aten.ne.3: {source: ../cases.py:aten_ne__3, backends: [tosa]}
  aten.ne.4: {source: ../cases.py:aten_ne__4, backends: [tosa]}
  aten.neg.1: {source: ../cases.py:aten_neg__1, backends: [linalg]}
  aten.neg.2: {source: ../cases.py:aten_neg__2, backends: [linalg]}
  aten.nonzero.1: {source: ../cases.py:aten_nonzero__1, backends: [tosa, stablehlo]}
  aten.nonzero.2: {source: ../cases.py:aten_nonzero__2, backends: [tosa, stablehlo]}
  aten.pow.1: {source: ../cases.py:aten_pow__1, backends: [tosa, linalg]}
  aten.pow.2: {source: ../cases.py:aten_pow__2, backends: [tosa, linalg]}
  aten.pow.3: {source: ../cases.py:aten_pow__3, backends: [tosa, linalg]}
  aten.pow.4: {source: ../cases.py:aten_pow__4, backends: [tosa, linalg]}
  aten.prod.1: {source: ../cases.py:aten_prod__1, backends: [tosa]}
  aten.prod.2: {source: ../cases.py:aten_prod__2, backends: [tosa]}
  aten.prod.3: {source: ../cases.py:aten_prod__3, backends: [tosa]}
  aten.prod.4: {source: ../cases.py:aten_prod__4, backends: [tosa]}
  aten.prod.5: {source: ../cases.py:aten_prod__5, backends: [tosa]}
  aten.reciprocal.1: {source: ../cases.py:aten_reciprocal__1, backends: [stablehlo]}
  aten.reciprocal.2: {source: ../cases.py:aten_reciprocal__2, backends: [stablehlo]}
  aten.reflection_pad1d.1: {source: ../cases.py:aten_reflection_pad1d__1, backends: [tosa]}
  aten.reflection_pad1d.2: {source: ../cases.py:aten_reflection_pad1d__2, backends: [tosa]}
  aten.reflection_pad2d.1: {source: ../cases.py:aten_reflection_pad2d__1, backends: [tosa]}
  aten.reflection_pad2d.2: {source: ../cases.py:aten_reflection_pad2d__2, backends: [tosa]}
  aten.reflection_pad3d.1: {source: ../cases.py:aten_reflection_pad3d__1, backends: [tosa]}
  aten.reflection_pad3d.2: {source: ../cases.py:aten_reflection_pad3d__2, backends: [tosa]}
  aten.relu.1: {source: ../cases.py:aten_relu__1, backends: [tosa]}
  aten.relu.2: {source: ../cases.py:aten_relu__2, backends: [tosa]}
  aten.remainder.1: {source: ../cases.py:aten_remainder__1, backends: [tosa, stablehlo]}
  aten.remainder.2: {source: ../cases.py:aten_remainder__2, backends: [tosa, stablehlo]}
  aten.remainder.3: {source: ../cases.py:aten_remainder__3, backends: [tosa, stablehlo]}
  aten.remainder.4: {source: ../cases.py:aten_remainder__4, backends: [tosa, stablehlo]}
  aten.replication_pad2d.1: {source: ../cases.py:aten_replication_pad2d__1, backends: [tosa]}
  aten.replication_pad2d.2: {source: ../cases.py:aten_replication_pad2d__2, backends: [tosa]}
  aten.replication_pad3d.1: {source: ../cases.py:aten_replication_pad3d__1, backends: [tosa]}
  aten.replication_pad3d.2: {source: ../cases.py:aten_replication_pad3d__2, backends: [tosa]}
  aten.scalar_tensor.1: {source: ../cases.py:aten_scalar_tensor__1, backends: [tosa]}
  aten.scalar_tensor.2: {source: ../cases.py:aten_scalar_tensor__2, backends: [tosa]}
  aten.scatter.1: {source: ../cases.py:aten_scatter__1, backends: [tosa, linalg]}
  aten.scatter.2: {source: ../cases.py:aten_scatter__2, backends: [tosa, linalg]}
  aten.scatter_add.1: {source: ../cases.py:aten_scatter_add__1, backends: [tosa, linalg]}
  aten.scatter_add.2: {source: ../cases.py:aten_scatter_add__2, backends: [tosa, linalg]}
  aten.scatter_reduce.1: {source: ../cases.py:aten_scatter_reduce__1, backends: [tosa, linalg, stablehlo]}
  aten.scatter_reduce.2: {source: ../cases.py:aten_scatter_reduce__2, backends: [tosa, linalg, stablehlo]}
  aten.scatter_reduce.3: {source: ../cases.py:aten_scatter_reduce__3, backends: [tosa, linalg, stablehlo]}
  aten.scatter_reduce.4: {source: ../cases.py:aten_scatter_reduce__4, backends: [tosa, linalg, stablehlo]}
  aten.scatter_reduce.5: {source: ../cases.py:aten_scatter_reduce__5, backends: [tosa, linalg, stablehlo]}
  aten.scatter_reduce.6: {source: ../cases.py:aten_scatter_reduce__6, backends: [tosa, linalg, stablehlo]}
  aten.select_scatter.1: {source: ../cases.py:aten_select_scatter__1, backends: [tosa]}
  aten.select_scatter.2: {source: ../cases.py:aten_select_scatter__2, backends: [tosa]}
  aten.sign.1: {source: ../cases.py:aten_sign__1, backends: [tosa]}
  aten.sign.2: {source: ../cases.py:aten_sign__2, backends: [tosa]}
  aten.sin.1: {source: ../cases.py:aten_sin__1, backends: [linalg, stablehlo]}
  aten.sin.2: {source: ../cases.py:aten_sin__2, backends: [linalg, stablehlo]}
  aten.sinh.1: {source: ../cases.py:aten_sinh__1, backends: [tosa, linalg]}
  aten.sinh.2: {source: ../cases.py:aten_sinh__2, backends: [tosa, linalg]}
  aten.sort.1: {source: ../cases.py:aten_sort__1, backends: [tosa]}
  aten.sort.2: {source: ../cases.py:aten_sort__2, backends: [tosa]}
  aten.sort.3: {source: ../cases.py:aten_sort__3, backends: [tosa]}
  aten.sum.1: {source: ../cases.py:aten_sum__1, backends: [tosa]}
  aten.sum.2: {source: ../cases.py:aten_sum__2, backends: [tosa]}
  aten.sum.3: {source: ../cases.py:aten_sum__3, backends: [tosa]}
  aten.tan.1: {source: ../cases.py:aten_tan__1, backends: [linalg, stablehlo]}
  aten.tan.2: {source: ../cases.py:aten_tan__2, backends: [linalg, stablehlo]}
  aten.tanh.1: {source: ../cases.py:aten_tanh__1, backends: [tosa]}
  aten.tanh.2: {source: ../cases.py:aten_tanh__2, backends: [tosa]}
  aten.topk.1: {source: ../cases.py:aten_topk__1, backends: [tosa]}
  aten.topk.2: {source: ../cases.py:aten_topk__2, backends: [tosa]}
  aten.upsample_bilinear2d.1: {source: ../cases.py:aten_upsample_bilinear2d__1, backends: [tosa]}
  aten.upsample_bilinear2d.2: {source: ../cases.py:aten_upsample_bilinear2d__2, backends: [tosa]}
  aten.upsample_nearest2d.1: {source: ../cases.py:aten_upsample_nearest2d__1, backends: [tosa, stablehlo]}
  aten.upsample_nearest2d.2: {source: ../cases.py:aten_upsample_nearest2d__2, backends: [tosa, stablehlo]}
  aten.var.1: {source: ../cases.py:aten_var__1, backends: [tosa]}
  aten.var.2: {source: ../cases.py:aten_var__2, backends: [tosa]}
  aten.var.3: {source: ../cases.py:aten_var__3, backends: [tosa]}
  aten.var.4: {source: ../cases.py:aten_var__4, backends: [tosa]}
  aten.var.5: {source: ../cases.py:aten_var__5, backends: [tosa]}
  aten.var.6: {source: ../cases.py:aten_var__6, backends: [tosa]}
