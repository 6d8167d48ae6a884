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
    match: "'torch.vtensor.literal'"
    reason: >-
      The graph holds an empty constant, and TOSA has no tensors without elements.

  - model: mask_rcnn_backbone
    exporter: [export, onnx, onnx-legacy]
    status: fail
    stage: convert
    ops: [aten.upsample_nearest2d]
    reason: >-
      torch-mlir has no TOSA lowering for the op that the FPN's nearest-neighbour upsampling
      becomes. From export, the recipe decompose-upsampling replaces it.

  - model: vit
    exporter: export
    precision: [float32, float16]
    status: fail
    stage: compile
    ops: [aten.layer_norm, aten.scaled_dot_product_attention]
    reason: >-
      torch-mlir lowers layer norm's variance and attention's softmax through float64, which TOSA
      lacks. The recipe tosa-float32 narrows it.

  - model: vit
    exporter: export
    precision: bfloat16
    status: fail
    stage: compile
    ops: [aten.add, aten.cat, aten.conv2d, aten.expand, aten.gelu, aten.layer_norm, aten.linear, aten.permute, aten.reshape, aten.scaled_dot_product_attention, aten.select, aten.squeeze, aten.transpose, aten.unsqueeze, aten.view]
    reason: >-
      TOSA has bfloat16 only as an extension, which the recipe tosa-bfloat16 adds to the target.

  - model: vit_base
    exporter: export
    status: fail
    stage: compile
    ops: [aten.arange, aten.cat, aten.ge, aten.layer_norm, aten.scaled_dot_product_attention, aten.unsqueeze]
    reason: >-
      torch-mlir lowers layer norm and softmax through float64, keeps the attention mask's indices
      as int64 and leaves an arith.constant. The recipes tosa-float32 and tosa-int32 mend all three.

  - model: vit
    exporter: onnx
    status: fail
    stage: compile
    ops: [aten.cat]
    reason: >-
      torch-mlir leaves an arith.constant in the module, which a TOSA file cannot hold. The recipe
      tosa-constants converts it.
    link: https://github.com/llvm/llvm-project/pull/168370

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
    status: fail
    stage: convert
    ops: [non-persistent buffer]
    reason: >-
      torch-mlir's importer looks for buffers only in the state dict, and BERT's position and token
      type ids are not persistent. The recipe persistent-buffers puts them there.
    link: https://github.com/llvm/torch-mlir/issues/4744

  - model: [gpt2, gpt2_base]
    exporter: export
    status: fail
    stage: convert
    ops: [aten.view]
    reason: >-
      torch's decomposition of scaled_dot_product_attention gives its result other strides than the
      op's, which breaks the view that follows. The recipe reshape-views avoids it.
    link: https://github.com/pytorch/pytorch/issues/136543

  - model: bert
    exporter: onnx
    status: fail
    stage: compile
    ops: [aten.embedding, aten.expand, aten.gather, aten.index, aten.to, onnx.Constant]
    reason: torch-mlir keeps token ids and indices as int64, which TOSA 1.0 lacks. The recipe tosa-int32 narrows them.

  - model: bert
    exporter: onnx-legacy
    status: fail
    stage: compile
    ops: [aten.embedding, aten.expand, aten.gather, aten.ge, aten.index, aten.to, onnx.Constant]
    reason: torch-mlir keeps token ids and indices as int64, which TOSA 1.0 lacks. The recipe tosa-int32 narrows them.

  - model: gpt2
    exporter: onnx
    status: fail
    stage: compile
    ops: [aten.embedding, aten.index, aten.to]
    reason: torch-mlir keeps token ids and indices as int64, which TOSA 1.0 lacks. The recipe tosa-int32 narrows them.

  - model: gpt2
    exporter: onnx-legacy
    status: fail
    stage: compile
    ops: [aten.embedding, aten.index, aten.le, aten.to]
    reason: torch-mlir keeps token ids and indices as int64, which TOSA 1.0 lacks. The recipe tosa-int32 narrows them.

  - model: [gpt2_decode_tiny, gpt2_decode]
    exporter: export
    status: fail
    stage: compile
    ops: [aten.arange, aten.embedding, aten.index, aten.layer_norm, aten.le, aten.scaled_dot_product_attention, aten.unsqueeze, aten.view]
    reason: >-
      torch-mlir keeps token ids and indices as int64, and lowers layer norm and softmax through
      float64. TOSA 1.0 has neither: the recipes tosa-int32 and tosa-float32 narrow them.

  - model: gpt2_decode_tiny
    exporter: onnx
    status: fail
    stage: compile
    ops: [aten.embedding, aten.index, aten.to]
    reason: torch-mlir keeps token ids and indices as int64, which TOSA 1.0 lacks. The recipe tosa-int32 narrows them.

  - model: gpt2_decode_tiny
    exporter: onnx-legacy
    status: fail
    stage: convert
    ops: [aten.view]
    reason: >-
      The Reshape after attention's projection is imported with a dynamic batch size that later
      turns out to be static. torch-mlir's lowering cannot reconcile the two types.
