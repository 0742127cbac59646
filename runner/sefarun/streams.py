# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Joins the caller's standard streams, and terminal, to a process in the guest."""

import contextlib
import errno
import fcntl
import os
import select
import signal
import stat
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator

from .guest import protocol
from .process import Process
from .shell import Failure

CTRL_C = b"\x03"
STALLED_SECONDS = 1


def _is_our_terminal(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False


def terminal_streams() -> list[int]:
    """The streams that get a terminal in the guest: none unless the run is interactive."""
    if _is_our_terminal(0) and os.isatty(1):
        return [stream for stream in (0, 1, 2) if os.isatty(stream)]
    return []


def window_size() -> bytes:
    return fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))


def occupy_closed_streams() -> None:
    """Or the next file to be opened would get the output. Writing to these still fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class Output:
    """A standard stream. After an error it discards all, and on_error is called once."""

    def __init__(self, descriptor: int, on_error: Callable[[], None]) -> None:
        self.name = {1: "standard output", 2: "standard error"}[descriptor]
        self.error: OSError | None = None
        # Whether to wait for a reader that has stalled.
        self.is_patient = True
        self._descriptor = descriptor
        self._on_error = on_error
        # A longer write to a pipe could block, though select() said that there was room.
        is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._piece = sys.maxsize if is_file else select.PIPE_BUF

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest and not self.error:
                if select.select([], [self._descriptor], [], STALLED_SECONDS)[1]:
                    with contextlib.suppress(BlockingIOError):
                        rest = rest[os.write(self._descriptor, rest[: self._piece]) :]
                elif not self.is_patient:
                    raise OSError(errno.ETIMEDOUT, "its reader has stalled")
        except OSError as error:
            self.error = error
            self._on_error()


def show(text: str) -> None:
    """print(), for a standard output that may be full, closed or without a reader."""
    output = Output(1, lambda: None)
    output.write(os.fsencode(f"{text}\n"))
    if output.error:
        raise Failure(f"cannot write to {output.name}: {output.error.strerror}")


def _copy_input(process: Process, interactive: bool) -> None:
    interrupts: list[float] = []
    with contextlib.suppress(Failure):
        with contextlib.suppress(OSError):
            while select.select([0], [], []) and (data := os.read(0, protocol.CHUNK)):
                # Ctrl-C goes to the guest's terminal, where it may be ignored; three end the run.
                if interactive:
                    interrupts += [time.monotonic()] * data.count(CTRL_C)
                    if len(interrupts) >= 3 and time.monotonic() - interrupts[-3] < 2:
                        os.kill(os.getpid(), signal.SIGINT)
                process.write(data, timeout=None)
        process.close_input()


@contextlib.contextmanager
def _raw_terminal(process: Process) -> Iterator[None]:
    def pass_size(*_: object) -> None:
        process.resize(window_size())

    saved = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, pass_size)
    pass_size()
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


@contextlib.contextmanager
def input_to(process: Process, interactive: bool) -> Iterator[None]:
    with _raw_terminal(process) if interactive else contextlib.nullcontext():
        if os.isatty(0) and not _is_our_terminal(0):
            # Reading would stop a job in the background.
            process.close_input()
        else:
            threading.Thread(target=_copy_input, args=(process, interactive), daemon=True).start()
        yield
