version: 1
xfail:
  - model: [mask_rcnn, faster_rcnn]
    exporter: [export, onnx]
    status: fail
    stage: export
    match: Could not guard on data-dependent expression
    reason: >-
      torch.export cannot follow torchvision's batched_nms, which branches on the number of boxes.
      The recipe static-rcnn gives the model fixed shapes.
    link: https://github.com/pytorch/pytorch/issues/138026

  - model: mask_rcnn
    exporter: onnx-legacy
    status: fail
    stage: convert
    match: failed to legalize unresolved materialization
    reason: >-
      The ONNX Loop that pastes masks starts from an empty tensor and grows it. torch-mlir cannot
      convert a loop whose carried value changes its type.

  - model: faster_rcnn
    exporter: onnx-legacy
    status: fail
    stage: convert
    match: "'torch.runtime.assert'"
    reason: >-
      torch-mlir guards the Resize of the input image with a run-time assertion, for which it has no
      StableHLO lowering.

  - model: mask_rcnn_backbone
    exporter: [export, onnx, onnx-legacy]
    status: fail
    stage: convert
    ops: [aten.upsample_nearest2d]
    reason: >-
      torch-mlir has no StableHLO lowering for the FPN's nearest-neighbour upsampling; its message
      blames the constant that holds the size. From export, the recipe decompose-upsampling replaces
      it.
    link: https://github.com/llvm/torch-mlir/issues/3821

  - model: vit
    exporter: onnx-legacy
    status: fail
    stage: convert
    ops: [aten.transpose]
    reason: >-
      ONNX's shape inference finds no rank for the reshape that splits query, key and value.
      torch-mlir imports that tensor with rank 0, and then cannot transpose it.
    link: https://github.com/llvm/torch-mlir/issues/3593

  - model: bert
    exporter: export
    status: fail
    stage: convert
    ops: [non-persistent buffer]
    reason: >-
      torch-mlir's importer looks for buffers only in the state dict, and BERT's position and token
      type ids are not persistent. The recipe persistent-buffers puts them there.
    link: https://github.com/llvm/torch-mlir/issues/4744

  - model: gpt2
    exporter: export
    status: fail
    stage: convert
    ops: [aten.view]
    reason: >-
      torch's decomposition of scaled_dot_product_attention gives its result other strides than the
      op's, which breaks the view that follows. The recipe reshape-views avoids it.
    link: https://github.com/pytorch/pytorch/issues/136543

  - model: gpt2_decode_tiny
    exporter: onnx-legacy
    status: fail
    stage: convert
    ops: [aten.view]
    reason: >-
      The Reshape after attention's projection is imported with a dynamic batch size that later
      turns out to be static. torch-mlir's lowering cannot reconcile the two types.
