# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Process 1 of the guest: starts processes for sefa-run and relays their streams."""

import marshal
import os
import select
import signal
from collections.abc import Callable

from . import files, jobs, protocol
from .child import Child
from .hosts import Hosts

PORTS = "/sys/class/virtio-ports"
# A pipe is emptied by one read, a terminal by a few.
LAST_READS = 32


class Agent:
    def __init__(self) -> None:
        while not os.listdir(PORTS):
            os.sched_yield()
        self._port = os.open(f"/dev/{os.listdir(PORTS)[0]}", os.O_RDWR)
        shares = files.Shares()
        # The requests that are answered at once. What one returns is its output.
        self._calls: dict[int, Callable[..., bytes | None]] = {
            protocol.MAKE_HOSTS: Hosts(shares).make,
            protocol.KILL_ALL: self._kill_all,
            protocol.PING: lambda: None,
            protocol.REFRESH: files.refresh,
            protocol.WRITE_BACK: shares.write_back,
            protocol.LIST_WRITTEN: files.list_written,
            protocol.LIST_PORTS: jobs.list_ports,
            protocol.END_JOB: jobs.end,
        }
        self._reader = protocol.Reader()
        self._children: dict[int, Child] = {}
        self._deaths, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def _send(self, kind: int, number: int, payload: bytes = b"") -> None:
        data = protocol.frame(kind, number, payload)
        while data:
            data = data[os.write(self._port, data) :]

    def _relay(self, number: int, descriptor: int) -> bool:
        child = self._children[number]
        kind = child.outputs[descriptor]
        data = child.read(descriptor)
        if data:
            self._send(kind, number, data)
        return bool(data)

    def _finish(self, number: int, status: int) -> None:
        """Does not wait for the streams to end: a daemon may have inherited them."""
        for descriptor in list(self._children[number].outputs):
            for _ in range(LAST_READS):
                if not self._relay(number, descriptor):
                    break
        self._children.pop(number).close()
        code = os.waitstatus_to_exitcode(status)
        self._send(protocol.EXITED, number, bytes([code if code >= 0 else 128 - code]))

    def _reap(self, flags: int) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, flags)
            except ChildProcessError:
                return
            if not pid:
                return
            for number in [n for n, child in self._children.items() if child.pid == pid]:
                self._finish(number, status)

    def _kill_all(self) -> None:
        _signal(-1, signal.SIGKILL)
        self._reap(0)
        os.sync()

    def _serve_request(self, kind: int, number: int, payload: bytes) -> None:
        arguments = marshal.loads(payload)
        try:
            if kind == protocol.SPAWN:
                self._children[number] = Child(**arguments)
                return
            if output := self._calls[kind](**arguments):
                self._send(protocol.STDOUT, number, output)
        except (OSError, ValueError) as error:
            self._send(protocol.STDERR, number, os.fsencode(f"{error}\n"))
            self._send(protocol.EXITED, number, b"\x7d")
        else:
            self._send(protocol.EXITED, number, b"\0")

    def _serve(self, kind: int, number: int, payload: bytes) -> None:
        if kind in protocol.REQUESTS:
            self._serve_request(kind, number, payload)
        elif child := self._children.get(number):
            if kind == protocol.SIGNAL:
                _signal(-child.pid, payload[0])
            elif kind == protocol.RESIZE:
                child.resize(payload)
            elif kind == protocol.OUTPUT_TAKEN:
                child.credit += protocol.OUTPUT_CREDIT
            elif payload:
                child.pending_input += payload
            else:
                child.close_input()

    def _wait(self) -> set[int]:
        poll = select.poll()
        poll.register(self._port, select.POLLIN)
        poll.register(self._deaths, select.POLLIN)
        for child in self._children.values():
            for descriptor in child.outputs if child.credit > 0 else ():
                poll.register(descriptor, select.POLLIN)
            if child.pending_input and child.input:
                poll.register(child.input, select.POLLOUT)
        return {descriptor for descriptor, _ in poll.poll()}

    def _step(self) -> None:
        ready = self._wait()
        for number, child in self._children.items():
            for descriptor in ready.intersection(child.outputs):
                self._relay(number, descriptor)
        if self._deaths in ready:
            os.read(self._deaths, protocol.CHUNK)
            self._reap(os.WNOHANG)
        if self._port in ready:
            for frame in self._reader.feed(os.read(self._port, protocol.CHUNK)):
                self._serve(*frame)
        for number, child in self._children.items():
            if child.pending_input:
                child.write_pending()
                if not child.pending_input:
                    self._send(protocol.INPUT_TAKEN, number)

    def run(self) -> None:
        self._send(protocol.EXITED, protocol.AGENT, b"\0")
        while True:
            self._step()


def _signal(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except ProcessLookupError:
        return
