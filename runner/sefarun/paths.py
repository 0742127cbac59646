# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where things are: the sources, and the per-user cache that all checkouts share."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .shell import Failure, say

PACKAGE = Path(__file__).resolve().parent
GUEST = PACKAGE / "guest"
# Or the copy of the sources that is installed with sefa-run, which has no tests.
CHECKOUT = PACKAGE.parent.parent
IS_INSTALLED = not (CHECKOUT / "tests").exists()


def cache() -> Path:
    """Kernel builds live here, and kbuild takes only plain characters in a path."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("SEFA_CACHE") or base / "sefa").resolve()
    if not re.fullmatch(r"[\w./+@-]+", str(path)):
        raise Failure(f"kbuild cannot work in '{path}': set SEFA_CACHE to a path with no spaces")
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(f"cannot make the cache {path}: {error.strerror}; set SEFA_CACHE") from error
    return path


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keeps other runs from working on the directory at the same time."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w", encoding="utf-8") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run to finish with {directory}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns a cache directory, filling it first unless an earlier run got to the end."""
    directory = cache() / name
    complete = directory / ".complete"
    if not complete.exists():
        with locked(directory):
            if not complete.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                fill(directory)
                complete.touch()
    return directory


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def fingerprint(files: Iterable[Path]) -> str:
    """Changes when a file is added, removed or written."""
    states = ((path, path.stat()) for path in sorted(files))
    return digest(*(os.fsencode(f"{path} {s.st_mtime_ns} {s.st_size}") for path, s in states))


@functools.cache
def builds() -> Path:
    """In the cache. An upgrade gets a new one, since make would take its files for old."""
    sources = [path for path in CHECKOUT.rglob("*") if path.is_file()] if IS_INSTALLED else []
    return cache() / "builds" / digest(os.fsencode(CHECKOUT), fingerprint(sources).encode())


def user_build() -> Path:
    return (builds() if IS_INSTALLED else CHECKOUT / "build") / "user"
