# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A process that the agent started, and its ends of the standard streams."""

import fcntl
import os
import signal

from . import jobs, protocol

SEFA_ON = "/run/sefa/bin/sefa-on"
TIOCSWINSZ = 0x5414


class Child:
    def __init__(
        self, argv: list[str], env: dict[str, str], terminal: list[int], size: bytes, job: int
    ) -> None:
        # Bytes of output that may be sent. A job's reader can stall, and must hold up no other.
        self.credit = 2 * protocol.OUTPUT_CREDIT if job else float("inf")
        self.pending_input = b""
        self.input: int | None = None
        # Descriptors to read, and the kind of frame that each one's data goes into.
        self.outputs: dict[int, int] = {}
        self._theirs: list[int] = []
        joining = ["--cgroup", jobs.create(job)] if job else []
        actions = self._open_terminal(terminal) if terminal else []
        if terminal and size:
            self.resize(size)
        actions += [self._open_pipe(stream) for stream in (0, 1, 2) if stream not in terminal]
        self.pid = os.posix_spawn(
            SEFA_ON,
            [SEFA_ON, *joining, *argv],
            env,
            file_actions=actions,
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        for descriptor in self._theirs:
            os.close(descriptor)

    def _open_terminal(self, streams: list[int]) -> list[tuple[object, ...]]:
        master, slave = os.openpty()
        os.set_blocking(master, False)
        self._theirs.append(slave)
        self.input = os.dup(master)
        self.outputs[master] = protocol.STDOUT
        # Opening it, unlike inheriting it, makes it the controlling terminal.
        name = os.ttyname(slave)
        os.chmod(name, 0o666)
        return [(os.POSIX_SPAWN_OPEN, stream, name, os.O_RDWR, 0) for stream in streams]

    def _open_pipe(self, stream: int) -> tuple[object, ...]:
        reader, writer = os.pipe()
        ours, theirs = (writer, reader) if stream == 0 else (reader, writer)
        # Any user must be able to open it again as /dev/stdout.
        os.fchmod(theirs, 0o666)
        os.set_blocking(ours, False)
        self._theirs.append(theirs)
        if stream == 0:
            self.input = ours
        else:
            self.outputs[ours] = protocol.STDOUT if stream == 1 else protocol.STDERR
        return (os.POSIX_SPAWN_DUP2, theirs, stream)

    def read(self, descriptor: int) -> bytes:
        """Returns what is there, and closes a stream that has ended."""
        try:
            data = os.read(descriptor, 1 << 20)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            os.close(descriptor)
            del self.outputs[descriptor]
        self.credit -= len(data)
        return data

    def write_pending(self) -> None:
        try:
            taken = os.write(self.input, self.pending_input) if self.input else protocol.CHUNK
        except BlockingIOError:
            taken = 0
        except OSError:
            taken = protocol.CHUNK
        self.pending_input = self.pending_input[taken:]

    def close_input(self) -> None:
        if self.input:
            os.close(self.input)
            self.input = None

    def resize(self, size: bytes) -> None:
        if self.input:
            fcntl.ioctl(self.input, TIOCSWINSZ, size)

    def close(self) -> None:
        self.close_input()
        for descriptor in self.outputs:
            os.close(descriptor)
