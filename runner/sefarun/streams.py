# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Joins the caller's standard streams, and terminal, to a process in the guest."""

import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import time
import tty
from collections.abc import Iterator

from .guest import protocol
from .process import Process, Sink
from .shell import Failure

CTRL_C = b"\x03"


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


def sink(descriptor: int) -> Sink:
    def write(data: bytes) -> None:
        try:
            while data:
                select.select([], [descriptor], [])
                with contextlib.suppress(BlockingIOError):
                    data = data[os.write(descriptor, data) :]
        except OSError:
            # Nobody reads any more. Python ignores the signal that would have said so.
            os.kill(os.getpid(), signal.SIGHUP)

    return write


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
        process.resize(fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))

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
