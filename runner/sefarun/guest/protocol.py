# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Frames between sefa-run and its agent: a kind, a request number and a payload."""

import struct

HEADER = struct.Struct("<BII")
CHUNK = 1 << 16

# Requests, whose payload is a marshalled dictionary. Each ends in one EXITED.
MAKE_HOSTS, SPAWN, KILL_ALL = 1, 2, 3
# To a spawned process. An empty STDIN closes it; any other is answered by INPUT_TAKEN.
STDIN, SIGNAL, RESIZE = 4, 5, 6
# Answers.
STDOUT, STDERR, INPUT_TAKEN, EXITED = 7, 8, 9, 10

# The request number under which the agent says that it has started.
AGENT = 0

# Where each host has the root of --root; sefa-on.c knows it too.
OTHER_ROOT = "/run/sefa/root"
# A directory that each host has to itself.
OWN_FILES = "/run/sefa/own"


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
