# The op suite, which `conformance ops` runs on any installed backend, listed here or not.
version: 1
models:
  ops: "op:*"  # Stands for every op of the installed torch.
# A backend gets the first that fits it, unless --exporter names another.
exporters: [export, onnx, trace]
backends:
  onnxruntime:
  linalg:
  tosa:
  stablehlo:
  libtorch:
  aoti:
  openvino:
  # Most single ops are not XNNPACK's, and the question here is whether the runtime has them.
  executorch: {options: {kernels: portable}}
  executorch-tosa:
  litert: {options: {kernels: builtin}}
devices: [cpu]
include:
  - {shapes: dynamic, tags: nightly}
  - {shapes: [static, dynamic], precision: float16, tags: nightly}
  - {shapes: [static, dynamic], dtype: [int64, bool], tags: nightly}
