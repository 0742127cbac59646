# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A command for a cluster, and the connection over which it is asked for and answered.

A plain run and "exec" differ only in where the other end is: in a thread, or in the process that
"start" left behind. The frames are the agent's, with the request number unused.
"""

import contextlib
import json
import socket
import threading
from collections import deque
from dataclasses import asdict, dataclass, field

from .guest import protocol
from .shell import Failure

# As timeout(1) and env(1) have them.
TIMED_OUT = 124
FAILED = 125

# A caller's first frame is RUN or STOP. STOP and its answers must stay as they are, so that any
# release can stop a cluster. For RUN, raise VERSION with each change.
RUN, STOP = 101, 102
VERSION = 1
# From the cluster: the command now takes input.
STARTED = 103


@dataclass(frozen=True)
class Command:
    words: list[str]
    host: int = 1
    timeout: float | None = None
    explain: bool = False
    # A line for the shell, to run on another host first, and the port that it will listen on.
    server: str = ""
    port: int | None = None
    # Whether what the command leaves in the background runs on.
    leaves_processes: bool = False
    directory: str = "/"
    env: dict[str, str] = field(default_factory=dict)
    # The streams that are the caller's terminal, and its struct winsize.
    terminal: list[int] = field(default_factory=list)
    size: list[int] = field(default_factory=list)

    def encode(self) -> bytes:
        return json.dumps([VERSION, asdict(self)]).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Command":
        version, fields = json.loads(data)
        if version != VERSION:
            raise Failure("another release of sefa-run started this cluster: stop and start it")
        return cls(**fields)


class Connection:
    """Any thread may send, and one may receive."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._sending = threading.Lock()
        self._reader = protocol.Reader()
        self._frames: deque[tuple[int, int, bytes]] = deque()

    def send(self, kind: int, payload: bytes = b"") -> None:
        """If the other end has gone, receive() says so."""
        with self._sending, contextlib.suppress(OSError):
            self._stream.sendall(protocol.frame(kind, 0, payload))

    def receive(self) -> tuple[int, bytes] | None:
        """None once the other end has gone."""
        while not self._frames:
            try:
                data = self._stream.recv(1 << 18)
            except OSError:
                data = b""
            if not data:
                return None
            self._frames += self._reader.feed(data)
        kind, _, payload = self._frames.popleft()
        return kind, payload

    def close(self) -> None:
        # Closing alone would not wake a thread that receives.
        with contextlib.suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)
        self._stream.close()
