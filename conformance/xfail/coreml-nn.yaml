version: 1
xfail:
  - model: [mask_rcnn, faster_rcnn]
    exporter: export
    status: fail
    stage: export
    match: Could not guard on data-dependent expression
    reason: >-
      torch.export cannot follow batched_nms, which branches on a box count that only the data
      knows. The recipe static-rcnn has no such branch.
    link: https://github.com/pytorch/pytorch/issues/138026

  # No `ops`: they follow torchvision's tracing code, which differs between versions.
  - model: [mask_rcnn, faster_rcnn]
    exporter: trace
    status: fail
    stage: convert
    match: op 'torchvision::roi_align' not implemented
    reason: >-
      coremltools has no translation for roi_align. Behind it, its scatter refuses the pooler's
      shapes, and batched_nms becomes a cond whose branches differ in type. The recipe static-rcnn
      uses none of them.
    link: https://github.com/apple/coremltools/issues/1793

  - model: vit
    exporter: trace
    status: fail
    stage: export
    match: only the second has aten::_native_multi_head_attention
    reason: >-
      torch checks a trace without gradients, where nn.MultiheadAttention takes a fused path that
      the trace did not. The recipe no-attention-fast-path turns that path off.

  - model: bert
    exporter: export
    status: fail
    stage: convert
    ops: [aten.__and__, aten.new_ones]
    reason: >-
      coremltools has no translation for new_ones, nor in an export for &, from which transformers
      builds the attention mask. The recipe coreml-decompose replaces both.
    link: https://github.com/apple/coremltools/pull/2668

  - model: [gpt2, gpt2_decode_tiny]
    exporter: export
    status: fail
    stage: convert
    ops: [aten.__and__, aten.alias, aten.new_ones]
    reason: >-
      coremltools has no translation for new_ones and &, which build the causal mask, nor for the
      alias that a slice of all logits becomes. The recipe coreml-decompose replaces all three.
    link: https://github.com/apple/coremltools/pull/2668

  - model: [bert, gpt2, gpt2_decode_tiny]
    exporter: trace
    status: fail
    stage: convert
    ops: [aten.new_ones]
    reason: >-
      coremltools has no translation for new_ones, with which transformers starts the attention
      mask. The recipe coreml-new-ones registers one.
    link: https://github.com/apple/coremltools/pull/2668
