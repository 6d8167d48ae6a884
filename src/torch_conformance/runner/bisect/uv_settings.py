"""The user's settings for uv that say where packages come from, without those that pin versions.

uv applies a project's overrides and constraints to every command in its folder, and no option
turns off only those. So it is given a file of ours in place of the ones that it would find.
"""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import read_text

_PLACES = ("url", "index-url", "extra-index-url", "find-links")
_KEPT = {
    *_PLACES,
    *("index", "no-index", "index-strategy", "torch-backend", "keyring-provider", "pip"),
    *("native-tls", "system-certs", "allow-insecure-host", "http-proxy", "https-proxy", "no-proxy"),
    *("offline", "cache-dir", "no-cache", "link-mode", "no-build", "only-binary", "exclude-newer"),
}


def index_settings() -> str:
    """As the text of a uv.toml."""
    merged: dict[str, Any] = {}
    for folder, settings in _found():
        merged = _merged(merged, _anchored(_kept(settings), folder))
    return "".join(f"{key} = {_toml(value)}\n" for key, value in merged.items())


def _found() -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """In uv's order of precedence: the project's, the user's, the system's."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named).absolute().parent, _read(Path(named))
        return
    if os.environ.get("UV_NO_CONFIG", "0").lower() not in ("0", "false", ""):
        return
    for folder in (Path.cwd(), *Path.cwd().parents):
        own = _read(folder / "uv.toml") or _read(folder / "pyproject.toml").get("tool", {}).get(
            "uv"
        )
        if own:
            yield folder, own
            break
    user = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    for folder in (Path(one, "uv") for one in (user, *system, "/etc")):
        yield folder, _read(folder / "uv.toml")


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"uv's settings cannot be read: {error}. Correct it.", file) from None


def _kept(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _kept(one) if key == "pip" else one for key, one in settings.items() if key in _KEPT
    }


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """A relative path is relative to the file that it stands in."""
    if isinstance(value, dict):
        return {name: _anchored(one, folder, name) for name, one in value.items()}
    if isinstance(value, list):
        return [_anchored(one, folder, key) for one in value]
    return str(folder / value) if key in _PLACES and "://" not in value else value


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        both = {key: _merged(first[key], second[key]) for key in first.keys() & second.keys()}
        return second | first | both
    return first + second if isinstance(first, list) else first


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_toml(one)}' for key, one in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
