# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs one command for a caller, with its server if it has one, and ends what it started."""

import itertools
import math
import signal
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import diagnosis
from .caller import Caller, Output
from .cluster import Cluster
from .command import FAILED, TIMED_OUT, Command
from .files import Files
from .guest import protocol
from .process import Process
from .shell import Failure
from .signals import Interrupted

POLL_SECONDS = 0.1
REFRESH_SECONDS = 1
# Between a signal and SIGKILL, and for one of a pair to end by itself when the other has failed.
GRACE_SECONDS = 2
# For a server to end by itself after a client that succeeded.
SERVER_EXIT_SECONDS = 10
# For a server to listen: until the caller is told, and, with no --timeout, until it has failed.
LISTEN_NOTICE_SECONDS = 15
LISTEN_SECONDS = 120

_numbers = itertools.count(1)


class _OutOfTime(Exception):
    pass


@dataclass
class _Part:
    """The command or its server: a job of guest/jobs.py."""

    number: int
    host: int
    process: Process
    output: Output
    was_stopped: bool = False

    def outcome(self) -> str:
        status = self.process.returncode
        return "was still running, and was stopped" if self.was_stopped else f"exited {status}"

    def own_status(self) -> int:
        return 0 if self.was_stopped else self.process.returncode or 0


class Job:
    def __init__(self, cluster: Cluster, files: Files, command: Command, caller: Caller) -> None:
        self._cluster = cluster
        self._files = files
        self._command = command
        self._caller = caller
        self._parts: list[_Part] = []
        self._deadline = time.monotonic() + (command.timeout or math.inf)
        self._next_refresh = time.monotonic() + REFRESH_SECONDS

    def run(self) -> int:
        command, hosts = self._command, self._cluster.hosts
        if command.host not in hosts:
            raise Failure(f"there is no host {command.host}: this cluster has {len(hosts)}")
        try:
            status = self._run_pair() if command.server else self._run_alone()
        except Interrupted as interrupted:
            self._stop(self._parts, interrupted.number)
            return 128 + interrupted.number
        except _OutOfTime:
            try:
                self._report_timeout()
            finally:
                self._stop(self._parts, signal.SIGTERM)
            return TIMED_OUT
        except Failure:
            self._stop(self._parts, signal.SIGTERM)
            raise
        for part in self._parts:
            self._end(part, kill=bool(command.server) or not command.leaves_processes)
        if status and (hint := diagnosis.memlock_hint(self._cluster.config)):
            self._caller.say(hint)
        return status

    def _start(self, words: str | list[str], host: int, label: bytes, terminal: list[int]) -> _Part:
        number, output = next(_numbers), Output(self._caller, label)
        process = self._cluster.start(
            words,
            host,
            env=self._command.env,
            directory=self._command.directory,
            sinks=output.sinks(),
            terminal=terminal,
            size=bytes(self._command.size),
            job=number,
        )
        output.attach(process)
        self._parts.append(_Part(number, host, process, output))
        return self._parts[-1]

    def _start_command(self) -> _Part:
        command = self._command
        part = self._start(command.words, command.host, b"", command.terminal)
        self._caller.give_input_to(part.process, command.terminal)
        return part

    def _wait(
        self, part: _Part, seconds: float = math.inf, until: Callable[[], object] = lambda: False
    ) -> bool:
        """Returns whether the part ended, or the condition held, within that time."""
        end = time.monotonic() + seconds
        while not part.process.has_ended(POLL_SECONDS) and not until():
            now = time.monotonic()
            if self._caller.signal:
                raise Interrupted(self._caller.signal)
            if now >= self._deadline:
                raise _OutOfTime
            if now >= end:
                return False
            if now >= self._next_refresh:
                self._next_refresh = now + REFRESH_SECONDS
                self._files.refresh()
        return True

    def _end(self, part: _Part, kill: bool) -> None:
        self._cluster.ask(protocol.END_JOB, "ending the command", job=part.number, kill=kill)
        part.output.end_line()

    def _stop(self, parts: list[_Part], number: int) -> None:
        for part in parts:
            part.was_stopped = not part.process.has_ended()
            part.process.kill(number)
        for part in parts:
            part.process.has_ended(GRACE_SECONDS)
            self._end(part, kill=True)

    def _run_alone(self) -> int:
        part = self._start_command()
        self._wait(part)
        return part.own_status()

    def _run_pair(self) -> int:
        other_host = next((h for h in self._cluster.hosts if h != self._command.host), 1)
        server = self._start(self._command.server, other_host, b"server: ", [])
        server.process.close_input()
        self._await_port(server)
        if server.process.has_ended():
            server.output.end_line()
            outcome = f"{server.outcome()} before it listened"
            self._caller.say(f"the server on host{server.host} {outcome}; no client was started")
            return server.own_status() or FAILED
        client = self._start_command()
        self._wait(client, until=server.own_status)
        if not self._wait(client, GRACE_SECONDS):
            self._stop([client], signal.SIGTERM)
        if not self._wait(server, GRACE_SECONDS if client.own_status() else SERVER_EXIT_SECONDS):
            self._stop([server], signal.SIGTERM)
        server.output.end_line()
        self._caller.say(
            f"the server on host{server.host} {server.outcome()}; "
            f"the client on host{client.host} {client.outcome()}"
        )
        return client.own_status() or server.own_status()

    def _await_port(self, server: _Part) -> None:
        """Also returns if the server ends. A trial connection would be taken for the client."""
        port = self._command.port

        def ports() -> list[int]:
            found = self._cluster.ask(protocol.LIST_PORTS, "listing ports", job=server.number)
            return [int(word) for word in found.split()]

        def listens() -> bool:
            return port in ports() if port else bool(ports())

        def lack() -> str:
            others = ", ".join(map(str, ports()))
            wanted = f"TCP port {port}" if port else "any TCP port"
            return f"the server does not listen on {wanted}{others and f', but on {others}'}"

        if not self._wait(server, LISTEN_NOTICE_SECONDS, listens):
            self._caller.say(f"waiting: {lack()}")
            patience = self._command.timeout or LISTEN_SECONDS - LISTEN_NOTICE_SECONDS
            if not self._wait(server, patience, listens):
                raise Failure(f"after {LISTEN_SECONDS} s, {lack()}; --timeout sets the wait")

    def _report_timeout(self) -> None:
        self._caller.say(f"timed out after {self._command.timeout:g} s. The processes were:")
        self._cluster.ask(protocol.PING, "asking whether the guest hangs")
        places = diagnosis.whereabouts(self._cluster, (part.number for part in self._parts))
        self._caller.show(textwrap.indent(places, "    "))
        if counters := diagnosis.error_counters(self._cluster):
            self._caller.say("the counters of errors, since the cluster started:")
            self._caller.show(textwrap.indent(counters, "    "))
        else:
            self._caller.say("no device has counted an error")
