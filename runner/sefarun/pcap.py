# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Saves the packets between the hosts to a file."""

import threading
from typing import BinaryIO

from . import streams
from .cluster import ROOT, SETUP_SECONDS, Cluster
from .network import SWITCH
from .shell import Failure


class Capture:
    def __init__(self, cluster: Cluster, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None
        self._started = threading.Event()
        command = ["/usr/bin/python3", "-BS", "/run/sefa/guest/capture.py"]
        self._tap = cluster.spawn(command, SWITCH, ROOT, {}, sinks=(self._save, streams.sink(2)))
        if not self._started.wait(SETUP_SECONDS):
            raise Failure("the capture did not start")

    def _save(self, data: bytes) -> None:
        self._started.set()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            self._error = error

    def finish(self) -> None:
        self._tap.close_input()
        self._tap.wait(SETUP_SECONDS, check=False)
        if self._error:
            raise Failure(f"cannot write {self._file.name}: {self._error.strerror}")
