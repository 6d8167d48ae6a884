# `conformance run` takes each model through each exporter to each backend that fits.
version: 1
models:
  example: models/example.py:build
exporters: [export, onnx]
backends: [onnxruntime, linalg, tosa]
