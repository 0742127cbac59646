# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A job is a command and all that it starts, on whichever host. Each has a cgroup."""

import os
import select

from . import libc
from .protocol import JOBS

# The agent serves nobody while it waits, and a process may be stuck in the kernel.
EXIT_MILLISECONDS = 2000
TCP_LISTEN = b"0A"


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def create(job: int) -> str:
    """Returns the file by which a process joins it."""
    if not os.path.ismount(JOBS):
        libc.mount("cgroup2", JOBS, "cgroup2")
    os.mkdir(f"{JOBS}/{job}")
    return f"{JOBS}/{job}/cgroup.procs"


def processes(job: int) -> list[int]:
    return sorted(map(int, _read(f"{JOBS}/{job}/cgroup.procs").split()))


def end(*, job: int, kill: bool) -> None:
    """Without kill, what the command left in the background runs on."""
    if not os.path.isdir(f"{JOBS}/{job}"):
        return
    with open(f"{JOBS}/{job}/cgroup.events", "rb", buffering=0) as events:
        if kill:
            with open(f"{JOBS}/{job}/cgroup.kill", "wb") as file:
                file.write(b"1")
        change = select.poll()
        change.register(events, select.POLLPRI)
        while b"populated 1" in os.pread(events.fileno(), 256, 0):
            if not kill or not change.poll(EXIT_MILLISECONDS):
                return
    os.rmdir(f"{JOBS}/{job}")


def _listeners(pid: int) -> dict[str, int]:
    """The port of each listening socket on a process's host, by its name in /proc/PID/fd."""
    tables = (f"/proc/{pid}/net/{name}" for name in ("tcp", "tcp6"))
    rows = (row.split() for t in tables if os.path.exists(t) for row in _read(t).splitlines())
    return {f"socket:[{int(r[9])}]": int(r[1][-4:], 16) for r in rows if r[3] == TCP_LISTEN}


def list_ports(*, job: int) -> bytes:
    """The TCP ports on which the job listens, with spaces between."""
    ports: set[int] = set()
    for pid in processes(job):
        try:
            files = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")}
            if any(name.startswith("socket:") for name in files):
                ports.update(port for name, port in _listeners(pid).items() if name in files)
        except OSError:
            # It has ended or closed a file. The caller asks again.
            continue
    return " ".join(map(str, sorted(ports))).encode()
