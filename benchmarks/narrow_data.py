"""Real inputs for benchmarks/narrow.py: crops of scikit-image's photographs, and short texts."""

import itertools
import random
from pathlib import Path

import skimage
from PIL import Image

PHOTOGRAPHS = ["astronaut.png", "brick.png", "camera.png", "chelsea.png", "clock_motion.png"]
PHOTOGRAPHS += ["coffee.png", "coins.png", "grass.png", "gravel.png", "hubble_deep_field.jpg"]
PHOTOGRAPHS += ["moon.png", "retina.jpg", "rocket.jpg"]
#: Model-written. A review is one part of each list.
SUBJECTS = ["The film", "This sequel", "Her debut novel", "The soundtrack", "Our hotel room"]
SUBJECTS += ["The second season", "This little restaurant", "The new phone", "His performance"]
VERDICTS = [
    "is a delight from start to finish",
    "is dull and far too long",
    "never quite finds its feet",
    "was better than I had feared",
    "has its moments",
    "left me cold",
    "is not bad at all",
    "is a waste of good money",
    "surprised everyone who gave it a chance",
    "tries hard and mostly fails",
    "is exactly what you would expect",
    "deserves every bit of praise",
]
ENDINGS = [
    ".",
    ", although the price is hard to justify.",
    ", and my children still talk about it.",
    ", but I would not go out of my way for it again.",
    ", if you can forgive a slow beginning and a few rough edges.",
    ", which says a lot about the people who made it last year.",
]


def photographs(count, seed):
    choose, folder = random.Random(seed), Path(skimage.data_dir)
    for name in itertools.islice(itertools.cycle(PHOTOGRAPHS), count):
        image = Image.open(folder / name).convert("RGB")
        side = int(min(image.size) * choose.uniform(0.5, 1))
        left, top = (choose.randint(0, size - side) for size in image.size)
        yield image.crop((left, top, left + side, top + side)).resize((256, 256))


def reviews():
    parts = itertools.product(SUBJECTS, VERDICTS, ENDINGS)
    texts = [f"{subject} {verdict}{ending}" for subject, verdict, ending in parts]
    random.Random(0).shuffle(texts)
    return texts
