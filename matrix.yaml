# What is crossed with what. docs/matrix.md describes the keys, and docs/recipes.md the recipes.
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
  gpt2_decode_tiny: models/gpt2.py:decode
  resnet18: models/resnet18.py:build
  mobilenet_v3: models/mobilenet_v3.py:build
  attention_scores: models/attention_scores.py:build

  bert_base:
    source: models/bert.py:pretrained
    <<: &full_size
      tags: nightly
      timeout: 1800
      exporters: [export, onnx]
      backends: [tosa, linalg, onnxruntime, coreml]
  gpt2_base: {source: "models/gpt2.py:pretrained", <<: *full_size}
  gpt2_decode: {source: "models/gpt2.py:pretrained_decode", <<: *full_size}
  vit_base: {source: "models/vit.py:pretrained", <<: *full_size}
  mask_rcnn_resnet50:
    source: models/mask_rcnn.py:pretrained
    <<: *full_size
    exporters: [export, onnx-legacy]
    timeout: 7200  # TOSA's reference model takes six minutes a call.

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
  executorch: {tags: nightly}
  executorch-tosa: {tags: nightly, timeout: 1800}
  ethos-u: {tags: nightly, timeout: 1800}
  openvino: {tags: nightly}
  litert: {tags: nightly}

exclude:
  # The backends for devices get the four mission models and the two classifiers.
  - model:
      - mask_rcnn_backbone
      - mask_rcnn_box_head
      - mask_rcnn_mask_head
      - faster_rcnn
      - gpt2_decode_tiny
      - attention_scores
    backend: [executorch, executorch-tosa, openvino, litert]
  - {exporter: [onnx, onnx-legacy], backend: openvino}
  # The tiny models cover the way through ONNX into torch-mlir.
  - model: [bert_base, gpt2_base, gpt2_decode, vit_base, mask_rcnn_resnet50]
    exporter: [onnx, onnx-legacy]
    backend: [tosa, linalg]

include:
  # The R-CNNs
  - model: [mask_rcnn, faster_rcnn, mask_rcnn_resnet50]
    exporter: export
    backend: [linalg, aoti]
    recipes: static-rcnn
  - model: [mask_rcnn, faster_rcnn]
    exporter: export
    backend: stablehlo
    recipes: [static-rcnn, decompose-upsampling]
  - model: [mask_rcnn, faster_rcnn, mask_rcnn_resnet50]
    exporter: export
    backend: tosa
    recipes: [static-rcnn, decompose-upsampling, tosa-int32]
  - model: [mask_rcnn, faster_rcnn]
    exporter: onnx
    backend: onnxruntime
    recipes: static-rcnn
  - {model: mask_rcnn_resnet50, exporter: onnx-legacy, backend: onnxruntime, recipes: static-rcnn}
  - model: [mask_rcnn, faster_rcnn, mask_rcnn_resnet50]
    exporter: export
    backend: coreml
    recipes: &rcnn_coreml [static-rcnn, coreml-mask-operators, coreml-reciprocal]
  - {model: mask_rcnn, exporter: trace, backend: coreml, recipes: *rcnn_coreml}
  - {model: [mask_rcnn, faster_rcnn], backend: libtorch, recipes: torchvision-ops}
  - model: mask_rcnn_backbone
    exporter: export
    backend: [tosa, stablehlo]
    recipes: decompose-upsampling

  # ViT
  - {model: vit, exporter: export, backend: tosa, recipes: tosa-float32}
  - {model: vit_base, exporter: export, backend: tosa, recipes: [tosa-float32, tosa-int32]}
  - {model: vit, exporter: onnx, backend: tosa, recipes: tosa-constants}
  - {model: vit, exporter: trace, backend: [coreml, libtorch], recipes: no-attention-fast-path}

  # BERT
  - model: [bert, bert_base]
    exporter: export
    backend: [linalg, stablehlo]
    recipes: persistent-buffers
  - model: [bert, bert_base]
    exporter: export
    backend: tosa
    recipes: [persistent-buffers, tosa-float32, tosa-int32]
  - {model: bert, exporter: onnx, backend: tosa, recipes: tosa-int32}

  # GPT-2
  - model: [gpt2, gpt2_base]
    exporter: export
    backend: [linalg, stablehlo]
    recipes: reshape-views
  - model: [gpt2, gpt2_base]
    exporter: export
    backend: tosa
    recipes: [reshape-views, tosa-float32, tosa-int32, tosa-integer-powers]
  - model: [gpt2_decode_tiny, gpt2_decode]
    exporter: export
    backend: tosa
    recipes: [tosa-float32, tosa-int32, tosa-integer-powers]
  - {model: gpt2, exporter: onnx, backend: tosa, recipes: [tosa-int32, tosa-integer-powers]}

  # BERT and GPT-2 on Core ML
  - model: [bert, gpt2, gpt2_decode_tiny, bert_base, gpt2_base, gpt2_decode]
    exporter: export
    backend: [coreml, coreml-nn]
    recipes: coreml-decompose
  - {model: [bert, gpt2], exporter: trace, backend: coreml, recipes: coreml-new-ones}

  # Dynamic shapes
  - {model: [bert, gpt2, vit], exporter: onnx, backend: onnxruntime, shapes: dynamic}
  - {model: vit, exporter: export, backend: linalg, shapes: dynamic}
  - model: bert
    exporter: export
    backend: linalg
    shapes: dynamic
    recipes: [persistent-buffers, flatten-dynamic-views]
    tags: nightly
  - model: gpt2
    exporter: export
    backend: linalg
    shapes: dynamic
    recipes: [reshape-views, flatten-dynamic-views]
  - {model: bert, exporter: export, backend: coreml, shapes: dynamic, recipes: coreml-decompose}

  # Half precision
  - {model: [bert, vit], exporter: onnx, backend: onnxruntime, precision: float16}
  - {model: vit, exporter: export, backend: tosa, precision: float16, recipes: tosa-float32}
  - model: vit
    exporter: export
    backend: tosa
    precision: bfloat16
    recipes: [tosa-float32, tosa-bfloat16]
  - model: bert
    exporter: export
    backend: linalg
    precision: float16
    recipes: persistent-buffers
    tags: nightly
  - model: bert
    exporter: export
    backend: linalg
    precision: bfloat16
    recipes: [persistent-buffers, iree-outline-constants]
    tags: nightly

  # Devices
  - model: mask_rcnn
    exporter: export
    backend: [executorch, openvino, litert]
    recipes: static-rcnn
  - model: gpt2
    exporter: export
    backend: [executorch, executorch-tosa]
    recipes: explicit-attention

  # Quantization
  - model: [resnet18, mobilenet_v3, vit, bert]
    exporter: [export, onnx]
    backend: [onnxruntime, executorch, openvino]
    quantization: int8
    device: cpu
    tags: nightly
  - model: [resnet18, mobilenet_v3]
    exporter: export
    backend: executorch-tosa
    quantization: int8
  - model: [resnet18, mobilenet_v3, mask_rcnn, vit, bert, gpt2]
    exporter: export
    backend: ethos-u
    quantization: int8
  - model: [resnet18, vit]
    exporter: export
    backend: coreml
    quantization: int8-weights
    tags: nightly
