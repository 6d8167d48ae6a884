version: 1
xfail:
  - model: [mask_rcnn, faster_rcnn]
    exporter: onnx
    status: fail
    stage: export
    match: Could not guard on data-dependent expression
    reason: >-
      torch.export cannot follow torchvision's batched_nms, which branches on the number of boxes.
      The recipe static-rcnn gives the model fixed shapes.
    link: https://github.com/pytorch/pytorch/issues/138026

  - model: [mask_rcnn, faster_rcnn, mask_rcnn_resnet50]
    exporter: onnx-legacy
    status: fail
    stage: compare
    match: baked in by tracing
    reason: >-
      The tracer keeps one side of `if box_sum > 0` in torchvision's box decoding. On an image with
      no proposal, eager returns no detections and the file fails in a reshape. The recipe
      static-rcnn has no such branch.
