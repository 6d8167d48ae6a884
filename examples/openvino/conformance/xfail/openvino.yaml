version: 1
xfail:
  - model: denoiser
    exporter: export
    status: fail
    stage: convert
    ops: [aten.softshrink]
    reason: OpenVINO's PyTorch frontend has no conversion rule for softshrink.

  - model: mask_rcnn
    exporter: export
    status: fail
    stage: export
    match: Could not guard on data-dependent expression
    reason: torch.export stops where batched_nms tests a size that depends on the data.

  - model: mask_rcnn
    exporter: onnx-legacy
    status: fail
    stage: convert
    match: "Conversion is failed for: Loop"
    reason: >-
      OpenVINO's ONNX frontend reads an out-of-range dimension while it converts the Loop that
      pastes the masks into the image.
