"""Which ops the installed torch has, and how a source names one. It imports no torch."""

import functools
import json
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from torch_conformance.core import host
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import digest_of, sha256_of
from torch_conformance.core.store import Store

PREFIX = "op:"
#: The source that stands for every op.
EVERY_OP = f"{PREFIX}*"
DTYPES = ("float32", "float16", "int64", "bool")

#: By reason, patterns for the names that the suite leaves out. docs/ops.md lists them.
LEFT_OUT = {
    "its result is random": """bernoulli cauchy exponential geometric log_normal multinomial
        normal* rand* uniform *_lowrank *.feature_alpha_dropout.with_train
        *.fractional_max_pool?d""",
    "its result is uninitialised memory": "empty* new_empty* resize_*",
    "several results are equally right": """geqrf svd lu linalg.eig linalg.eigh linalg.eigvals
        linalg.ldl_factor* linalg.lstsq* linalg.lu linalg.lu_factor* linalg.polar linalg.qr
        linalg.svd hash_tensor""",
    "only training calls it": "*_backward* _batch_norm_with_update",
    "it changes its input": "zero_",
    "it takes or returns no dense tensor of a usual type": """sparse.* to_sparse chalf
        broadcast_shapes""",
    "it needs a GPU": "jiterator_* bmm.triton_optimized",
    "once built, it is the same as the module that is not lazy": "nn.Lazy*",
}


@dataclass(frozen=True)
class Op:
    #: With its variant, as in `div.floor_rounding`.
    name: str
    #: Without it.
    family: str
    dtypes: tuple[str, ...]

    @property
    def why_left_out(self) -> str | None:
        for reason, patterns in LEFT_OUT.items():
            if any(fnmatchcase(self.name, pattern) for pattern in patterns.split()):
                return reason
        return None


@dataclass(frozen=True)
class OpSpec:
    """`op:add@int64` is all of an op's samples, and `op:add@int64#3.1` one call of one of them."""

    name: str
    dtype: str
    #: The positions of a sample, and of one of its calls.
    chosen: tuple[tuple[int, int], ...] = ()

    @classmethod
    def parse(cls, spec: str) -> Self | None:
        # A module may be called `op`, but no function's name has these characters.
        if not spec.startswith(PREFIX) or "@" not in spec:
            return None
        whole, _, chosen = spec.removeprefix(PREFIX).partition("#")
        name, _, dtype = whole.partition("@")
        pairs = (one.split(".") for one in chosen.split(",") if one)
        return cls(name, dtype, tuple((int(a), int(b)) for a, b in pairs))

    def __str__(self) -> str:
        chosen = ",".join(f"{sample}.{call}" for sample, call in self.chosen)
        return f"{PREFIX}{self.name}@{self.dtype}#{chosen}".removesuffix("#")


@functools.cache
def installed_ops() -> list[Op]:
    """Another process reads them from torch, once for each version of it."""
    needs = (host.TORCH, host.Package("expecttest", "ops"))
    if missing := host.missing_packages("the op suite", needs):
        raise InputError(missing)
    code = [sha256_of(file) for file in sorted(Path(__file__).parent.glob("*.py"))]
    store, key = Store(), digest_of((host.versions_of(needs), code))
    if (listing := store.get(key)) is None:
        command = [sys.executable, "-P", "-m", f"{__package__}.opinfo"]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"torch's OpInfo cannot be read ({said}). Reinstall torch.")
        store.put(key, listing := done.stdout.splitlines()[-1])
    return [Op(name, family, tuple(dtypes)) for name, family, dtypes in json.loads(listing)]
