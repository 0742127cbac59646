# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The caller's end of a command: its streams, its terminal, signals and the exit status."""

import contextlib
import errno
import os
import signal
import threading
from dataclasses import replace

from . import streams
from .command import FAILED, RUN, STARTED, STOP, Command, Connection
from .process import Process
from .shell import Failure, say
from .signals import Interrupted


class _Remote:
    """What the cluster does for us, in the shape of a process. A signal to it ends the job."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._outputs = [streams.Output(stream, self._end_for_output) for stream in (1, 2)]
        sinks = (self._outputs[0].write, self._outputs[1].write)
        self.process = Process("the command", connection.send, sinks)
        # Also set when it never will.
        self.has_started = threading.Event()
        threading.Thread(target=self._receive_all, daemon=True).start()

    def _receive_all(self) -> None:
        while frame := self._connection.receive():
            if frame[0] == STARTED:
                self.has_started.set()
            else:
                self.process.receive(*frame)
        self.process.lose("the cluster went away before the end; 'sefa-run status' may say why")
        self.has_started.set()

    def _end_for_output(self) -> None:
        self.process.kill(signal.SIGPIPE)

    def interrupt(self, number: int) -> None:
        """Waits for the job to end and its files to be kept, unless another signal comes."""
        for output in self._outputs:
            output.is_patient = False
        self.process.kill(number)
        self.process.has_ended(None)

    def status(self) -> int:
        status = self.process.wait(None, check=False).returncode
        for output in self._outputs:
            if output.error and output.error.errno == errno.EPIPE:
                # As any program in a pipeline ends when its reader has seen enough.
                return 128 + signal.SIGPIPE
            if output.error:
                say(f"cannot write to {output.name}: {output.error.strerror}")
                return FAILED
        return status


def run(connection: Connection, command: Command, with_input: bool = True) -> int:
    """Runs the command with this process's directory and environment. Returns its status."""
    terminal = streams.terminal_streams() if with_input else []
    size = list(streams.window_size()) if terminal else []
    env = dict(os.environ)
    command = replace(command, directory=os.getcwd(), env=env, terminal=terminal, size=size)
    with contextlib.closing(connection):
        remote = _Remote(connection)
        connection.send(RUN, command.encode())
        try:
            remote.has_started.wait()
            if not with_input:
                remote.process.close_input()
            elif not remote.process.has_ended():
                with streams.input_to(remote.process, bool(terminal)):
                    remote.process.has_ended(None)
            return remote.status()
        except Interrupted as interrupted:
            with contextlib.suppress(Failure):
                remote.interrupt(interrupted.number)
            raise


def stop(connection: Connection) -> int:
    with contextlib.closing(connection):
        remote = _Remote(connection)
        connection.send(STOP)
        return remote.status()
