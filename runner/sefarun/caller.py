# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The cluster's end of a connection. Nothing here waits for the caller, who may have stalled."""

import contextlib
import os
import queue
import signal
import threading
from collections.abc import Callable

from .command import STARTED, Connection
from .guest import protocol
from .process import Process, Sink
from .shell import Failure

# A kind, a payload, and what to call once they are sent.
_Frame = tuple[int, bytes, Callable[[], None] | None]


class Output:
    """The two sinks of a job's process. It may send more as the caller takes what it has sent."""

    def __init__(self, caller: "Caller", label: bytes = b"") -> None:
        """With a label, both streams go to the standard error, with it before each line."""
        self.process: Process | None = None
        self._caller = caller
        self._label = label
        self._is_in_line = False
        self._taken = 0

    def sinks(self) -> tuple[Sink, Sink]:
        return (
            lambda data: self._pass_on(protocol.STDOUT, data),
            lambda data: self._pass_on(protocol.STDERR, data),
        )

    def _pass_on(self, kind: int, data: bytes) -> None:
        shown = data
        if self._label:
            kind, shown = protocol.STDERR, self._labelled(data)
        self._caller.send(kind, shown, lambda: self._count(len(data)))

    def _labelled(self, data: bytes) -> bytes:
        lines = data.removesuffix(b"\n").replace(b"\n", self._caller.newline + self._label)
        start = b"" if self._is_in_line else self._label
        self._is_in_line = not data.endswith(b"\n")
        return start + lines + (b"" if self._is_in_line else self._caller.newline)

    def _count(self, size: int) -> None:
        self._taken += size
        while self.process and self._taken >= protocol.OUTPUT_CREDIT:
            self._taken -= protocol.OUTPUT_CREDIT
            self.process.allow_output()

    def attach(self, process: Process) -> None:
        """Output may have come, and been taken, before the process was known."""
        self.process = process
        self._caller.send(protocol.STDERR, b"", lambda: self._count(0))

    def end_line(self) -> None:
        if self._is_in_line:
            self._caller.send(protocol.STDERR, self._labelled(b"\n"))


class Caller:
    def __init__(self, connection: Connection) -> None:
        # The signal with which the caller wants the job ended; SIGHUP if the caller has gone.
        self.signal = 0
        self.is_gone = False
        # A terminal in raw mode needs a carriage return too.
        self.newline = b"\n"
        self._connection = connection
        self._process: Process | None = None
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._output: queue.SimpleQueue[_Frame] = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()
        threading.Thread(target=self._receive_all, daemon=True).start()

    def _receive_all(self) -> None:
        while frame := self._connection.receive():
            kind, payload = frame
            if kind == protocol.STDIN:
                self._input.put(payload)
            elif kind == protocol.RESIZE and self._process:
                self._process.resize(payload)
            elif kind == protocol.SIGNAL:
                self.signal = self.signal or payload[0]
        self.is_gone = True
        self.signal = self.signal or signal.SIGHUP
        self._input.put(b"")

    def _send_all(self) -> None:
        kind = 0
        while kind != protocol.EXITED:
            kind, payload, when_sent = self._output.get()
            self._connection.send(kind, payload)
            if when_sent:
                when_sent()
        self._connection.close()

    def _copy_input(self, process: Process) -> None:
        with contextlib.suppress(Failure):
            while data := self._input.get():
                process.write(data, timeout=None)
                if process.has_ended():
                    return
                self.send(protocol.INPUT_TAKEN)
            process.close_input()

    def send(
        self, kind: int, payload: bytes = b"", when_sent: Callable[[], None] | None = None
    ) -> None:
        self._output.put((kind, payload, when_sent))

    def show(self, text: str) -> None:
        """Writes whole lines to the caller's standard error."""
        self.send(protocol.STDERR, os.fsencode(f"{text}\n").replace(b"\n", self.newline))

    def say(self, message: str) -> None:
        self.show(f"sefa-run: {message}")

    def give_input_to(self, process: Process, terminal: list[int]) -> None:
        self._process = process
        if 2 in terminal:
            self.newline = b"\r\n"
        threading.Thread(target=self._copy_input, args=(process,), daemon=True).start()
        self.send(STARTED)

    def finish(self, status: int) -> None:
        self.send(protocol.EXITED, bytes([status]))

    def await_delivery(self, timeout: float) -> None:
        self._sender.join(timeout)
