# What is crossed with what. docs/matrix.md describes the keys.
version: 1

models:
  mask_rcnn: models/mask_rcnn.py:build
  mask_rcnn_backbone: models/mask_rcnn.py:backbone
  mask_rcnn_box_head: models/mask_rcnn.py:box_head
  mask_rcnn_mask_head: models/mask_rcnn.py:mask_head
  faster_rcnn: models/faster_rcnn.py:build
  vit: models/vit.py:build
  bert: models/bert.py:build
  gpt2: models/gpt2.py:build
  resnet18: models/resnet18.py:build
  mobilenet_v3: models/mobilenet_v3.py:build
  attention_scores: models/attention_scores.py:build

exporters:
  export:
  onnx:
  onnx-legacy: {options: {opset: 17}}
  script:
  trace:

backends:
  tosa:
  linalg:
  stablehlo:
  onnxruntime:
  coreml:
  coreml-nn:
  libtorch:
  aoti: {tags: nightly}  # It compiles for half a minute a cell.
