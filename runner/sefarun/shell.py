# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Running programs on the caller's machine, and talking to the caller."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Failure(Exception):
    """A fault whose message is all that the user needs."""


def say(message: str) -> None:
    """There is nobody to tell if this fails."""
    with contextlib.suppress(OSError):
        print(f"sefa-run: {message}", file=sys.stderr, flush=True)


def system_program(name: str) -> str:
    """Finds a program even if it is in sbin, which a user's PATH leaves out."""
    path = shutil.which(name, path=SYSTEM_PATH)
    if not path:
        raise Failure(f"{name} is not installed")
    return path


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    check: bool = True,
) -> str:
    """Returns all that the command printed; a failure's message carries it."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if check and done.returncode:
        raise Failure(f"this failed: {shlex.join(map(str, command))}\n{done.stdout.rstrip()}")
    return done.stdout


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))
