# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run: boots a cluster, runs one command in it, and passes on the result."""

import contextlib
import os
import signal
import sys

from . import demo, options, streams
from .cluster import Cluster
from .explain import Explanations
from .pcap import Capture
from .process import Timeout
from .shell import Failure, say

# As timeout(1) and env(1) have them.
TIMED_OUT = 124
FAILED = 125
GRACE_SECONDS = 2


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def _interrupt(number: int, _frame: object) -> None:
    raise Interrupted(number)


def _run_command(cluster: Cluster, given: options.Options) -> int:
    terminal = streams.terminal_streams()
    sinks = (streams.sink(1), streams.sink(2))
    process = cluster.start(given.command, env=os.environ, sinks=sinks, terminal=terminal)
    try:
        with streams.input_to(process, bool(terminal)):
            return process.wait(given.timeout, check=False).returncode
    except (Interrupted, Timeout) as reason:
        process.kill(reason.number if isinstance(reason, Interrupted) else signal.SIGTERM)
        with contextlib.suppress(Failure):
            process.wait(GRACE_SECONDS)
        raise


def _run(cluster: Cluster, given: options.Options) -> int:
    watchers: list[Explanations | Capture] = []
    if given.explain:
        watchers.append(Explanations(cluster))
    if given.pcap:
        watchers.append(Capture(cluster, given.pcap))
    try:
        status = _run_command(cluster, given) if given.command else demo.run(cluster, given.timeout)
    except (Interrupted, Timeout) as reason:
        with contextlib.suppress(Failure):
            cluster.kill_all(GRACE_SECONDS)
        if isinstance(reason, Interrupted):
            raise
        say(f"timed out after {given.timeout:g} s")
        return TIMED_OUT
    for watcher in watchers:
        watcher.finish()
    cluster.kill_all()
    return status


def _boot_and_run(given: options.Options) -> int:
    cluster = Cluster(given.config)
    try:
        status = _run(cluster, given)
    except Failure as failure:
        say(str(failure))
        status = FAILED
    finally:
        warnings = cluster.machine.console.take_warnings()
        cluster.stop()
    if warnings:
        say(f"the guest kernel reported a fault:\n{warnings.rstrip()}")
        return FAILED
    return status


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        return _boot_and_run(options.parse(sys.argv[1:]))
    except (Failure, OSError) as failure:
        say(str(failure))
        return FAILED
    except Interrupted as interrupted:
        return 128 + interrupted.number
