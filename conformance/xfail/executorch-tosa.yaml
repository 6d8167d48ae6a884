version: 1
xfail:
  - model: mask_rcnn
    exporter: export
    status: fail
    stage: export
    match: Could not guard on data-dependent expression
    reason: >-
      torch.export cannot follow torchvision's batched_nms, which branches on the number of boxes.
      The recipe static-rcnn gives the model fixed shapes.
    link: https://github.com/pytorch/pytorch/issues/138026

  - model: gpt2
    exporter: export
    status: fail
    stage: convert
    match: Cannot view a tensor with shape
    reason: >-
      torch.export drops the contiguous() after attention. ExecuTorch then decomposes attention into
      ops whose result has other strides, and the view that follows no longer fits.
      The recipe explicit-attention avoids it.
