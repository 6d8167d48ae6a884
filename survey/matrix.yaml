# Real architectures beyond the zoo, tiny and seeded. docs/repair.md has the results.
# Those tagged `held-out` were not used to write a recipe.
version: 1
tags: nightly
repair: true
exporters: [export, onnx]
backends: [tosa, linalg, stablehlo, coreml, onnxruntime, executorch]
devices: [cpu]

include:
  - model: [t5, llama, deberta_v2, mixtral, transformer, lstm, whisper, wav2vec2, shufflenet,
            segformer, upernet, detr, bloom, dac, swin_v2, depth_anything]
    shapes: dynamic

exclude:
  - {backend: [tosa, stablehlo], shapes: dynamic}
  - {backend: executorch, shapes: static}
  - {exporter: onnx, backend: [tosa, linalg, stablehlo]}

models:
  # Text
  t5: language.py:t5
  llama: language.py:llama
  deberta_v2: language.py:deberta_v2
  bloom: {source: "language.py:bloom", tags: held-out}
  fnet: language.py:fnet
  xlnet: {source: "language.py:xlnet", tags: held-out}
  longformer: language.py:longformer
  transformer: layers.py:transformer
  fasttext: layers.py:fasttext
  # Mixtures of experts
  mixtral: language.py:mixtral
  switch_transformer: language.py:switch_transformer
  deepseek_v3: language.py:deepseek_v3
  # State-space models
  mamba: language.py:mamba
  mamba2: language.py:mamba2
  rwkv: language.py:rwkv
  # Speech and codecs
  whisper: speech.py:whisper
  wav2vec2: speech.py:wav2vec2
  encodec: speech.py:encodec
  dac: {source: "speech.py:dac", tags: held-out}
  # Speech synthesis
  fastspeech2: speech.py:fastspeech2
  hifigan: {source: "speech.py:hifigan", tags: held-out}
  # Vision and language
  llava: multimodal.py:llava
  clip: {source: "multimodal.py:clip", tags: held-out}
  # Windowed attention
  swin: perception.py:swin
  maxvit: vision.py:maxvit
  volo: vision.py:volo
  swin_v2: {source: "vision.py:swin_v2", tags: held-out}
  # Convolutional classifiers
  nfnet: vision.py:nfnet
  shufflenet: vision.py:shufflenet
  # Segmentation
  segformer: perception.py:segformer
  upernet: perception.py:upernet
  lraspp: vision.py:lraspp
  beit_segmenter: {source: "perception.py:beit_segmenter", tags: held-out}
  # Detection
  detr: perception.py:detr
  deformable_detr: perception.py:deformable_detr
  yolos: perception.py:yolos
  retinanet: vision.py:retinanet
  fcos: {source: "vision.py:fcos", tags: held-out}
  # Keypoints
  superpoint: perception.py:superpoint
  vitpose: {source: "perception.py:vitpose", tags: held-out}
  # Depth and flow
  dpt: perception.py:dpt
  raft: vision.py:raft
  depth_anything: {source: "perception.py:depth_anything", tags: held-out}
  # Video
  videomae: perception.py:videomae
  video_swin: vision.py:video_swin
  timesformer: {source: "perception.py:timesformer", tags: held-out}
  # Recurrent nets
  lstm: layers.py:lstm
  elman_rnn: {source: "layers.py:elman_rnn", tags: held-out}
