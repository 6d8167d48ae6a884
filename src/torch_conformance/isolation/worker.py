"""The outside of a worker process: calling into it under a time limit and a memory cap."""

import contextlib
import functools
import math
import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import psutil

from torch_conformance.core.messages import describe_exit
from torch_conformance.core.vocabulary import Failure
from torch_conformance.isolation import child, memory
from torch_conformance.isolation.accesses import Listener
from torch_conformance.isolation.log import Log

Value = TypeVar("Value")
TICK_SECONDS = 0.1
#: Listing a process's children reads all of /proc, so it is done less often.
TICKS_PER_LISTING = 5


@dataclass
class JobLimits:
    """The limits of a call, and what was seen during it."""

    seconds: float = math.inf
    memory: int | None = None
    #: How many jobs share the machine.
    workers: int = 1
    on_event: Callable[..., None] = lambda *event: None
    log: Log = field(default_factory=Log)
    peak_memory: int = 0


class WorkerDied(Exception):
    """A worker ended, or had to be ended, before it answered."""

    def __init__(self, message: str, kind: Failure, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.exit_code = exit_code

    @classmethod
    def by_exit(cls, code: int) -> "WorkerDied":
        return cls(describe_exit(code), Failure.of_exit(code), code)


class Worker:
    """A worker process, as its supervisor holds it."""

    def __init__(
        self, pid: int, connection: Connection, output: int | None, reap: Callable[[], int]
    ) -> None:
        self.process = psutil.Process(pid)
        self._connection = connection
        #: The pipe to which this worker, and all that it starts, print.
        self._output = output
        self._reap = reap
        self._exit_code: int | None = None

    @classmethod
    def start(cls, environment: Mapping[str, str]) -> "Worker":
        """Start a fresh Python, in a session of its own so that Ctrl-C reaches only the run."""
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                child.command(theirs),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        output = process.stdout
        assert output is not None
        os.set_blocking(output.fileno(), False)

        def reap() -> int:
            output.close()
            return process.wait()

        return cls(process.pid, ours, output.fileno(), reap)

    def start_child(self, *, forked: bool) -> "Worker":
        """Have this worker start another: a fork of itself, or a fresh Python."""
        ours, theirs = Pipe()
        with theirs:
            self._send(functools.partial(child.start_child, forked))
            with contextlib.suppress(ConnectionError):
                reduction.send_handle(self._connection, theirs.fileno(), self.process.pid)
        pid: int = self._await(JobLimits())

        def reap() -> int:
            try:
                return self.call(functools.partial(child.wait_for, pid))
            except WorkerDied:
                return -9

        return Worker(pid, ours, self._output, reap)

    def copy(self, lock: AbstractContextManager[object]) -> "Worker":
        """A fork that is like a fresh worker, but has what this one has imported.

        Threads that share this worker hold `lock` while they call it.
        """
        with lock:
            fork = self.start_child(forked=True)
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)

        def reap() -> int:
            os.close(ours)
            with lock:
                return fork._reap()

        copy = Worker(fork.process.pid, fork._connection, ours, reap)
        copy._send(child.stand_alone)
        with contextlib.suppress(ConnectionError):
            reduction.send_handle(copy._connection, theirs, copy.process.pid)
        os.close(theirs)
        copy._await(JobLimits())
        return copy

    def watch_accesses(self) -> Listener | None:
        """Of this worker and all that it starts from now on. None where the system cannot tell."""
        self._send(child.hand_over_accesses)
        descriptors: Sequence[int] = ()
        channel = socket.socket(fileno=os.dup(self._connection.fileno()))
        with channel, contextlib.suppress(ConnectionError):
            descriptors = socket.recv_fds(channel, 1, 1)[1]
        listener = Listener(descriptors[0]) if descriptors else None
        self._await(JobLimits())
        return listener

    @property
    def stopped(self) -> bool:
        return self._exit_code is not None

    def call(self, function: Callable[[], Value], limits: JobLimits | None = None) -> Value:
        """Raises WorkerDied, and RuntimeError if `function` itself raises."""
        self._send(function)
        value: Value = self._await(limits or JobLimits())
        return value

    def stop(self) -> int:
        """End it and all that it started, and return its exit code."""
        if self._exit_code is None:
            child.kill_tree(self.process)
            # Without a subreaper, as on macOS, its orphans are still in its process group.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, 9)
            self._connection.close()
            self._exit_code = self._reap()
        return self._exit_code

    def _send(self, function: Callable[[], Any]) -> None:
        if self.stopped:
            raise WorkerDied.by_exit(self.stop())
        # If it has died, waiting for the reply finds that out, and how.
        with contextlib.suppress(ConnectionError):
            self._connection.send(function)

    def _await(self, limits: JobLimits) -> Any:
        sources: list[Any] = [self._connection, *([] if self._output is None else [self._output])]
        deadline = time.monotonic() + limits.seconds
        next_tick, ticks = time.monotonic() + TICK_SECONDS, 0
        children: list[psutil.Process] = []
        while True:
            wait(sources, TICK_SECONDS)
            self._drain(limits.log)
            if self._connection.poll():
                try:
                    kind, value = self._connection.recv()
                except (EOFError, OSError):
                    raise self._death(limits) from None
                if kind == "event":
                    limits.on_event(*value)
                    continue
                self._drain(limits.log)
                if kind == "raised":
                    raise RuntimeError(f"a fault inside a worker:\n{value}")
                return value
            if time.monotonic() < next_tick:
                continue
            next_tick, ticks = time.monotonic() + TICK_SECONDS, ticks + 1
            # A process that it forked may keep the socket open after it has died.
            if self._has_ended() and not self._connection.poll():
                raise self._death(limits)
            if time.monotonic() > deadline:
                self.stop()
                raise WorkerDied(f"timed out after {limits.seconds:g} s", Failure.TIMEOUT)
            if limits.memory is not None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if ticks % TICKS_PER_LISTING == 0:
                        children = self.process.children(recursive=True)
                used = memory.resident_bytes(self.process, children, limits.memory)
                limits.peak_memory = max(limits.peak_memory, used)
                if reason := memory.reason_to_kill(used, limits.memory, limits.workers):
                    self.stop()
                    raise WorkerDied(*reason)

    def _has_ended(self) -> bool:
        try:
            return bool(self.process.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True

    def _death(self, limits: JobLimits) -> WorkerDied:
        self._drain(limits.log)
        return WorkerDied.by_exit(self.stop())

    def _drain(self, log: Log) -> None:
        if self._output is not None:
            with contextlib.suppress(BlockingIOError):
                log.write(os.read(self._output, 1 << 20))


def in_fork(function: Callable[[], Value], limits: JobLimits) -> Value:
    """From inside a worker: call `function`, which may be a closure, in a fork that then ends.

    Where this process cannot fork, `function` runs in it, under that process's own limits.
    """
    if not child.can_fork():
        return function()
    ours, theirs = Pipe()
    pid = child.fork(theirs, function, ours)
    worker = Worker(pid, ours, None, functools.partial(child.wait_for, pid))
    try:
        value: Value = worker._await(limits)
        return value
    finally:
        worker.stop()
