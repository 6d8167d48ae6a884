version: 1
xfail:
  - model: [mask_rcnn, faster_rcnn, mask_rcnn_resnet50]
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
    ops: [aten.reshape, torchvision.roi_align]
    reason: >-
      torch-mlir lowers a Reshape of the region proposal network, whose input it has typed with a
      dimension of size 0, to an invalid tensor.collapse_shape.

  - model: vit
    exporter: onnx-legacy
    status: fail
    stage: convert
    ops: [aten.transpose]
    reason: >-
      ONNX's shape inference finds no rank for the reshape that splits query, key and value.
      torch-mlir imports that tensor with rank 0, and then cannot transpose it.
    link: https://github.com/llvm/torch-mlir/issues/3593

  - model: [bert, bert_base]
    exporter: export
    precision: [float32, float16, bfloat16]
    shapes: [static, dynamic]
    status: fail
    stage: convert
    ops: [non-persistent buffer]
    reason: >-
      torch-mlir's importer looks for buffers only in the state dict, and BERT's position and token
      type ids are not persistent. The recipe persistent-buffers puts them there.
    link: https://github.com/llvm/torch-mlir/issues/4744

  - model: [gpt2, gpt2_base]
    exporter: export
    shapes: [static, dynamic]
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
