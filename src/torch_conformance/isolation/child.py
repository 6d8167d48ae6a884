"""The inside of a worker process: it calls the functions that its supervisor sends."""

import contextlib
import ctypes
import faulthandler
import gc
import logging
import os
import shutil
import socket
import sys
import traceback
from collections.abc import Callable
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

from torch_conformance.isolation.accesses import install_filter

logger = logging.getLogger(__name__)

_PR_SET_CHILD_SUBREAPER = 36
#: Importing and exporting make millions of objects that stay. At Python's own threshold of 700,
#: a sixth of their time goes to looking for garbage among them.
_OBJECTS_PER_COLLECTION = 100_000
_supervisor: Connection | None = None
_owned_folder: tuple[int, str] | None = None


def emit(*event: Any) -> None:
    """Tell the supervisor something at once, so that it is known even if this process dies."""
    if _supervisor is not None:
        _supervisor.send(("event", event))


def can_fork() -> bool:
    """A fork copies one thread only, so it would hang on a lock or pool that another one holds."""
    torch = sys.modules.get("torch")
    uses_cuda = torch is not None and torch.cuda.is_initialized()
    return sys.platform == "linux" and not uses_cuda and psutil.Process().num_threads() == 1


def fork(
    connection: Connection,
    first: Callable[[], Any] | None = None,
    other_end: Connection | None = None,
) -> int:
    """Fork a worker that serves `connection`, after replying with what `first` returns."""
    _flush()
    pid = os.fork()
    if pid == 0:
        # Held open here, these would hide a supervisor's death from the process below it.
        for inherited in filter(None, (_supervisor, other_end)):
            inherited.close()
        os.setsid()
        # If the machine does run out of memory, the kernel should pick a job and not the run.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        _serve(connection, first)
    connection.close()
    return pid


def start_child(forked: bool) -> int:
    """Start a worker on the socket that the supervisor sends next."""
    assert _supervisor is not None
    connection = Connection(reduction.recv_handle(_supervisor))
    if forked:
        return fork(connection)
    with connection:
        os.set_inheritable(connection.fileno(), True)
        return os.posix_spawn(sys.executable, command(connection), os.environ)


def hand_over_accesses() -> None:
    """Send the supervisor the descriptor on which it hears of each access, if there can be one."""
    assert _supervisor is not None
    with socket.socket(fileno=os.dup(_supervisor.fileno())) as channel:
        listeners = [one for one in [install_filter()] if one is not None]
        socket.send_fds(channel, [b"1"], listeners)
    for listener in listeners:
        os.close(listener)


def command(connection: Connection) -> list[str]:
    # -P: the working folder is the user's, and a file in it must not shadow a library.
    return [sys.executable, "-P", "-m", "torch_conformance.isolation", str(connection.fileno())]


def own_folder(folder: str) -> None:
    """Have this process delete `folder` if its supervisor is killed before it can."""
    global _owned_folder
    _owned_folder = (os.getpid(), folder)


def wait_for(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill_tree(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


def end_orphans(spare: int | None) -> None:
    """End the processes that jobs left behind, which this one has adopted."""
    while orphans := [child for child in psutil.Process().children() if child.pid != spare]:
        for orphan in orphans:
            kill_tree(orphan)
            os.waitpid(orphan.pid, 0)


def _adopt_orphans() -> None:
    """Even the daemons that a job leaves, so that they can be found and ended."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def stand_alone() -> None:
    """In a fork: be as a fresh worker is, and print to the pipe that the supervisor sends next."""
    assert _supervisor is not None
    output = reduction.recv_handle(_supervisor)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    os.close(output)
    _adopt_orphans()


def main() -> NoReturn:
    # Done here because some builds of Python, such as conda-forge's, cannot do it in posix_spawn.
    if os.getsid(0) != os.getpid():
        os.setsid()
    _adopt_orphans()
    faulthandler.enable()
    # What a worker writes goes to the cell's log. The root logger is left to the model.
    ours = logging.getLogger("torch_conformance")
    ours.addHandler(logging.StreamHandler())
    ours.setLevel(logging.INFO)
    ours.propagate = False
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # Popped, because a model's file may parse the command line when it is imported.
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    _serve(Connection(descriptor))


def _serve(connection: Connection, first: Callable[[], Any] | None = None) -> NoReturn:
    global _supervisor
    _supervisor = connection
    status = 0
    try:
        if first is not None:
            _reply(connection, first)
        while True:
            _reply(connection, connection.recv())
    except SystemExit as stop:
        logger.error("sys.exit(%r) was called", stop.code)
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except (EOFError, ConnectionError):
        # The supervisor is gone, perhaps killed: nothing of the run may outlive it.
        end_orphans(None)
        if _owned_folder is not None and _owned_folder[0] == os.getpid():
            shutil.rmtree(_owned_folder[1], ignore_errors=True)
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        _flush()
        os._exit(status)


def _reply(connection: Connection, function: Callable[[], Any]) -> None:
    try:
        reply = ("returned", function())
    except Exception:
        reply = ("raised", traceback.format_exc())
    _flush()
    connection.send(reply)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
