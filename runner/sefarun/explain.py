# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Shows why the module failed each request, with the repeats folded into a count.

It follows tracepoints. The kernel log says the same, but has a rate limit, under which a flood of
one failure would hide every other.
"""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable

from .cluster import ADMIN_ENV, ROOT, SETUP_SECONDS, Cluster
from .shell import Failure

# Marks the trace when it is ready, and again for a line of input. Ends with its input.
FOLLOW = """
    cd /sys/kernel/tracing/instances
    mkdir sefa-run-$$
    cd sefa-run-$$
    echo 0 >options/context-info
    echo '!(cause ~ "*is not ready to receive")' >events/sefa/sefa_message_refused/filter
    for event in request_failed message_refused command_refused; do
        echo 1 >events/sefa/sefa_$event/enable
    done
    cat trace_pipe &
    echo mark >trace_marker
    while read -r _; do echo mark >trace_marker; done
    kill $!
    wait
    cd ..
    rmdir sefa-run-$$
"""
EVENT = re.compile(r"sefa_\w+: (\S+) \S* (.*)")
LOST = re.compile(r"\[LOST (\d+) EVENTS\]")
# What differs between repeats: QP numbers, sizes, addresses and keys, but not the status.
DETAIL = re.compile(r"(status \d+)|ending in \w+|\S*\d\S*")


class Folder:
    """Shows the first explanation of each kind on each device at once, and counts the others."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._first: dict[tuple[str, str], str] = {}
        self._repeats: Counter[str] = Counter()
        self._lost = 0

    def take(self, record: str) -> None:
        if event := EVENT.match(record):
            device, cause = event.groups()
            kind = device, DETAIL.sub(r"\1", cause)
            if kind in self._first:
                self._repeats[self._first[kind]] += 1
            else:
                self._first[kind] = f"{device}: {cause}"
                self._show(f"sefa: {device}: {cause}")
        elif lost := LOST.search(record):
            self._lost += int(lost[1])

    def sum_up(self) -> None:
        for first, count in self._repeats.most_common():
            self._show(f"sefa: {count} more like {first}")
        if self._lost:
            self._show(f"sefa: {self._lost} more came too fast to be read; see 'rdma statistic'")


class Explanations:
    def __init__(self, cluster: Cluster, show: Callable[[str], None]) -> None:
        self._folder = Folder(show)
        self._partial = b""
        self._errors = bytearray()
        self._marks = threading.Semaphore(0)
        sinks = (self._take, self._errors.extend)
        self._reader = cluster.spawn(f"set -e; {FOLLOW}", 1, ROOT, ADMIN_ENV, sinks=sinks)
        self._await_mark()

    def _take(self, data: bytes) -> None:
        *records, self._partial = (self._partial + data).split(b"\n")
        for record in records:
            if record.endswith(b": mark"):
                self._marks.release()
            else:
                self._folder.take(record.decode(errors="replace"))

    def _await_mark(self) -> None:
        deadline = time.monotonic() + SETUP_SECONDS
        while not self._marks.acquire(timeout=0.1):
            if self._reader.has_ended() or time.monotonic() > deadline:
                reason = self._errors.decode(errors="replace").strip()
                raise Failure(f"--explain cannot follow the module's tracepoints: {reason}")

    def finish(self) -> None:
        self._reader.write(b"\n")
        self._await_mark()
        self._reader.close_input()
        self._reader.wait(SETUP_SECONDS, check=False)
        self._folder.sum_up()
