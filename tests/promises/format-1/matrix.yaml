version: 1
timeout: 300
memory: 4GiB
models:
  branch: model.py:branch
  linear:
    source: model.py:linear
    folder: .
    exporters: onnx-legacy
    backends: [onnxruntime]
    tolerance: {rtol: 1e-3, atol: 1e-4, relative_l2: 2e-4}
    diagnose: false
    trust_remote_code: false
exporters:
  onnx-legacy: {options: {opset: 17}}
backends:
  onnxruntime: {options: {optimization: basic}, tags: runtime}
devices: cpu
recipes:
  unchanged: {source: "model.py:unchanged", point: module, summary: Does nothing., removes: x}
include:
  - {recipes: unchanged, precision: float16, shapes: dynamic, tags: nightly}
exclude:
  - {model: branch, shapes: dynamic}
