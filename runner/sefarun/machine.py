# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One running VM, and the connection to the agent in it."""

import contextlib
import functools
import itertools
import marshal
import os
import socket
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from . import initramfs, qemu
from .config import Config
from .console import Console
from .guest import protocol
from .process import Process, Sink, Timeout
from .shell import Failure

BOOT_SECONDS = 300


class Machine:
    def __init__(self, config: Config, image: Path, modules: Path) -> None:
        self.console = Console()
        self._numbers = itertools.count(protocol.AGENT + 1)
        self._sending = threading.Lock()
        # Why the VM has gone; empty while it runs.
        self.lost = ""
        self._end = "the VM stopped"
        agent = Process("booting the VM", lambda _kind, _data: None, None)
        self._processes = {protocol.AGENT: agent}
        self._channel, theirs = socket.socketpair()
        with theirs, open(os.memfd_create("initramfs"), "wb") as archive:
            archive.write(initramfs.make(config, modules))
            archive.flush()
            inherited = (archive.fileno(), self.console.descriptor, theirs.fileno())
            self._qemu = subprocess.Popen(
                qemu.command(config, image, *inherited),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=inherited if config.cable is None else (*inherited, config.cable),
                # Ctrl-C is for us, to pass on.
                start_new_session=True,
            )
        threading.Thread(target=self._receive_all, daemon=True).start()
        try:
            agent.wait(BOOT_SECONDS)
        except BaseException as error:
            last_words = self.console.text()[-4000:]
            shortage = self.console.shortage(config.memory)
            self.stop()
            if shortage and isinstance(error, Failure):
                raise Failure(shortage) from error
            if isinstance(error, Timeout):
                raise Failure(f"{error}\n{last_words}") from error
            raise

    def _receive_all(self) -> None:
        reader = protocol.Reader()
        with contextlib.suppress(OSError):
            while data := self._channel.recv(1 << 20):
                for kind, number, payload in reader.feed(data):
                    process = self._processes[number]
                    if kind == protocol.EXITED:
                        del self._processes[number]
                    process.receive(kind, payload)
        assert self._qemu.stdout
        with self._qemu.stdout as output:
            complaints = output.read().decode(errors="replace")
        with contextlib.suppress(OSError):
            complaints += self.console.text()[-6000:]
        self.lost = f"{self._end}\n{complaints}".rstrip()
        for process in list(self._processes.values()):
            process.lose(self.lost)

    def _send(self, number: int, kind: int, payload: bytes) -> None:
        # If the VM has gone, whoever waits for an answer is told why.
        with self._sending, contextlib.suppress(OSError):
            self._channel.sendall(protocol.frame(kind, number, payload))

    def request(
        self,
        kind: int,
        name: str,
        arguments: Mapping[str, object],
        sinks: tuple[Sink, Sink] | None = None,
    ) -> Process:
        """The agent answers every request as a process would: with output and a status."""
        number = next(self._numbers)
        process = Process(name, functools.partial(self._send, number), sinks)
        self._processes[number] = process
        if self.lost:
            raise Failure(self.lost)
        self._send(number, kind, marshal.dumps(dict(arguments)))
        return process

    def abandon(self, reason: str) -> None:
        """Whoever waits for an answer is given the reason. stop() must still follow."""
        self._end = reason
        self._qemu.kill()

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._channel.close()
        self.console.close()
