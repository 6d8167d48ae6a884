"""The Core ATen ops that the suite leaves out, and why."""

REASONS = {
    "only training calls it": [
        "_adaptive_avg_pool2d_backward",
        "avg_pool2d_backward",
        "convolution_backward",
        "embedding_dense_backward",
        "max_pool2d_with_indices_backward",
        "native_group_norm_backward",
        "native_layer_norm_backward",
    ],
    "OpInfo has no sample of it": ["col2im"],
    "its result is random": ["native_dropout", "rand", "randn", "randperm"],
    "its result is uninitialised memory": ["empty", "empty_strided", "resize_"],
    "it is a constant in a graph of static shapes": [
        "sym_is_contiguous",
        "sym_numel",
        "sym_size",
        "sym_storage_offset",
        "sym_stride",
    ],
}
EXCLUDED = {op for ops in REASONS.values() for op in ops}
