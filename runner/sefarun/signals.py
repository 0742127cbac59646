# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Turns the signals that end a run into an exception in the main thread."""

import signal

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def _interrupt(number: int, _frame: object) -> None:
    raise Interrupted(number)


def catch() -> None:
    """One that is ignored, as under nohup, stays so."""
    for number in ENDING:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
