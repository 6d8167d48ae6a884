"""The built-in rewrites, in the order in which the search tries them. It imports no torch."""

from typing import Any

from torch_conformance.contracts.rewrite import Rewrite


def _ops(names: str) -> tuple[str, ...]:
    return tuple(name if "." in name else f"aten.{name}" for name in names.split())


def _rewrite(
    name: str, form: str, ops: str, summary: str, *, assumption: str, within: str = "", **more: Any
) -> Rewrite:
    return Rewrite(
        name,
        summary=summary,
        assumption=assumption,
        form=f"{__package__}.{form}",
        ops=_ops(ops),
        within=_ops(within),
        **more,
    )


def _each(*patterns: str) -> str:
    """The ops for one, two and three axes."""
    return " ".join(pattern.format(axes) for pattern in patterns for axes in (1, 2, 3))


#: The assumption of a form that gives the op's results for all operands that the op takes.
_NONE = ""
#: Where PyTorch's own kernels differ in what they make of an infinity.
_FINITE = "the operands are finite, or else the result is NaN"
_PROOFS = "torch_conformance.recipes.proofs.assumptions"
_CONVOLUTIONS = _each("conv{}d", "conv_transpose{}d")
_INTERPOLATIONS = "upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d"

FOLD = Rewrite(
    "fold-constants",
    summary="Computes ahead of time what depends on weights and constants alone.",
    form="",
    assumption=_NONE,
)
COMPLEX = _rewrite(
    "complex-as-pairs",
    "complex_numbers:as_pairs",
    "",
    "Holds each complex value, inputs and outputs too, as two reals in a last dimension, and does "
    "a Fourier transform as a product with a table.",
    condition=f"{__package__}.complex_numbers:involves_complex",
    cost="a transform of length n takes n * n steps and a table of that size, not n log n",
    assumption=_FINITE,
    checks_assumption=True,
)
DECOMPOSE = _rewrite(
    "decompose",
    "generic:decompose",
    "",
    "Replaces {op} by the ops that PyTorch, or the op's own library, defines it with.",
    takes_op=True,
    assumption=_NONE,
    widens=False,
)


def _limit_rank(limit: int) -> Rewrite:
    return _rewrite(
        f"limit-rank-{limit}",
        f"rank:within_{limit}",
        "",
        f"Merges dimensions, so that no tensor has more than {limit}.",
        condition=f"{__package__}.rank:exceeds_{limit}",
        assumption=_NONE,
        widens=False,
    )


_ARITHMETIC = (
    _rewrite(
        "multiply-out-powers",
        "arithmetic:multiplied_power",
        "pow square",
        "Multiplies out whole-number powers.",
        assumption=_NONE,
    ),
    _rewrite(
        "power-of-magnitude",
        "arithmetic:power_of_magnitude",
        "pow",
        "Raises the magnitude of the base to the power, and puts the sign back.",
        assumption=_NONE,
    ),
    _rewrite(
        "floor-by-truncation",
        "arithmetic:floor_by_truncation",
        "remainder fmod div floor_divide",
        "Divides towards zero, and corrects the quotient or remainder where the signs differ.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "divide-by-estimates",
        "arithmetic:division_by_estimates",
        "remainder fmod div floor_divide",
        "Divides integers exactly on a backend that divides them as floats, by correcting the "
        "quotient with products.",
        assumption=_NONE,
    ),
    _rewrite(
        "logarithms-without-overflow",
        "arithmetic:without_overflow",
        "log_sigmoid softplus logaddexp logaddexp2",
        "Writes logsigmoid, softplus and logaddexp so that no exponential overflows or vanishes.",
        assumption=_NONE,
    ),
    _rewrite(
        "tails-of-erf",
        "ranges:tails_of_erf",
        "erfc special_erfc special_erfcx special_ndtr special_log_ndtr",
        "Computes erfc, erfcx, ndtr and log_ndtr by a polynomial, since 1 - erf cancels.",
        assumption=_NONE,
    ),
    _rewrite(
        "reduce-angles",
        "arithmetic:reduced_angle",
        "sin cos tan",
        "Takes whole turns off an angle exactly, and uses a series for the sine of a small one.",
        assumption=_NONE,
    ),
    _rewrite(
        "by-exp-and-log",
        "arithmetic:by_exp_and_log",
        "expm1 log1p log2 log10 elu tanh sinh cosh asinh acosh atanh",
        "Writes hyperbolic functions and their kin with exp and log, and a series near zero.",
        assumption=_NONE,
    ),
    _rewrite(
        "by-atan",
        "arithmetic:by_atan",
        "atan2 asin acos",
        "Writes atan2, asin and acos with atan, and chooses the quadrant by comparing.",
        assumption=_NONE,
    ),
    _rewrite(
        "negate-by-product",
        "arithmetic:negation_by_product",
        "neg",
        "Negates by multiplying by -1.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "reciprocal-by-division",
        "arithmetic:reciprocal_by_division",
        "reciprocal",
        "Computes 1 / x as a division.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "clamp-by-comparison",
        "arithmetic:by_comparison",
        "clamp clip clamp_min clamp_max hardtanh relu relu6 sign",
        "Writes clamp, relu and sign as comparisons.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "masks-by-logic",
        "arithmetic:masks_by_logic",
        "bitwise_and bitwise_or bitwise_xor bitwise_not __and__ __or__ __xor__ mul maximum minimum",
        "Uses logical ops for &, |, ^, ~ and * on booleans.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "masks-by-arithmetic",
        "arithmetic:masks_by_arithmetic",
        "logical_and logical_or logical_xor logical_not",
        "Does logical ops by adding floats and comparing the sum.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "cast-by-comparison",
        "arithmetic:cast_by_comparison",
        "_to_copy to",
        "Casts to bool by comparing with zero, and from bool by choosing 0 or 1.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "cast-through-int32",
        "arithmetic:cast_through_int32",
        "_to_copy to",
        "Casts a float to uint8 by way of int32, for a backend that takes uint8 to be signed.",
        assumption=_NONE,
        widens=False,
    ),
)

_MOVEMENT = (
    _rewrite(
        "drop-assertions",
        "generic:nothing",
        "_assert_async _assert_scalar sym_constrain_range sym_constrain_range_for_size",
        "Removes the checks that the program makes as it runs.",
        assumption="each check is the model's own, so PyTorch has no answer where it fails",
        proof=f"{_PROOFS}:check_is_the_models_own",
        widens=False,
    ),
    _rewrite(
        "constant-by-shape",
        "movement:constant_by_shape",
        "zeros_like ones_like full_like empty_like new_zeros new_ones new_full new_empty",
        "Makes a constant of a tensor that takes only its shape or type from another.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "copy-by-expanding",
        "movement:copy_by_expanding",
        "copy fill",
        "Writes a copy into a whole tensor as a cast and a broadcast.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "pad-by-concatenation",
        "movement:padding_by_concatenation",
        "pad constant_pad_nd " + _each("reflection_pad{}d", "replication_pad{}d"),
        "Pads by concatenating the border, and crops by slicing.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "move-by-slices",
        "movement:by_slices",
        "roll flip unfold slice_scatter select_scatter cat split_with_sizes",
        "Writes roll, flip, unfold, split and writes to a slice as slices and concatenations.",
        within="split chunk",
        # ExecuTorch's verifier takes len() of a split's first part, which fixes that dimension.
        removes=("*Attempted to resize a*", "*allocates without end*"),
        needs=("aten.split*", "aten.chunk", "aten.copy_", "aten.fill_", "aten.slice_scatter"),
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "repeat-by-expanding",
        "movement:repeat_by_expanding",
        "repeat repeat_interleave",
        "Repeats by broadcasting, one dimension at a time.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "triangle-by-mask",
        "movement:triangle_by_mask",
        "tril triu",
        "Takes a triangle with a constant mask.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "flat-lookup",
        "indexing:flat_lookup",
        "index _unsafe_index gather index_select embedding",
        "Reads by index as a lookup of rows in a matrix.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "masked-write-by-select",
        "indexing:masked_write_by_select",
        "index_put masked_scatter",
        "Writes through a boolean mask by choosing between the old and the new value.",
        assumption=_NONE,
        widens=False,
    ),
)

_REDUCTIONS = (
    _rewrite(
        "any-by-maximum",
        "reductions:any_by_maximum",
        "any all _is_any_true _is_all_true",
        "Writes any and all as a maximum and a minimum.",
        assumption=_NONE,
    ),
    _rewrite(
        "reduce-one-dimension",
        "reductions:one_dimension_at_a_time",
        "sum mean amax amin max min",
        "Reduces one dimension at a time.",
        assumption=_NONE,
    ),
    _rewrite(
        "sum-by-scan",
        "reductions:sum_by_scan",
        "sum",
        "Takes the end of a running sum, for a backend that sums int64 in float64.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "variance-by-means",
        "reductions:variance_by_means",
        "var std var_mean std_mean",
        "Computes a variance from the mean and the squared distances to it.",
        assumption=_NONE,
    ),
    _rewrite(
        "norm-by-sums",
        "reductions:norm_by_sums",
        "linalg_vector_norm",
        "Writes a vector norm as a sum of powers.",
        within="norm linalg_norm",
        assumption=_NONE,
    ),
    _rewrite(
        "product-by-halving",
        "reductions:product_by_halving",
        "prod",
        "Multiplies the two halves of a dimension until one element is left.",
        assumption=_NONE,
    ),
    _rewrite(
        "argmax-by-comparison",
        "reductions:argmax_by_comparison",
        "argmax argmin max min",
        "Finds the first place at which a row has its largest or smallest value.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "extremes-with-nan",
        "ranges:extreme_with_nan",
        "amax amin",
        "Makes a maximum or minimum NaN where an element is, for a backend that skips NaN.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "vectors-as-matrices",
        "shielding:vectors_as_matrices",
        "matmul mv dot",
        "Gives a matrix product a row or a column in place of a vector.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "one-hot-by-comparison",
        "reductions:one_hot_by_comparison",
        "one_hot",
        "Compares each index with the numbers of the classes.",
        assumption=_NONE,
    ),
)

_LAYERS = (
    _rewrite(
        "unroll-recurrence",
        "layers:unrolled",
        "lstm gru rnn_tanh rnn_relu",
        "Writes a recurrent layer out step by step. The graph grows with the sequence's length.",
        assumption=_NONE,
    ),
    _rewrite(
        "explicit-attention",
        "layers:explicit_attention",
        "scaled_dot_product_attention",
        "Writes attention as two matrix products and a softmax, without infinities.",
        # Where a backend decomposes twice, the first time turns each reshape back into a view.
        removes=("*Cannot view a tensor with shape*",),
        assumption=_FINITE,
        checks_assumption=True,
    ),
    _rewrite(
        "explicit-norms",
        "layers:explicit_norm",
        "layer_norm group_norm instance_norm rms_norm batch_norm "
        "_native_batch_norm_legit_no_training",
        "Writes a norm layer as means, a scale and a shift.",
        assumption=_NONE,
    ),
    _rewrite(
        "max-pool-by-slices",
        "windows:max_pool_by_slices",
        _each("max_pool{}d", "max_pool{}d_with_indices"),
        "Pools as the maximum of shifted slices, one axis at a time.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "average-pool-by-slices",
        "windows:average_pool_by_slices",
        _each("avg_pool{}d"),
        "Pools as the sum of shifted slices, divided by a constant.",
        assumption=_NONE,
    ),
    _rewrite(
        "adaptive-max-pool-by-slices",
        "resizing:adaptive_max_pool_by_slices",
        _each("adaptive_max_pool{}d"),
        "Takes the maximum of each window's slice.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "nearest-by-lookup",
        "resizing:nearest_by_lookup",
        _each("upsample_nearest{}d", "_upsample_nearest_exact{}d"),
        "Resizes to the nearest neighbour by looking up indices along each axis.",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "resize-by-lookup",
        "resizing:resize_by_lookup",
        _INTERPOLATIONS,
        "Resizes by looking up each result's neighbours and weighing them, one axis at a time.",
        assumption=_NONE,
    ),
    _rewrite(
        "sample-by-lookup",
        "sampling:grid_by_lookup",
        "grid_sampler grid_sampler_2d grid_sampler_3d",
        "Samples an image or a volume by looking up the corners around each point.",
        assumption=_FINITE,
        checks_assumption=True,
    ),
    _rewrite(
        "regions-by-lookup",
        "sampling:regions_by_lookup",
        "torchvision.roi_align",
        "Does RoIAlign with a fixed sampling ratio by looking up the corners around each sample.",
        assumption=_FINITE,
        checks_assumption=True,
    ),
    _rewrite(
        "fold-by-sums",
        "windows:fold_by_sums",
        "col2im",
        "Adds overlapping patches up as shifted and padded copies.",
        assumption=_NONE,
    ),
    _rewrite(
        "convolution-in-2d",
        "windows:convolution_in_2d",
        "convolution",
        "Writes a 1-d convolution as a 2-d one, and a 3-d one as a sum of 2-d ones.",
        removes=("*XNNPACK reshape only supports 1 dynamic dimension*",),
        needs=("aten.conv1d",),
        within=_CONVOLUTIONS,
        assumption=_NONE,
    ),
)

_ANY_OP = (
    _rewrite(
        "plain-operands",
        "generic:plain_operands",
        "",
        "Gives {op} tensors of one type in place of numbers, mixed types and alpha.",
        takes_op=True,
        assumption=_NONE,
    ),
    DECOMPOSE,
    _rewrite(
        "positive-dims",
        "generic:positive_dimensions",
        "",
        "Counts the dimensions of {op} from the front.",
        takes_op=True,
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "scalars-as-vectors",
        "shielding:without_scalars",
        "",
        "Gives {op} vectors of one element in place of numbers and tensors with no dimension.",
        takes_op=True,
        assumption=_NONE,
    ),
    _rewrite(
        "in-int32",
        "generic:in_int32",
        "",
        "Does {op} on booleans and integers in int32.",
        takes_op=True,
        assumption="the op's integers fit int32",
        proof=f"{_PROOFS}:op_fits_int32",
        widens=False,
    ),
    _rewrite(
        "in-float32",
        "generic:in_float32",
        "",
        "Does {op} in float32.",
        takes_op=True,
        assumption="the op's integers are below 2**24, and it does not compute in float64",
        proof=f"{_PROOFS}:op_fits_float32",
        widens=False,
    ),
)

#: They multiply work or memory, so the search tries them last.
_COSTLY = (
    _rewrite(
        "resize-by-matrices",
        "resizing:resize_by_matrices",
        f"{_INTERPOLATIONS} _upsample_bilinear2d_aa _upsample_bicubic2d_aa "
        + _each("adaptive_avg_pool{}d", "_adaptive_avg_pool{}d"),
        "Resizes or pools by multiplying each axis with a matrix.",
        cost="each output reads a whole row of the input three times, not only its neighbours",
        assumption=_NONE,
    ),
    _rewrite(
        "move-by-index-table",
        "movement:by_index_table",
        "as_strided as_strided_scatter diagonal diagonal_scatter diag_embed unfold im2col slice "
        "slice_scatter pixel_shuffle pixel_unshuffle channel_shuffle permute repeat",
        "Moves elements by looking them up in a table of indices.",
        cost="the table has an index for each element of the result",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "transposed-as-plain-convolution",
        "windows:transposed_as_plain",
        "convolution",
        "Writes a transposed convolution as a plain one over an input spread out with zeros.",
        within=_CONVOLUTIONS,
        cost="the work is multiplied by the product of the strides",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "convolution-by-group",
        "windows:convolution_by_group",
        "convolution",
        "Does a grouped convolution one group at a time.",
        within=_CONVOLUTIONS,
        cost="one convolution for each group",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "convolution-by-matmul",
        "windows:convolution_by_matmul",
        "convolution",
        "Writes a convolution as a matrix product with the input's patches.",
        within=_CONVOLUTIONS,
        cost="the input is copied once for each place in the kernel",
        assumption=_NONE,
    ),
    _rewrite(
        "scan-by-doubling",
        "reductions:scan_by_doubling",
        "cumsum cumprod cummax cummin logcumsumexp",
        "Does a running sum, product or extreme by combining shifted copies.",
        cost="log2(n) passes over n elements, not one",
        assumption=_NONE,
    ),
    _rewrite(
        "topk-by-maxima",
        "reductions:topk_by_maxima",
        "topk",
        "Takes the largest element k times, for k up to 8.",
        cost="k passes over each row",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "sort-by-counting",
        "reductions:sort_by_counting",
        "sort argsort topk",
        "Sorts by counting, for each element, those that go before it.",
        cost="n * n comparisons for a row of n",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "search-by-counting",
        "reductions:search_by_counting",
        "bucketize searchsorted",
        "Finds a value's bucket by counting the edges below it.",
        cost="each value is compared with every edge",
        assumption=_NONE,
    ),
    _rewrite(
        "histogram-by-comparison",
        "reductions:histogram_by_comparison",
        "histc",
        "Counts the values in each bin by comparing.",
        cost="each value is compared with every bin",
        assumption=_NONE,
    ),
    _rewrite(
        "distances-by-differences",
        "reductions:distances_by_differences",
        "cdist _cdist_forward pdist _pdist_forward",
        "Computes distances from the differences of all pairs.",
        cost="it holds a vector for each pair, not a number",
        assumption=_NONE,
    ),
    _rewrite(
        "integer-matmul",
        "reductions:integer_matmul",
        "mm bmm addmm",
        "Multiplies integer matrices elementwise and sums.",
        within="matmul",
        cost="it holds all n * k * m products",
        assumption=_NONE,
    ),
    _rewrite(
        "triangular-by-substitution",
        "layers:triangular_by_substitution",
        "linalg_solve_triangular",
        "Solves a triangular system one row at a time.",
        cost="the graph has a step for each row",
        assumption=_NONE,
    ),
    _rewrite(
        "determinant-by-elimination",
        "ranges:determinant_by_elimination",
        "logdet slogdet linalg_slogdet _linalg_slogdet linalg_det _linalg_det",
        "Computes a determinant or its logarithm by Gaussian elimination, for up to 128 rows.",
        cost="the graph has a step for each row",
        assumption=_FINITE,
        checks_assumption=True,
    ),
    _rewrite(
        "dense-scatter",
        "indexing:dense_scatter",
        "scatter scatter_add scatter_reduce index_put _unsafe_index_put index_add index_copy "
        "index_fill",
        "Writes by index by comparing every index with every place.",
        cost="places * indices comparisons, not one step for each index",
        assumption=_NONE,
    ),
    _rewrite(
        "dense-bags",
        "indexing:dense_bags",
        "embedding_bag _embedding_bag _embedding_bag_forward_only",
        "Sums an embedding bag with a matrix that says which index is in which bag.",
        cost="the work is multiplied by three times the number of bags",
        assumption=_NONE,
    ),
    _rewrite(
        "dense-grouped-matmul",
        "indexing:dense_grouped_matmul",
        "_grouped_mm transformers.grouped_mm_fallback",
        "Multiplies every row with every group's matrix, and keeps its own group's result.",
        cost="the work is multiplied by the number of groups",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "lookup-by-comparison",
        "indexing:lookup_by_comparison",
        "index_select",
        "Looks an index up by comparing it with every place.",
        cost="each lookup reads the whole dimension",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "lookup-in-copy",
        "sampling:lookup_in_copy",
        "index index_select gather",
        "Looks up in a copy of a vector, since IREE cannot do so in a column of a matrix.",
        removes=("*LLVM Translation failed for operation: builtin.unrealized_conversion_cast*",),
        backends=("linalg", "stablehlo"),
        cost="the vector is copied twice",
        assumption=_NONE,
        widens=False,
    ),
    _rewrite(
        "both-branches",
        "generic:both_branches",
        "higher_order.cond",
        "Runs both branches of a torch.cond, and chooses between their results.",
        cost="the work of both branches",
        assumption="each branch can run on the other's inputs, or else the call fails",
        checks_assumption=True,
    ),
    _rewrite(
        "full-operands",
        "generic:full_operands",
        "",
        "Gives {op} operands of the result's shape, which no optimizer takes for 0 or 1.",
        takes_op=True,
        cost="a number becomes a constant of the result's size",
        assumption=_NONE,
    ),
    _rewrite(
        "keep-apart",
        "shielding:kept_apart",
        "",
        "Puts an idle op before and after {op}, so that no optimizer fuses it with its neighbours.",
        takes_op=True,
        cost="one more pass over each operand and result",
        assumption=_NONE,
        widens=False,
    ),
)

REWRITES = (
    *(FOLD, COMPLEX, _limit_rank(6), _limit_rank(5)),
    *(*_ARITHMETIC, *_MOVEMENT, *_REDUCTIONS, *_LAYERS, *_ANY_OP),
    _limit_rank(4),
    *_COSTLY,
)
