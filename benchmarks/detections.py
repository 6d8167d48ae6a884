"""A shipped detector against transformers' own detections, on photographs of three shapes.

    conformance ship hf:facebook/detr-resnet-50 --backend onnxruntime --out FOLDER
    python benchmarks/detections.py FOLDER

The photographs are scikit-image's.
"""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import skimage
import torch
import transformers
from PIL import Image


def photographs():
    def opened(name):
        return Image.open(Path(skimage.data_dir, name)).convert("RGB")

    tall = opened("astronaut.png").crop((60, 0, 360, 512))
    return {"wide": opened("coffee.png"), "square": opened("astronaut.png"), "tall": tall}


def main(folder):
    shipped = runpy.run_path(str(folder / "run.py"))["Model"](folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    labels = transformers.AutoConfig.from_pretrained(folder).id2label
    name = json.loads((folder / "evidence.json").read_bytes())["source"].removeprefix("hf:")
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    for shape, image in photographs().items():
        inputs = processor(image, return_tensors="pt")
        arrays = shipped.run({name: tensor.numpy() for name, tensor in inputs.items()})
        outputs = SimpleNamespace(**{name: torch.from_numpy(x) for name, x in arrays.items()})
        with torch.no_grad():
            ours, theirs = (
                processor.post_process_object_detection(one, 0.5, [image.size[::-1]])[0]
                for one in (outputs, model(**inputs))
            )
        assert ours["labels"].tolist() == theirs["labels"].tolist(), (ours, theirs)
        found = ", ".join(labels[label] for label in ours["labels"].tolist())
        off = (ours["boxes"] - theirs["boxes"]).abs().max()
        print(f"{shape} {list(inputs.pixel_values.shape[2:])}: {found}; within {off:.1g} pixels")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
