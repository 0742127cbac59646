# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run start: leaves a process behind that owns a cluster, and serves "exec" and "stop"."""

import contextlib
import os
import select
import signal
import sys
import time
import traceback
from dataclasses import replace
from typing import NoReturn

from . import progress, registry, signals
from .caller import Caller
from .cluster import Cluster
from .command import RUN, STOP, Connection
from .options import Options, default_name
from .parts import Parts, prepare
from .session import DELIVERY_SECONDS, Session
from .shell import Failure, say

CHECK_SECONDS = 0.5
# For a caller that has connected to say what it wants.
REQUEST_SECONDS = 5
READY = b"ready"


class _Daemon:
    def __init__(self, given: Options, arguments: list[str]) -> None:
        self._given = given
        config = given.config
        self._description = registry.Description(
            os.getpid(), False, time.time(), config.hosts, str(config.directory), arguments
        )
        self.entry = registry.Entry(given.name)
        self.lock, self._listener = self.entry.claim(self._description)

    def _detach(self, report: int) -> None:
        """Lets go of the caller's terminal, directory, pipes and locks."""
        os.setsid()
        os.chdir("/")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(self.entry.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 1)
        os.dup2(1, 2)
        needed = {0, 1, 2, report, self.lock, self._listener.fileno()}
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - needed:
            with contextlib.suppress(OSError):
                os.close(descriptor)

    def run(self, parts: Parts, report: int) -> NoReturn:
        """In the child. Writes READY, or why not, to report. QEMU ends when this process does."""
        try:
            self._detach(report)
            try:
                cluster = Cluster(self._given.config, parts)
                session = Session(cluster, self._given.explain, self._given.pcap)
            except (Failure, OSError) as failure:
                os.write(report, os.fsencode(str(failure)))
            else:
                self.entry.describe(replace(self._description, pid=os.getpid(), is_ready=True))
                os.write(report, READY)
                os.close(report)
                self._serve(session)
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            os._exit(0)

    def _await_stop(self, session: Session) -> Caller | None:
        """Serves commands meanwhile. None if the cluster ends with no caller to tell."""
        stopper = None
        try:
            while not stopper and not session.cluster.machine.lost:
                if not self.entry.is_held_by(self.lock):
                    break
                if select.select([self._listener], [], [], CHECK_SECONDS)[0]:
                    stopper = self._accept(session)
        except signals.Interrupted as interrupted:
            say(f"it was sent {signal.Signals(interrupted.number).name}")
        return stopper

    def _serve(self, session: Session) -> None:
        while stopper := self._await_stop(session):
            was_warned = session.has_unkept_files
            status = session.finish(stopper.say)
            if was_warned or not session.has_unkept_files:
                break
            stopper.say("the cluster stays up, with those files. Another 'stop' ends it anyway")
            stopper.finish(status)
        if not stopper:
            # The entry stays, so that the next command shows the log.
            session.finish(say)
            return
        session.cluster.stop()
        self.entry.release(self.lock)
        stopper.finish(status)
        stopper.await_delivery(DELIVERY_SECONDS)

    def _accept(self, session: Session) -> Caller | None:
        """Returns the caller if it wants the cluster stopped."""
        stream, _ = self._listener.accept()
        connection = Connection(stream)
        stream.settimeout(REQUEST_SECONDS)
        request = connection.receive() if registry.is_owner(stream) else None
        stream.settimeout(None)
        if request and request[0] == STOP:
            return Caller(connection)
        if request and request[0] == RUN:
            session.serve(Caller(connection), request[1])
        else:
            connection.close()
        return None


def _await_boot(child: int, report: int, entry: registry.Entry) -> None:
    try:
        with open(report, "rb") as file, progress.step("booting"):
            answer = file.read()
        if answer != READY:
            reason = os.fsdecode(answer) or entry.log.read_text(errors="replace").rstrip()
            raise Failure(reason or "the cluster's process was killed")
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise


def start(given: Options, arguments: list[str]) -> int:
    daemon = _Daemon(given, arguments)
    try:
        # Here, where sudo can ask for a password and the progress shows.
        parts = prepare(given.config)
        reading, writing = os.pipe()
        if not (child := os.fork()):
            daemon.run(parts, writing)
        os.close(writing)
        _await_boot(child, reading, daemon.entry)
    except BaseException:
        daemon.entry.release(daemon.lock)
        raise
    naming = "" if given.name == default_name() else f" --name {given.name}"
    say(
        f"the cluster '{given.name}' is up. Use 'sefa-run exec{naming} -- COMMAND', "
        f"and end it with 'sefa-run stop{naming}'"
    )
    return 0
