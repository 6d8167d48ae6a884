"""`conformance ship` beside Optimum's export, on ONNX Runtime.

    pip install --no-deps --target PEER optimum-onnx==0.1.0 optimum==2.1.0 transformers==4.57.6 \
        huggingface_hub==0.36.2 tokenizers==0.22.2 sentence-transformers==5.2.3
    python benchmarks/peers.py PEER [MODEL ...] [--keep FOLDER]

All times are CPU time, on one thread, and the files take turns. Linux only.
"""

import argparse
import contextlib
import ctypes
import os
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}

import numpy as np
import onnxruntime

MODELS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "t5-small": "google-t5/t5-small",
    "whisper-tiny": "openai/whisper-tiny",
}
NEW_TOKENS, ROUNDS = 40, 9
ONE_THREAD = {"threads": 1}
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds(*arguments, **variables):
    """Of a command and every process that it starts: this one adopts those that outlive it."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inputs_for(model):
    """Only their sizes matter, since both sides generate the same number of tokens."""
    draw = np.random.default_rng(0)
    if model == "whisper-tiny":
        return {"input_features": draw.normal(0, 0.3, (1, 80, 3000)).astype(np.float32)}
    ids = draw.integers(1000, 20_000, (1, 128 if model == "minilm" else 32))
    types = {"token_type_ids": np.zeros_like(ids)} if model == "minilm" else {}
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), **types}


def session(file):
    """A function from named arrays to named arrays, which ignores those that the file lacks."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    opened = onnxruntime.InferenceSession(file, options)
    inputs = [one.name for one in opened.get_inputs()]
    outputs = [one.name for one in opened.get_outputs()]

    def run(arrays):
        results = opened.run(None, {name: arrays[name] for name in inputs})
        return dict(zip(outputs, results, strict=True))

    run.inputs = opened.get_inputs()
    return run


def optimum_task(model, folder):
    """A bare loop, on the separate decoders, which are no slower than the merged one."""
    given = inputs_for(model)
    if model == "minilm":
        embed = session(folder / "model.onnx")
        return lambda: embed(given)
    if model == "distilgpt2":
        encoder, first = None, session(folder / "model.onnx")
        later = first
    else:
        names = ("encoder_model", "decoder_model", "decoder_with_past_model")
        encoder, first, later = (session(folder / f"{name}.onnx") for name in names)

    def generate():
        feed = dict(given)
        if encoder:
            feed["encoder_hidden_states"] = encoder(given)["last_hidden_state"]
            feed["encoder_attention_mask"] = given.get("attention_mask")
            feed["input_ids"] = np.zeros((1, 1), np.int64)
        else:
            empty = np.zeros((1, 12, 0, 64), np.float32)
            feed |= {one.name: empty for one in first.inputs if one.name.startswith("past")}
        total = feed["input_ids"].shape[1]
        for step in range(NEW_TOKENS):
            positions = np.arange(total - feed["input_ids"].shape[1], total)
            feed |= {"position_ids": positions[None], "cache_position": positions}
            feed["attention_mask"] = np.ones((1, total), np.int64)
            outputs = (later if step else first)(feed)
            feed |= {name.replace("present", "past_key_values"): x for name, x in outputs.items()}
            feed["input_ids"], total = outputs["logits"][:, -1:].argmax(-1), total + 1

    return generate


def our_task(model, folder):
    given = inputs_for(model)
    if model == "minilm":
        shipped = runpy.run_path(str(folder / "run.py"))["Model"](folder, ONE_THREAD)
        return lambda: shipped.run(given)
    generator = runpy.run_path(str(folder / "generate.py"))["Generator"](folder, ONE_THREAD)
    given |= {"max_new_tokens": NEW_TOKENS, "min_new_tokens": NEW_TOKENS}
    if model == "whisper-tiny":
        given["decoder_input_ids"] = np.array([[generator.config["no_timestamps_token_id"]]])
        given["suppress_tokens"] = range(generator.config["eos_token_id"], 51_865)
    return lambda: generator.generate(**given)


def milliseconds(tasks, rounds):
    times = [[] for _ in tasks]
    for _ in range(rounds + 1):
        for task, own in zip(tasks, times, strict=True):
            started = time.process_time()
            task()
            own.append(1000 * (time.process_time() - started))
    return [statistics.median(own[1:]) for own in times]


def megabytes(folder):
    """Of the files that the task needs. Optimum's merged decoder stands for its other two."""
    spare = ("decoder_model.onnx", "decoder_with_past_model.onnx")
    return sum(f.stat().st_size for f in folder.rglob("*.onnx*") if f.name not in spare) / 1e6


def compare(model, peer, folder):
    ours, theirs = folder / f"{model}-ours", folder / f"{model}-optimum"
    rows = {}
    if not ours.exists() and not theirs.exists():
        ship = ["ship", f"hf:{MODELS[model]}", "--backend", "onnxruntime", "--out", ours]
        export = ["export", "onnx", "--model", MODELS[model], theirs]
        rows["export, CPU s", 1.5] = (
            cpu_seconds("torch_conformance", *ship, CONFORMANCE_CACHE=str(folder / "cache")),
            cpu_seconds("optimum.commands.optimum_cli", *export, PYTHONPATH=str(peer)),
        )
    rows["files, MB", 1] = megabytes(ours), megabytes(theirs)
    tasks = our_task(model, ours), optimum_task(model, theirs)
    rows["task, ms", 1] = milliseconds(tasks, ROUNDS * (10 if model == "minilm" else 1))
    for (name, goal), (own, other) in rows.items():
        verdict = "met" if own <= goal * other else "MISSED"
        print(f"{model:14}{name:15}{own:9.1f}{other:9.1f}{own / other:7.3f}  {goal}: {verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", type=Path, help="the folder that Optimum is installed in")
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; all by default")
    parser.add_argument("--keep", type=Path, help="keep the files there, or time those it has")
    arguments = parser.parse_args()
    print(f"{'':29}{'ours':>9}{'Optimum':>9}{'ratio':>7}  goal")
    with tempfile.TemporaryDirectory() as scratch:
        for model in arguments.models or MODELS:
            compare(model, arguments.peer.resolve(), arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
