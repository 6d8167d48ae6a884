"""`conformance doctor`."""

import json as json_format
import platform
from collections.abc import Iterator
from typing import Any

from torch_conformance.cli import options
from torch_conformance.contracts import registry
from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.component import Component
from torch_conformance.core import host


def doctor(json: options.Json = False) -> None:
    """Say what this host can run, and how to get the rest."""
    records = list(_examine())
    if json:
        print("\n".join(map(json_format.dumps, records)))
        return
    memory = f"{host.memory_bytes() / (1 << 30):.0f} GiB"
    print(f"{host.OS} {platform.machine()}, Python {platform.python_version()}, {memory}")
    print(f"GPU: {'; '.join(host.gpus()) or 'none'}")
    absent = host.missing_packages("the zoo", host.MODEL_LIBRARIES)
    print(f"Model libraries: {absent or _listed(host.versions_of(host.MODEL_LIBRARIES))}")
    for kind in ("exporter", "backend"):
        print(f"\n{kind.capitalize()}s")
        for record in (record for record in records if record["kind"] == kind):
            name = record["name"] + (":cuda" if record["device"] == "cuda" else "")
            said = record["message"] or _listed(record["versions"])
            print(f"  {name:<17} {record['state']:<14} {said}")
    print("\nRecipes")
    for recipe in registry.recipes().values():
        print(f"  {recipe.name:<26} {recipe.summary}")
    for why in registry.broken("recipe").values():
        print(f"  {why}")


def _listed(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _examine() -> Iterator[dict[str, Any]]:
    for name in sorted(registry.working("exporter")):
        yield _record("exporter", name, registry.exporter_class(name)(), "cpu")
    for name in sorted(registry.working("backend")):
        backend = registry.backend_class(name)()
        for device in backend.devices:
            yield _record("backend", name, backend, device)
    for kind in ("exporter", "backend"):
        for name, why in registry.broken(kind).items():
            identity = {"kind": kind, "name": name, "device": "cpu"}
            yield {**identity, "state": "unavailable", "message": why, "versions": {}}


def _record(kind: str, name: str, component: Component, device: str) -> dict[str, Any]:
    packages = (host.TORCH, *component.packages())
    message = (
        host.missing_packages(name, dict.fromkeys(packages))
        or host.missing_device(device)
        or component.missing(device)
    )
    state = "unavailable" if message else "ready"
    if not message and isinstance(component, Backend) and (stages := component.out_of_reach()):
        state, message = "converts only", f"emulated on this host: {', '.join(stages)}"
    versions = host.versions_of(packages)
    identity = {"kind": kind, "name": name, "device": device}
    return {**identity, "state": state, "message": message, "versions": versions}
