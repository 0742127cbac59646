# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run: does what its command line asks for, and returns the exit status."""

import shlex
import sys
import time

from . import client, options, registry, signals, streams
from .command import FAILED
from .shell import Failure, say

NONE_RUNNING = 1


def _running() -> dict[str, registry.Description]:
    found = {entry.name: entry.description() for entry in registry.entries()}
    return {name: description for name, description in found.items() if description}


def _absence(name: str) -> str:
    others = ", ".join(_running())
    return f"no cluster '{name}' is running{others and f' (running: {others})'}"


def _exec(given: options.Options) -> int:
    connection = registry.Entry(given.name).connect()
    if not connection:
        raise Failure(f"{_absence(given.name)}; 'sefa-run start {given.name}' starts it")
    return client.run(connection, given.command)


def _stop(given: options.Options) -> int:
    """Stopping twice is no error, so that a script can always end with it."""
    if connection := registry.Entry(given.name).connect():
        return client.stop(connection)
    say(_absence(given.name))
    return 0


def _status(given: options.Options) -> int:
    running = _running()
    if given.is_named:
        running = {name: about for name, about in running.items() if name == given.name}
    if not running:
        say(_absence(given.name) if given.is_named else "no cluster is running")
        return NONE_RUNNING
    rows = [["NAME", "STATE", "UP", "HOSTS", "PID", "DIRECTORY", "STARTED WITH"]]
    for name, about in running.items():
        minutes, seconds = divmod(max(0, int(time.time() - about.started)), 60)
        age = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        state = "running" if about.is_ready else "starting"
        figures = (age, str(about.hosts), str(about.pid))
        rows.append([name, state, *figures, about.directory, shlex.join(about.arguments)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    streams.show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    return 0


def _boot(given: options.Options) -> int:
    # Imported only now, since every "exec" would pay for them.
    from . import daemon, single

    return daemon.start(given, sys.argv[1:]) if given.action == "start" else single.run(given)


def main() -> int:
    streams.occupy_closed_streams()
    signals.catch()
    try:
        given = options.parse(sys.argv[1:])
        return {"exec": _exec, "status": _status, "stop": _stop}.get(given.action, _boot)(given)
    except (Failure, OSError) as failure:
        say(str(failure))
        return FAILED
    except signals.Interrupted as interrupted:
        return 128 + interrupted.number
