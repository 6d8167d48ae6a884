"""Files from Hugging Face. Downloading comes apart from loading, so that each has its own fault."""

import difflib
import json
import re
from pathlib import Path

from torch_conformance.core.errors import InvalidModel, Unavailable
from torch_conformance.core.host import installed_version
from torch_conformance.core.messages import describe

CONFIG = "config.json"
#: The list of a sentence-transformers model's parts.
MODULES = "modules.json"
SENTENCE_SETTINGS = "config_sentence_transformers.json"
#: In the order in which transformers prefers them.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
#: The files of a tokenizer or processor, and of the layers that sentence-transformers adds.
COMPANIONS = (
    *("*_config.json", "tokenizer.json", "*tokens*.json", "normalizer.json", "vocab.*"),
    *("merges.txt", "*.model", "*.spm", "*.jinja", MODULES, SENTENCE_SETTINGS, "[0-9]_*/*"),
)


class NoSuchFile(InvalidModel):
    """The repository is there, and the file is not."""


def is_repository_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII) is not None


def download(name: str, file: str, commit: str | None = None) -> Path:
    """Without a network, the copy from an earlier download."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=commit))
    except errors.GatedRepoError as error:
        raise Unavailable(
            f"{name} is gated: accept its terms on Hugging Face, then run `hf auth login`"
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InvalidModel(
            f"Hugging Face has no model '{name}'.{_nearest_downloaded(name)} "
            "For a private one, run `hf auth login`."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise NoSuchFile(
            f"Hugging Face has no {file} for '{name}'.{_nearest_downloaded(name)}"
        ) from error
    except Exception as error:  # The errors of the hub and of its HTTP client share no base.
        # A mirror may refuse a name that it does not know, so this can be a misspelling too.
        cause, hint = describe(error.__cause__ or error), _nearest_downloaded(name)
        raise Unavailable(f"{name} could not be downloaded.{hint} {cause}") from error


def download_weights(name: str, commit: str | None = None) -> Path:
    """The file that holds the weights, or that lists their shards."""
    unreachable = None
    for file in WEIGHTS:
        try:
            path = download(name, file, commit)
        except NoSuchFile:
            continue
        except Unavailable as error:
            # Offline, a file that the repository lacks looks like one that was never downloaded.
            unreachable = unreachable or error
            continue
        if path.suffix == ".json":
            for shard in sorted(set(json.loads(path.read_bytes())["weight_map"].values())):
                download(name, shard, commit)
        return path
    raise unreachable or InvalidModel(
        f"'{name}' has no PyTorch weights: none of {', '.join(WEIGHTS)}"
    )


def download_companions(name: str, commit: str, *, code: bool) -> None:
    """The model would load without them, but as another model: one without its pooling."""
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, revision=commit, allow_patterns=[*COMPANIONS, *["*.py"] * code])
    except Exception as error:
        raise Unavailable(f"{name} could not be downloaded whole: {describe(error)}") from error


def has_at_hand(name: str, file: str) -> bool:
    """Whether a folder, or an earlier download of a repository, has this file."""
    if Path(name).is_absolute() or installed_version("huggingface_hub") is None:
        return Path(name, file).is_file()
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, file), str)


def commit_of(name: str) -> str | None:
    """None where the model cannot be had, which its cells then say themselves."""
    if installed_version("huggingface_hub") is None:
        return None
    try:
        return download(name, CONFIG).parent.name
    except (InvalidModel, Unavailable):
        return None


def _nearest_downloaded(name: str) -> str:
    from huggingface_hub.constants import HF_HUB_CACHE

    configs = Path(HF_HUB_CACHE).glob(f"models--*/snapshots/*/{CONFIG}")
    known = {"/".join(file.parents[2].name.split("--")[1:]) for file in configs} - {name}
    nearest = difflib.get_close_matches(name, sorted(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
