# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Frames between sefa-run and its agent: a kind, a request number and a payload."""

import struct

HEADER = struct.Struct("<BII")
CHUNK = 1 << 16

# Requests, whose payload is a marshalled dictionary. Each ends in one EXITED.
REQUESTS = range(1, 10)
MAKE_HOSTS, SPAWN, KILL_ALL, PING, REFRESH, WRITE_BACK, LIST_WRITTEN, LIST_PORTS, END_JOB = REQUESTS
# To a spawned process. An empty STDIN closes it; any other is answered by INPUT_TAKEN.
STDIN, SIGNAL, RESIZE, OUTPUT_TAKEN = range(20, 24)
# Answers. "stop" gets them too, perhaps from another release, so the numbers must stay.
STDOUT, STDERR, INPUT_TAKEN, EXITED = range(30, 34)

# A job's process may send two of these ahead of its reader. Each OUTPUT_TAKEN allows one more.
OUTPUT_CREDIT = 1 << 19

# The request number under which the agent says that it has started.
AGENT = 0

# Where each host has the root of --root; sefa-on.c knows it too.
OTHER_ROOT = "/run/sefa/root"
# A directory that each host has to itself.
OWN_FILES = "/run/sefa/own"
# See files.py and jobs.py.
LAYERS = "/run/sefa/layers"
JOBS = "/run/sefa/jobs"


def frame(kind: int, number: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, number, len(payload)) + payload


class Reader:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, int, bytes]]:
        """Returns the frames that the data completes."""
        self._buffer += data
        frames = []
        while len(self._buffer) >= HEADER.size:
            kind, number, length = HEADER.unpack_from(self._buffer)
            end = HEADER.size + length
            if len(self._buffer) < end:
                break
            frames.append((kind, number, bytes(self._buffer[HEADER.size : end])))
            del self._buffer[:end]
        return frames
