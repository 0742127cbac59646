# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Saves the packets between the hosts to a file."""

import contextlib
import threading
from pathlib import Path

from .cluster import ROOT, SETUP_SECONDS, Cluster
from .network import SWITCH
from .shell import Failure


class Capture:
    def __init__(self, cluster: Cluster, path: Path) -> None:
        self._path = path
        try:
            self._file = path.open("wb")
        except OSError as error:
            raise Failure(f"cannot write {path}: {error.strerror}") from error
        self._error: OSError | None = None
        self._complaint = bytearray()
        self._started = threading.Event()
        command = ["/usr/bin/python3", "-BS", "/run/sefa/guest/capture.py"]
        sinks = (self._save, self._complaint.extend)
        self._tap = cluster.spawn(command, SWITCH, ROOT, {}, sinks=sinks)
        if not self._started.wait(SETUP_SECONDS):
            raise Failure(f"the capture did not start\n{self._complaint.decode()}".rstrip())

    def _save(self, data: bytes) -> None:
        self._started.set()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            self._error = error

    def finish(self) -> None:
        self._tap.close_input()
        status = self._tap.wait(SETUP_SECONDS, check=False).returncode
        # Each write was flushed, so an error here is one that is known already.
        with contextlib.suppress(OSError):
            self._file.close()
        if self._error:
            raise Failure(f"cannot write {self._path}: {self._error.strerror}")
        if status:
            reason = self._complaint.decode().strip() or f"the capture ended with status {status}"
            raise Failure(f"{self._path} lacks some packets: {reason}")
