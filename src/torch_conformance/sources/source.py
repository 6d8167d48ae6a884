"""The ways to name a model."""

import contextlib
import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from torch_conformance.contracts.case import Case, as_case
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.functions import anchor_function, load_function
from torch_conformance.core.sizes import Range
from torch_conformance.sources import hub
from torch_conformance.sources.data import Data, contents, files_in
from torch_conformance.sources.ops.catalog import EVERY_OP, OpSpec

#: Each prefix, and the module of its library that takes longest to import.
LIBRARIES = {
    "hf": "transformers.modeling_utils",
    "timm": "timm",
    "torchvision": "torchvision.models",
}
SAVED_SUFFIX = ".pt2"
#: A decoder has these only with dynamic shapes.
STEP_DIMENSIONS = ("new_tokens", "past_tokens")


@dataclass(frozen=True)
class Source:
    """Where a model comes from."""

    #: With any path in it made absolute.
    spec: str
    #: The working folder while the model is built, and where a module's name is looked up first.
    folder: Path
    trust_remote_code: bool = False
    #: Whether to replace the model's weights with seeded ones under which every layer matters.
    reseed: bool = False
    #: The dimensions that the user has fixed or bounded, by name.
    sizes: tuple[tuple[str, Range], ...] = ()
    #: Real inputs: a text file, or a folder of images or sounds.
    data: Path | None = None
    #: Whether only its dimensions and parts are wanted, and none of the calls that check it.
    outline: bool = False

    @property
    def whole_op(self) -> OpSpec | None:
        """For a cell of the op suite, which is about all of an op's samples."""
        op = OpSpec.parse(self.spec)
        return None if op is None or op.chosen else op

    def load(self, *, dynamic: bool = False) -> Case:
        """Build the model, for a cell with static or `dynamic` shapes. Only a worker calls this."""
        from torch_conformance.sources.argument_state import require_state_in_tensors
        from torch_conformance.tensors.reference.domain import with_sizes

        case = self._build(dynamic)
        if self.reseed:
            from torch_conformance.sources.seeding import seed_weights

            seed_weights(case.module, case.inputs[0])
            case = replace(case, made_up_weights="--reseed has replaced the model's own")
        if case.made_up_weights:
            case = replace(case, notes=[f"Seeded weights: {case.made_up_weights}.", *case.notes])
        sizes = dict(self.sizes)
        with _in_eval_mode(case):
            if "transformers.cache_utils" in sys.modules:
                from torch_conformance.sources.decoding.cases import with_decoding_steps

                case = with_decoding_steps(case, dynamic, sizes, self.outline)
                if not dynamic:
                    sizes = {name: sizes[name] for name in sizes if name not in STEP_DIMENSIONS}
            if not self.outline:
                require_state_in_tensors(case)
        return with_sizes(case, sizes) if sizes else case

    def _build(self, dynamic: bool) -> Case:
        if op := OpSpec.parse(self.spec):
            from torch_conformance.sources.ops.choice import chosen_case

            return chosen_case(op, dynamic=dynamic)
        prefix, _, name = self.spec.partition(":")
        if prefix in LIBRARIES:
            importlib.import_module(LIBRARIES[prefix])
        data = Data(self.data, dynamic, dict(self.sizes)) if self.data else None
        if prefix == "hf":
            from torch_conformance.sources.huggingface import load_transformer

            return load_transformer(
                *_split_part(name),
                trust_remote_code=self.trust_remote_code,
                dynamic=dynamic,
                data=data,
                sizes=dict(self.sizes),
            )
        if prefix in LIBRARIES:
            from torch_conformance.sources.vision import load_timm, load_torchvision

            load = load_timm if prefix == "timm" else load_torchvision
            return load(name, data)
        if self.spec.endswith(SAVED_SUFFIX):
            from torch_conformance.sources.saved import load_program

            return load_program(Path(self.spec))
        return as_case(load_function(self.spec)())

    def preload(self) -> tuple[str, ...]:
        """The modules that building it is known to import."""
        if OpSpec.parse(self.spec):
            return ("torch_conformance.opsuite.trial",)
        prefix = self.spec.partition(":")[0]
        if prefix != "hf":
            return (LIBRARIES[prefix],) if prefix in LIBRARIES else ()
        embeds = hub.has_at_hand(_split_part(self.spec.removeprefix("hf:"))[0], hub.MODULES)
        loaders = (
            "torch_conformance.sources.huggingface",
            "transformers.models.auto.processing_auto",
        )
        return (LIBRARIES[prefix], *loaders, *["sentence_transformers"] * embeds)

    def repository(self) -> str | None:
        """The Hugging Face repository that it is loaded from."""
        prefix, _, name = self.spec.partition(":")
        if prefix == "hf" and not Path(name).is_absolute():
            return _split_part(name)[0]
        # Without a tag, the installed timm decides which weights are meant.
        return f"timm/{name}" if prefix == "timm" and "." in name else None

    def stamp(self) -> list[tuple[str, int, int]]:
        """The sizes and times of its saved files and its data, which native code reads in part."""
        paths = [self.data] if self.data else []
        if not self.repository() and (
            self.spec.startswith("hf:") or self.spec.endswith(SAVED_SUFFIX)
        ):
            paths.append(Path(_split_part(self.spec.removeprefix("hf:"))[0]))
        files = [file for path in paths for file in (path, *files_in(path)) if file.is_file()]
        return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def with_data(self, path: str) -> "Source":
        """Raises InputError where `path` holds nothing that this source could prepare."""
        if self.spec.partition(":")[0] not in LIBRARIES:
            raise InputError(
                "only an hf:, timm: or torchvision: model has a processor to prepare data with. "
                "For any other, return a Case whose `samples` yields the prepared inputs."
            )
        contents(data := _anchored(path, self.folder))
        return replace(self, data=data)


def name_source(
    spec: str, folder: Path, *, trust_remote_code: bool = False, reseed: bool = False
) -> Source:
    """Check `spec` without importing anything. Raises ValueError, with the text for the user."""
    prefix, _, name = spec.partition(":")
    if prefix in LIBRARIES:
        anchored = f"{prefix}:{_library_name(prefix, name, folder)}"
    elif spec == EVERY_OP or OpSpec.parse(spec):
        anchored = spec
    elif spec.endswith(SAVED_SUFFIX):
        anchored = _saved_file(spec, folder)
    elif spec.endswith((".py", ".onnx", ".pt", ".pth", ".safetensors")) or not name:
        raise ValueError(
            f"'{spec}' names no model. Write file.py:function, package.module:function, "
            "file.pt2, hf:NAME, torchvision:NAME or timm:NAME."
        )
    elif prefix.isidentifier() and len(prefix) > 1 and not name.isidentifier():
        raise ValueError(f"'{spec}' names no function: {unknown_name('prefix', prefix, LIBRARIES)}")
    else:
        anchored = anchor_function(spec, folder)
    return Source(anchored, folder.resolve(), trust_remote_code, reseed)


@contextlib.contextmanager
def _in_eval_mode(case: Case) -> Iterator[None]:
    training = [part for part in case.module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _split_part(name: str) -> tuple[str, str]:
    """`NAME#encoder` and `NAME#decoder` each name a part of a model."""
    found = re.fullmatch(r"(.*)#(encoder|decoder)", name)
    return (found[1], found[2]) if found else (name, "")


def _anchored(path: str, folder: Path) -> Path:
    return (folder / Path(path.replace("\\", "/")).expanduser()).resolve()


def _library_name(prefix: str, name: str, folder: Path) -> str:
    if not name.strip():
        raise ValueError(f"'{prefix}:' names no model. Write {prefix}:NAME.")
    if prefix != "hf":
        return name
    whole = _split_part(name)[0]
    local = _anchored(whole, folder)
    if (local / hub.CONFIG).is_file():
        return f"{local}{name.removeprefix(whole)}"
    if not hub.is_repository_name(whole):
        raise ValueError(
            f"'{name}' is neither a folder with a {hub.CONFIG} in it nor a name on Hugging Face, "
            "such as openai-community/gpt2. Only #encoder or #decoder may follow it."
        )
    return name


def _saved_file(spec: str, folder: Path) -> str:
    file = _anchored(spec, folder)
    if not file.is_file():
        neighbours = [path.name for path in file.parent.glob(f"*{SAVED_SUFFIX}")]
        hint = unknown_name("file", file.name, neighbours) if neighbours else "check the path."
        raise ValueError(f"{spec} does not exist in {folder.resolve()}: {hint}")
    return str(file)
