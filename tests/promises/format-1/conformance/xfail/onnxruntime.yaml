version: 1
xfail:
  - exporter: onnx-legacy
    recipes: []
    device: cpu
    precision: float32
    shapes: static
    but_not: linear/onnx-legacy/onnxruntime
    when: {os: linux, packages: {torch: ">=2.11"}}
    status: fail
    stage: compare
    emulated: false
    match: values differ
    reason: Tracing bakes in the branch that the first input takes.
    link: https://docs.pytorch.org/docs/stable/generated/torch.jit.trace.html
