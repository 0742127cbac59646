# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Shows the module's explanations, which it writes to the kernel log."""

import os
import re

from . import streams
from .cluster import ROOT, Cluster
from .network import SWITCH
from .shell import SYSTEM_PATH

# Follows the log. A line on its standard input puts a mark there, after all that is to be shown.
FOLLOW = "cat /dev/kmsg & read -r _; echo sefa-run: end >/dev/kmsg; wait"
RECORD = re.compile(rb"[^;]*;(sefa: [^ ]+: .*)")


class Explanations:
    def __init__(self, cluster: Cluster) -> None:
        self._partial = b""
        self._newline = b"\r\n" if os.isatty(2) else b"\n"
        self._show = streams.sink(2)
        sinks = (self._take, self._show)
        self._reader = cluster.spawn(FOLLOW, SWITCH, ROOT, {"PATH": SYSTEM_PATH}, sinks=sinks)

    def _take(self, data: bytes) -> None:
        *records, self._partial = (self._partial + data).split(b"\n")
        for record in records:
            if found := RECORD.match(record):
                self._show(found[1] + self._newline)
            elif record.endswith(b";sefa-run: end"):
                self._reader.kill()

    def finish(self) -> None:
        self._reader.write(b"\n")
        self._reader.wait(check=False)
