"""Narrow files from `conformance ship`, beside the bare quantizer's default, on real inputs.

    pip install scikit-image
    python benchmarks/narrow.py [resnet18 distilbert flan-t5 distilgpt2] [--keep FOLDER]

The files are judged from outside: by ONNX Runtime alone, on inputs that `ship` was not given.
Times are CPU time on one thread, and the files take turns. With --keep, a second run reuses the
files.
"""

import argparse
import json
import logging
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}

import narrow_data
import numpy as np
import onnx
import torch
import transformers
from onnxruntime import quantization
from peers import ONE_THREAD, session

ROUNDS = 7


def ship(source, folder, *flags):
    if not folder.exists():
        command = [sys.executable, "-m", "torch_conformance", "ship", source, "--out", folder]
        subprocess.run(
            [*command, "--backend", "onnxruntime", "--exporter", "onnx", *flags], check=True
        )
    recipes = json.loads((folder / "evidence.json").read_bytes())["result"]["recipes"]
    print(f"{folder.name}: {', '.join(recipes) or 'no recipes'}")
    return folder


def size(path):
    files = path.rglob("*.onnx*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files)


def speeds(tasks):
    """Of each task, as a multiple of the first one's."""
    times = [[] for _ in tasks]
    for _ in range(ROUNDS):
        for task, own in zip(tasks, times, strict=True):
            started = time.process_time()
            task()
            own.append(time.process_time() - started)
    return [statistics.median(np.divide(times[0], own)) for own in times]


def report(names, paths, logits, ratios):
    """The first of each is the float model's."""
    exact = torch.tensor(logits[0])
    sure = exact.softmax(-1).amax(-1).numpy() > 0.5
    for name, path, own, ratio in zip(names, paths, logits, ratios, strict=True):
        same = own.argmax(-1) == logits[0].argmax(-1)
        print(
            f"  {name:22}{size(path) / 1e6:7.1f} MB{ratio:6.2f} times the speed; agrees on "
            f"{same.mean():.1%} of {len(same)}, and on {same[sure].sum()} of the {sure.sum()} sure"
        )


def classify(files, feeds):
    runs = [session(file) for file in files.values()]
    logits = [np.vstack([next(iter(run(feed).values())) for feed in feeds]) for run in runs]
    tasks = [lambda run=run: list(map(run, feeds[:8])) for run in runs]
    report(files, files.values(), logits, speeds(tasks))


def without_shapes(file):
    model = onnx.load(file)
    del model.graph.value_info[:]
    return model


def texts_file(work):
    (work / "texts.txt").write_text("\n".join(narrow_data.reviews()[:60]))
    return work / "texts.txt"


def resnet18(work):
    import timm

    name, photos = "resnet18.a1_in1k", work / "photographs"
    photos.mkdir(exist_ok=True)
    for number, image in enumerate(narrow_data.photographs(100, seed=0)):
        image.save(photos / f"{number:03}.png")
    wide = ship(f"timm:{name}", work / "resnet18") / "model.onnx"
    ours = ship(f"timm:{name}", work / "resnet18-int8", "--quantization", "int8", "--data", photos)
    config = timm.data.resolve_data_config(timm.get_pretrained_cfg(name).to_dict())
    prepare, key = timm.data.create_transform(**config), session(wide).inputs[0].name

    def feeds(count, seed):
        return [{key: prepare(x)[None].numpy()} for x in narrow_data.photographs(count, seed)]

    given = iter(feeds(100, seed=0))
    reader = SimpleNamespace(get_next=lambda: next(given, None))
    quantization.quantize_static(without_shapes(wide), bare := work / "resnet18.onnx", reader)
    files = {"float32": wide, "shipped": ours / "model.onnx", "quantize_static": bare}
    classify(files, feeds(260, seed=2))


def distilbert(work):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    wide = ship(f"hf:{name}", work / "distilbert") / "model.onnx"
    flags = "--quantization", "int8", "--data", texts_file(work)
    ours = ship(f"hf:{name}", work / "distilbert-int8", *flags) / "model.onnx"
    quantization.quantize_dynamic(without_shapes(wide), bare := work / "distilbert.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    feeds = [tokenizer(text, return_tensors="np") for text in narrow_data.reviews()[100:400]]
    classify({"float32": wide, "shipped": ours, "quantize_dynamic": bare}, feeds)


def generator(folder):
    return runpy.run_path(str(folder / "generate.py"))["Generator"](folder, ONE_THREAD)


def first_call(decoder, ids, **others):
    """The logits at every position, from an empty cache."""
    feed = {"attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.shape[1])[None]}
    feed |= {"input_ids": ids, "decoder_input_ids": ids, **others}
    for one in decoder.signature["inputs"]:
        if one["name"] in decoder.signature["feedback"]:
            feed[one["name"]] = np.zeros((1, one["shape"][1], 0, one["shape"][3]), one["dtype"])
    inputs = {one["name"]: feed[one["name"]] for one in decoder.signature["inputs"]}
    return decoder.run(inputs)["logits"][0].astype(np.float32)


@torch.no_grad()
def flan_t5(work):
    name = "google/flan-t5-small"
    flags = "--precision", "float16", "--data", texts_file(work)
    ours = generator(folder := ship(f"hf:{name}", work / "flan-t5-float16", *flags))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    wide = 4 * sum(weight.numel() for weight in model.parameters())
    texts = [f"Translate to German: {text}" for text in narrow_data.reviews()[100:110]]
    prompts = [tokenizer(text, return_tensors="pt") for text in texts]
    answers = [model.generate(**prompt, max_new_tokens=12) for prompt in prompts]

    def own_logits(prompt, answer):
        arrays = {key: tensor.numpy() for key, tensor in prompt.items()}
        return first_call(ours.decoder, answer.numpy(), **arrays, **ours.encoder.run(arrays))

    def eager_logits(prompt, answer):
        return model(**prompt, decoder_input_ids=answer).logits[0].float().numpy()

    exact, shipped = (np.vstack(list(map(x, prompts, answers))) for x in (eager_logits, own_logits))
    model.half()
    cast = np.vstack(list(map(eager_logits, prompts, answers)))
    for label, own, share in (("shipped", shipped, size(folder) / wide), (".half()", cast, 0.5)):
        error = np.linalg.norm(own - exact) / np.linalg.norm(exact)
        same = (own.argmax(-1) == exact.argmax(-1)).mean()
        print(
            f"  {label:22}{share:.0%} of the bytes; relative error {error:.2g}; "
            f"agrees on {same:.1%} of the tokens"
        )


def distilgpt2(work):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    name = "distilbert/distilgpt2"
    folders = {"float32": ship(f"hf:{name}", work / "distilgpt2")}
    for scheme in ("int8-weights", "int4-weights"):
        flags = "--quantization", scheme, "--data", texts_file(work)
        folders[scheme] = ship(f"hf:{name}", work / f"distilgpt2-{scheme}", *flags)
    bare = MatMulNBitsQuantizer(without_shapes(folders["float32"] / "model.onnx"))
    bare.process()
    folder = shutil.copytree(folders["float32"], work / "distilgpt2-bare", dirs_exist_ok=True)
    onnx.save(bare.model.model, folder / "model.onnx")
    folders["MatMulNBitsQuantizer"] = folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [tokenizer(x, return_tensors="np").input_ids for x in narrow_data.reviews()[100:160]]
    models = list(map(generator, folders.values()))
    logits = [np.vstack([first_call(model.decoder, ids) for ids in texts]) for model in models]
    settings = {"input_ids": texts[0], "max_new_tokens": 20, "eos_token_id": -1}
    tasks = [lambda model=model: model.generate(**settings) for model in models]
    report(folders, folders.values(), logits, speeds(tasks))


if __name__ == "__main__":
    goals = {
        one.__name__.replace("_", "-"): one for one in (resnet18, distilbert, flan_t5, distilgpt2)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(goals))
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        (work := given.keep or Path(scratch)).mkdir(exist_ok=True)
        for model in given.models:
            goals[model](work.resolve())
