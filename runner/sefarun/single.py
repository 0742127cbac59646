# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A plain run: boots a cluster, runs one command or the demo in it, and stops it."""

import socket
import threading
from dataclasses import replace

from . import client, demo, progress, streams
from .caller import Caller
from .cluster import Cluster
from .command import Command, Connection
from .options import Options
from .parts import prepare
from .session import Session
from .shell import say
from .signals import Interrupted


def _run(session: Session, command: Command, with_input: bool) -> int:
    ours, theirs = map(Connection, socket.socketpair())

    def accept() -> None:
        if request := theirs.receive():
            session.serve(Caller(theirs), request[1])

    threading.Thread(target=accept, daemon=True).start()
    return client.run(ours, command, with_input)


def _run_demo(session: Session, command: Command) -> int:
    cluster = session.cluster
    streams.show(demo.heading(cluster))
    status = _run(session, replace(command, words=demo.command(cluster)), with_input=False)
    if not status:
        streams.show(demo.summary(cluster))
    return status


def run(given: Options) -> int:
    parts = prepare(given.config)
    with progress.step("booting"):
        cluster = Cluster(given.config, parts)
    try:
        session = Session(cluster, given.explain, given.pcap)
        try:
            if given.command.words:
                status = _run(session, given.command, with_input=True)
            else:
                status = _run_demo(session, given.command)
        except Interrupted as interrupted:
            status = 128 + interrupted.number
        # The caller has been told, and there is nothing left to save.
        if cluster.machine.lost and status:
            return status
        return session.finish(say) or status
    finally:
        cluster.stop()
