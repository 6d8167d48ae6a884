version: 1
xfail:
  - model: [mask_rcnn, faster_rcnn]
    exporter: script
    device: [cpu, cuda]
    status: fail
    stage: load
    match: torchvision::nms
    reason: LibTorch does not have torchvision's ops. The recipe torchvision-ops loads their library.
    link: https://github.com/pytorch/vision/issues/5697

  - model: [mask_rcnn, faster_rcnn]
    exporter: trace
    status: fail
    stage: load
    match: torchvision::nms
    reason: LibTorch does not have torchvision's ops. The recipe torchvision-ops loads their library.
    link: https://github.com/pytorch/vision/issues/5697

  - model: [mask_rcnn, faster_rcnn]
    exporter: trace
    recipes: [torchvision-ops]
    status: fail
    stage: compare
    match: baked in by tracing
    reason: >-
      The tracer keeps one side of `if box_sum > 0` in torchvision's box decoding. On an image with
      no proposal, eager returns no detections and the file fails in a reshape. A scripted model
      keeps both sides.

  - model: vit
    exporter: trace
    device: [cpu, cuda]
    status: fail
    stage: export
    match: only the second has aten::_native_multi_head_attention
    reason: >-
      torch checks a trace without gradients, where nn.MultiheadAttention takes a fused path that
      the trace did not. The recipe no-attention-fast-path turns that path off.

  - model: [gpt2, gpt2_decode_tiny]
    exporter: script
    device: [cpu, cuda]
    status: fail
    stage: export
    match: Failed to get source for GPT2Config.__init__
    reason: >-
      TorchScript tries to compile transformers' config class, whose generated __init__ has no
      source.
    link: https://github.com/huggingface/transformers/issues/13176

  # No `match`: which part of the class it refuses first differs between versions.
  - model: bert
    exporter: script
    device: [cpu, cuda]
    status: fail
    stage: export
    reason: >-
      TorchScript cannot compile transformers' classes: the config's generated __init__ has no
      source, and annotations such as set[str] have no TorchScript type.
    link: https://github.com/huggingface/transformers/issues/5067

  - model: mask_rcnn
    exporter: trace
    device: cuda
    status: fail
    stage: export
    match: Expected all tensors to be on the same device
    reason: Under tracing, torchvision's mask pasting adds the GPU's boxes to constants on the CPU.

  - model: faster_rcnn
    exporter: trace
    device: cuda
    status: fail
    stage: export
    match: Tensor-valued Constant nodes differed in value across invocations
    reason: >-
      torchvision's anchors are no buffers and move to the GPU during the first call, so the trace
      and torch's check of it hold different constants.

  - model: mask_rcnn
    exporter: trace
    recipes: [torchvision-ops]
    device: cuda
    status: fail
    stage: export
    match: Expected all tensors to be on the same device
    reason: Under tracing, torchvision's mask pasting adds the GPU's boxes to constants on the CPU.

  - model: faster_rcnn
    exporter: trace
    recipes: [torchvision-ops]
    device: cuda
    status: fail
    stage: export
    match: Tensor-valued Constant nodes differed in value across invocations
    reason: >-
      torchvision's anchors are no buffers and move to the GPU during the first call, so the trace
      and torch's check of it hold different constants.
