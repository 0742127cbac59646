# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A process in the guest, as seen from outside."""

import contextlib
import re
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass

from .guest import protocol
from .shell import Failure

Sink = Callable[[bytes], None]


class Timeout(Failure):
    pass


@dataclass(frozen=True)
class Result:
    # 128 plus the signal's number if one killed the process, as in a shell.
    returncode: int
    stdout: str
    stderr: str


class Process:
    """Output goes to the sinks if there are any, and is otherwise kept."""

    def __init__(
        self, name: str, send: Callable[[int, bytes], None], sinks: tuple[Sink, Sink] | None
    ) -> None:
        self.name = name
        self.returncode: int | None = None
        self._send = send
        self._output = (bytearray(), bytearray())
        self._sinks = sinks or (self._output[0].extend, self._output[1].extend)
        self._changed = threading.Condition()
        self._input_pending = False
        self._lost = ""

    @property
    def stdout(self) -> str:
        return self._output[0].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._output[1].decode(errors="replace")

    def receive(self, kind: int, data: bytes) -> None:
        # A sink may block, so it runs outside the lock.
        if kind in (protocol.STDOUT, protocol.STDERR):
            self._sinks[kind == protocol.STDERR](data)
        with self._changed:
            if kind == protocol.INPUT_TAKEN:
                self._input_pending = False
            elif kind == protocol.EXITED:
                self.returncode = data[0]
            self._changed.notify_all()

    def lose(self, reason: str) -> None:
        with self._changed:
            self._lost = reason
            self._changed.notify_all()

    def failure_text(self, what: str) -> str:
        return f"{self.name}: {what}\n{self.stdout[-8000:]}{self.stderr[-8000:]}".rstrip()

    def _wait_until(self, condition: Callable[[], object], timeout: float | None) -> None:
        """Returns when the condition holds or the process has ended."""

        def settled() -> bool:
            return self.returncode is not None or bool(condition())

        with self._changed:
            if not self._changed.wait_for(lambda: settled() or self._lost, timeout):
                raise Timeout(self.failure_text(f"still running after {timeout:g} s"))
            if not settled():
                raise Failure(self._lost)

    def wait(self, timeout: float | None = 60, check: bool = True) -> Result:
        self._wait_until(lambda: False, timeout)
        assert self.returncode is not None
        if check and self.returncode:
            raise Failure(self.failure_text(f"exit status {self.returncode}"))
        return Result(self.returncode, self.stdout, self.stderr)

    def has_ended(self, within: float | None = 0) -> bool:
        with contextlib.suppress(Timeout):
            self._wait_until(lambda: False, within)
        return self.returncode is not None

    def wait_for(self, pattern: str, timeout: float = 60) -> re.Match[str]:
        """Waits for a regular expression to match the standard output."""
        self._wait_until(lambda: re.search(pattern, self.stdout), timeout)
        found = re.search(pattern, self.stdout)
        if not found:
            raise Failure(self.failure_text(f"exit status {self.returncode} before '{pattern}'"))
        return found

    def write(self, data: bytes, timeout: float | None = 60) -> None:
        """Returns once the standard input has taken the data, or cannot."""
        for start in range(0, len(data), protocol.CHUNK):
            self._input_pending = True
            self._send(protocol.STDIN, data[start : start + protocol.CHUNK])
            self._wait_until(lambda: not self._input_pending, timeout)

    def close_input(self) -> None:
        self._send(protocol.STDIN, b"")

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Signals the process and its group."""
        self._send(protocol.SIGNAL, bytes([number]))

    def allow_output(self) -> None:
        """For a job's process, once its reader has taken OUTPUT_CREDIT bytes more."""
        self._send(protocol.OUTPUT_TAKEN, b"")

    def resize(self, window_size: bytes) -> None:
        self._send(protocol.RESIZE, window_size)
