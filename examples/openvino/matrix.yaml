version: 1
models:
  vit: ../../models/vit.py:build
  bert: ../../models/bert.py:build
  gpt2: ../../models/gpt2.py:build
  resnet18: ../../models/resnet18.py:build
  mask_rcnn: ../../models/mask_rcnn.py:build
  denoiser: denoiser.py:build
exporters:
  export:
  onnx-legacy: {options: {opset: 17}}
backends: [openvino]
include:
  - {model: denoiser, exporter: export, recipes: [openvino-core-aten]}
