# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Shows that a long step of the set-up is getting on."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .shell import say

# A terminal gets one line, which is drawn again and then erased. A log gets new ones.
TERMINAL_SECONDS = 2.0
LOG_SECONDS = 30.0
ERASE_LINE = "\r\x1b[K"

Measure = Callable[[], str]


def _files(directory: Path) -> Iterator[str]:
    return (os.path.join(top, name) for top, _, names in os.walk(directory) for name in names)


def objects_in(directory: Path) -> Measure:
    return lambda: f"{sum(name.endswith('.o') for name in _files(directory))} files compiled"


def size_of(directory: Path) -> Measure:
    def measure() -> str:
        total = 0
        for name in _files(directory):
            with contextlib.suppress(OSError):
                total += os.lstat(name).st_size
        return f"{total // 10**6} MB"

    return measure


def _terminal_width() -> int:
    """0 unless the standard error is a terminal, with this process in its foreground."""
    try:
        if os.tcgetpgrp(2) == os.getpgrp() and os.environ.get("TERM") != "dumb":
            return os.get_terminal_size(2).columns or 80
    except OSError:
        pass
    return 0


def _draw(text: str) -> None:
    with contextlib.suppress(OSError):
        print(ERASE_LINE + text, end="", file=sys.stderr, flush=True)


def _report(doing: str, measure: Measure | None, done: threading.Event) -> None:
    start, is_drawn = time.monotonic(), False
    while not done.wait(TERMINAL_SECONDS if _terminal_width() else LOG_SECONDS):
        figures = [f"{time.monotonic() - start:.0f} s", *([measure()] if measure else [])]
        line = f"{doing} ({', '.join(figures)})"
        if width := _terminal_width():
            _draw(f"sefa-run: {line}"[: width - 1])
            is_drawn = True
        else:
            say(f"still {line}")
    if is_drawn:
        _draw("")


@contextlib.contextmanager
def step(doing: str, measure: Measure | None = None) -> Iterator[None]:
    """Says nothing of a step that is soon over."""
    done = threading.Event()
    reporter = threading.Thread(target=_report, args=(doing, measure, done), daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()
