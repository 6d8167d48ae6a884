"""Which files a worker asks the kernel for, be it from Python, a library or another program.

The worker gives itself a seccomp filter, which its forks and programs inherit. Linux then pauses
each call that names a file until the supervisor has noted the name. No call is refused or changed.
"""

import contextlib
import ctypes
import fcntl
import os
import platform
import re
import select
import struct
import sys
import threading
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple


class How(Enum):
    READ = auto()
    LISTED = auto()
    #: Only its existence, size, permissions or times were asked for.
    EXAMINED = auto()


class Access(NamedTuple):
    how: How
    path: str


#: Stands for the accesses whose paths the supervisor was not allowed to see.
HIDDEN = Access(How.READ, "/proc/hidden")


class _SystemCall(NamedTuple):
    #: On x86-64 and on AArch64, which lacks the older calls.
    numbers: tuple[int, int | None]
    how: How
    #: Positions among its arguments. A folder's descriptor comes before a path that is second.
    path: int
    flags: int | None = None


_CALLS = {
    "open": _SystemCall((2, None), How.READ, 0, 1),
    "openat": _SystemCall((257, 56), How.READ, 1, 2),
    "openat2": _SystemCall((437, 437), How.READ, 1),
    "execve": _SystemCall((59, 221), How.READ, 0),
    "execveat": _SystemCall((322, 281), How.READ, 1),
    "stat": _SystemCall((4, None), How.EXAMINED, 0),
    "lstat": _SystemCall((6, None), How.EXAMINED, 0),
    "newfstatat": _SystemCall((262, 79), How.EXAMINED, 1, 3),
    "statx": _SystemCall((332, 291), How.EXAMINED, 1, 2),
    "access": _SystemCall((21, None), How.EXAMINED, 0),
    "faccessat": _SystemCall((269, 48), How.EXAMINED, 1),
    "faccessat2": _SystemCall((439, 439), How.EXAMINED, 1),
    "readlink": _SystemCall((89, None), How.EXAMINED, 0),
    "readlinkat": _SystemCall((267, 78), How.EXAMINED, 1),
}
#: For each processor: its place in `numbers`, its AUDIT_ARCH, and the number of `seccomp` itself.
_PROCESSORS = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
#: Since this release a paused call can go on, and a listener learns that its workers are gone.
_LINUX = [5, 8]

# From linux/seccomp.h, linux/filter.h, linux/prctl.h and linux/fcntl.h.
_RECEIVE, _REPLY, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTICE, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _CONTINUE, _SYNC_WAKE_UP = 1, 4, 8, 1, 1
_PR_SET_NO_NEW_PRIVS, _AT_FDCWD, _AT_EMPTY_PATH, _PATH_MAX = 38, -100, 0x1000, 4096
#: With these flags a call writes a file, or asks about one that is open already.
_OF_NO_INTEREST = {How.READ: os.O_WRONLY | os.O_TRUNC | os.O_EXCL, How.EXAMINED: _AT_EMPTY_PATH}


def _calls_by_number() -> dict[int, _SystemCall]:
    at = _PROCESSORS[platform.machine()][0]
    return {number: call for call in _CALLS.values() if (number := call.numbers[at])}


def install_filter() -> int | None:
    """In a worker. Gives the descriptor to listen on, if the system has such a thing."""
    release = [int(part) for part in re.findall(r"\d+", platform.release())[:2]]
    if sys.platform != "linux" or platform.machine() not in _PROCESSORS or release < _LINUX:
        return None
    _, architecture, seccomp = _PROCESSORS[platform.machine()]
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), allow, (_LOAD, 0, 0, 0)]
    for number, call in _calls_by_number().items():
        steps = [notify]
        if call.flags is not None:
            flags = (_LOAD, 0, 0, 16 + 8 * call.flags)
            steps = [flags, (_IF_ANY_BIT, 0, 1, _OF_NO_INTEREST[call.how]), allow, notify]
        program += [(_IF_EQUAL, 0, len(steps), number), *steps]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in program))
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    arguments = map(ctypes.c_long, (seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _SPEC_ALLOW))
    listener = int(
        libc.syscall(*arguments, struct.pack("HP", len(program), ctypes.addressof(code)))
    )
    return listener if listener >= 0 else None


class Listener:
    """In the supervisor: counts each access in `seen`, until the last watched process ends."""

    def __init__(self, descriptor: int) -> None:
        self.seen = Counter[Access]()
        self._descriptor, self._calls = descriptor, _calls_by_number()
        with contextlib.suppress(OSError):
            # Since Linux 6.6 the two sides can take turns on one core, which is far quicker.
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self._descriptor, select.POLLIN)
        try:
            while waiting.poll()[0][1] & select.POLLIN:
                # The process may be killed at any moment.
                with contextlib.suppress(OSError):
                    self._answer()
        finally:
            os.close(self._descriptor)

    def _answer(self) -> None:
        # With a buffer that may change, ioctl lets other threads run while it waits.
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(self._descriptor, _RECEIVE, notice)
        token, process, _, number, _, _, *arguments = _NOTICE.unpack(notice)
        try:
            self.seen[_access(process, self._calls[number], arguments)] += 1
        except PermissionError:
            self.seen[HIDDEN] += 1
        except (OSError, OverflowError):
            # A bad address or descriptor names no file, and the call itself will say so.
            pass
        fcntl.ioctl(self._descriptor, _REPLY, bytearray(_ANSWER.pack(token, 0, 0, _CONTINUE)))


def _access(process: int, call: _SystemCall, arguments: list[int]) -> Access:
    memory = os.open(f"/proc/{process}/mem", os.O_RDONLY)
    try:
        path = os.fsdecode(os.pread(memory, _PATH_MAX, arguments[call.path]).partition(b"\0")[0])
    finally:
        os.close(memory)
    if not path.startswith(os.sep):
        folder = ctypes.c_int(arguments[0]).value if call.path else _AT_FDCWD
        link = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
        path = f"{os.readlink(f'/proc/{process}/{link}')}{os.sep}{path}"  # noqa: PTH115
    flags = arguments[call.flags] if call.how is How.READ and call.flags else 0
    return Access(How.LISTED if flags & os.O_DIRECTORY else call.how, path)
