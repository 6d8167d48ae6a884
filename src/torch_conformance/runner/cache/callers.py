"""Inside a worker: whose code is doing something, read from the stack.

What our own backends and the libraries under them take from the programs that they start, and from
the environment as a whole, is known, and is in a cell's key. Of anyone else's code it is not.
"""

import os
import sys
from collections.abc import Iterator
from types import FrameType

from torch_conformance.core.host import MODEL_LIBRARIES, TORCH
from torch_conformance.runner.cache.dependencies import SITE_PACKAGES

OURS = "torch_conformance"
_KNOWN_LIBRARIES = {OURS, TORCH.name, "huggingface_hub", "tqdm"} | {
    library.name for library in MODEL_LIBRARIES
}
#: These ask the system about itself, which the key covers.
_SYSTEM_QUERIES = {"platform", "ctypes.util", "uuid", "multiprocessing.resource_tracker"}
_ROUTES = (f"{OURS}.backends.", f"{OURS}.exporters.")
TOOL_RUNNER = f"{OURS}.contracts.job"


def stack() -> Iterator[FrameType]:
    """From the innermost frame outside the tracker."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not module_of(frame).startswith(f"{OURS}.runner.cache."):
            yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def is_standard(frame: FrameType) -> bool:
    return package_of(frame) in sys.stdlib_module_names


def is_import(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<frozen importlib")


def caller() -> FrameType | None:
    """The innermost frame outside the standard library."""
    return next((frame for frame in stack() if not is_standard(frame)), None)


def is_preloading() -> bool:
    """Whether the engine itself opens a file, and not an import that it has asked for."""
    frame = next((one for one in stack() if is_import(one) or not is_standard(one)), None)
    return frame is not None and module_of(frame).startswith(f"{OURS}.execution.")


def caller_is_known() -> bool:
    frame = caller()
    return frame is None or package_of(frame) in _KNOWN_LIBRARIES or _in_our_route(imports=False)


def work_is_ours() -> bool:
    """Whether this is done for one of our routes or a library's import, and for no user's code."""
    return _in_our_route(imports=True)


def _in_our_route(*, imports: bool) -> bool:
    for frame in stack():
        module, file = module_of(frame), frame.f_code.co_filename
        if module in _SYSTEM_QUERIES or (imports and is_import(frame)):
            return True
        if is_standard(frame) or module == TOOL_RUNNER:
            continue
        if package_of(frame) == OURS:
            return module.startswith(_ROUTES)
        if not os.path.realpath(file).startswith(SITE_PACKAGES):
            return False
    return False
