# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The caller's files, as the guest has them.

A shared directory is the caller's own: names are looked up afresh, and writes go through.

All else is read-only, under an overlay in memory that takes the writes. An overlay never looks
at a file again once it has seen it, and that is what lets an emulated CPU start programs quickly.
So a cluster with live files has two layers, each an overlay on a mount of its own:

  cached  has the system's programs and libraries, and is forgotten only when those change;
  live    has the rest, and is forgotten at every refresh.

Any other cluster has only the first, for everything.
"""

import os
import stat
import time

from . import libc
from .protocol import LAYERS

SHARES = "/run/sefa/shares"
# Open files are cached, so that programs can be mapped.
SHARE_OPTIONS = "trans=virtio,version=9p2000.L,msize=512000,cache=mmap"
CLOCK_TOLERANCE_SECONDS = 1


class Shares:
    def __init__(self) -> None:
        # For each directory: where it is mounted, and a descriptor that collects write errors.
        self._mounts: dict[str, tuple[str, int]] = {}

    def mount(self, directories: list[str]) -> dict[str, str]:
        """Takes them in the order of QEMU's exports. Returns where each one is."""
        for number, directory in enumerate(directories):
            if directory not in self._mounts:
                place = f"{SHARES}/{number}"
                libc.mount(f"share{number}", place, "9p", SHARE_OPTIONS)
                self._mounts[directory] = place, os.open(place, os.O_RDONLY)
        return {directory: place for directory, (place, _) in self._mounts.items()}

    def write_back(self) -> None:
        """Fails if any write has since the last call, which its program may never have learnt."""
        for directory, (_, descriptor) in self._mounts.items():
            libc.syncfs(descriptor, directory)


def use_cached_layer(directory: str) -> None:
    if not os.path.ismount(directory):
        libc.mount(f"{LAYERS}/cached/top{directory}", directory, flags=libc.BIND)


def refresh(*, system: bool, now: float | None) -> None:
    """Forgets each file of the live layer, or of both, that no process is using."""
    # Remounting drops the unused dentries of one file system, and their inodes go with them.
    libc.mount("", "/", flags=libc.REMOUNT)
    # The first pass makes the overlay let go of the files below it.
    for _ in range(2 if system else 0):
        with open("/proc/sys/vm/drop_caches", "wb") as file:
            file.write(b"3")
    # The guest's clock stands still while a laptop sleeps, and make goes by it.
    if now and now - time.time() > CLOCK_TOLERANCE_SECONDS:
        time.clock_settime(time.CLOCK_REALTIME, now)


def list_written(*, top: str, skipped: list[str], skipped_names: list[str]) -> bytes:
    """The files and symbolic links below a directory of an upper layer, except below those paths.

    Each record is a stamp that changes with the file, a space, the path and a NUL.
    """
    records = []
    waiting = [top] if os.path.isdir(top) else []
    while waiting:
        directory = waiting.pop()
        try:
            entries = list(os.scandir(directory))
        except (FileNotFoundError, NotADirectoryError):
            continue
        if any(entry.name == "CACHEDIR.TAG" for entry in entries):
            continue
        for entry in entries:
            if entry.path in skipped or entry.name in skipped_names:
                continue
            try:
                state = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(state.st_mode):
                waiting.append(entry.path)
            elif stat.S_ISREG(state.st_mode) or stat.S_ISLNK(state.st_mode):
                records.append(f"{state.st_ino}:{state.st_size}:{state.st_ctime_ns} {entry.path}\0")
    return os.fsencode("".join(records))
