# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The user's clusters that stay up, by name.

Each has a directory, which only its owner can enter, with a socket, a description and a log. The
cluster's process holds a lock on it, so one that can be locked is that of a dead cluster.
Directories are made, tested and removed only under the lock of the directory above.
"""

import contextlib
import fcntl
import json
import os
import shutil
import socket
import stat
import struct
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .command import Connection
from .shell import Failure, say

LAST_WORDS = 6000
READY_POLL_SECONDS = 0.1
CREDENTIALS = struct.Struct("iII")


@dataclass(frozen=True)
class Description:
    pid: int
    is_ready: bool
    # In seconds since 1970.
    started: float
    hosts: int
    directory: str
    # The command line of "start".
    arguments: list[str]


def is_owner(stream: socket.socket) -> bool:
    """Whether the process at the other end is this user's."""
    credentials = stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
    return bool(CREDENTIALS.unpack(credentials)[1] == os.geteuid())


def _top() -> Path:
    """Not in the home directory, which machines may share, nor in one that goes at logout."""
    top = Path(os.environ.get("SEFA_RUN_DIR") or f"/tmp/sefa-run-{os.geteuid()}").absolute()
    try:
        with contextlib.suppress(FileExistsError):
            top.mkdir(mode=0o700, parents=True)
        state = top.lstat()
    except OSError as error:
        raise Failure(f"cannot make {top}: {error.strerror}; set SEFA_RUN_DIR") from error
    if not stat.S_ISDIR(state.st_mode) or state.st_uid != os.geteuid() or state.st_mode & 0o077:
        raise Failure(
            f"{top} must be a directory of yours that nobody else can use (mode 700); "
            "mend that, or set SEFA_RUN_DIR to another"
        )
    return top


@contextlib.contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _locked(directory: Path) -> Iterator[None]:
    with _opened(directory) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _socket_in(directory: int) -> str:
    """A socket's path may have only 107 bytes."""
    return f"/proc/self/fd/{directory}/socket"


class Entry:
    SUFFIX = ".cluster"

    def __init__(self, name: str) -> None:
        self.name = name
        self._directory = _top() / f"{name}{self.SUFFIX}"
        self.log = self._directory / "log"

    def _is_alive(self) -> bool:
        """Clears a dead cluster away, and says so."""
        try:
            with _opened(self._directory) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        words = self.log.read_text(errors="replace")[-LAST_WORDS:] if self.log.exists() else ""
        shutil.rmtree(self._directory)
        cause = f"Its last words:\n{words.rstrip()}" if words else "Its process was killed."
        say(f"the cluster '{self.name}' had died, and is now cleared. {cause}")
        return False

    def description(self) -> Description | None:
        """None unless the cluster is alive."""
        with _locked(self._directory.parent):
            if not self._is_alive():
                return None
            return Description(**json.loads((self._directory / "description").read_bytes()))

    def describe(self, description: Description) -> None:
        draft = self._directory / "draft"
        draft.write_text(json.dumps(asdict(description)))
        draft.replace(self._directory / "description")

    def claim(self, description: Description) -> tuple[int, socket.socket]:
        """Returns the lock, which keeps the entry alive while it is open, and the listener."""
        with _locked(self._directory.parent):
            if self._is_alive():
                raise Failure(
                    f"the cluster '{self.name}' is already running; "
                    f"end it with 'sefa-run stop {self.name}', or give another --name"
                )
            self._directory.mkdir(mode=0o700)
            lock = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.describe(description)
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(_socket_in(lock))
            listener.listen()
        return lock, listener

    def is_held_by(self, lock: int) -> bool:
        """False if something, such as a cleaner of /tmp, has made the cluster unreachable."""
        try:
            is_ours = os.path.samestat(os.fstat(lock), self._directory.stat())
        except OSError:
            return False
        return is_ours and (self._directory / "socket").exists()

    def release(self, lock: int) -> None:
        with contextlib.suppress(FileNotFoundError), _locked(self._directory.parent):
            if self.is_held_by(lock):
                shutil.rmtree(self._directory)

    def connect(self) -> Connection | None:
        """None unless the cluster is alive.

        Waits for one that is starting, so that a caller who gives up has left it no command.
        """
        description = self.description()
        if description and not description.is_ready:
            say(f"waiting for the cluster '{self.name}' to start")
        while description and not description.is_ready:
            time.sleep(READY_POLL_SECONDS)
            description = self.description()
        if not description:
            return None
        stream = socket.socket(socket.AF_UNIX)
        try:
            with _opened(self._directory) as descriptor:
                stream.connect(_socket_in(descriptor))
        except OSError as error:
            stream.close()
            raise Failure(f"the cluster '{self.name}' does not answer: {error.strerror}") from error
        return Connection(stream)


def entries() -> list[Entry]:
    """Some may be dead."""
    return [Entry(path.stem) for path in sorted(_top().glob(f"*{Entry.SUFFIX}"))]
