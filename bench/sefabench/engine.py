# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The case that needs no VM: the module's engine as a user program, on native instructions."""

import statistics
from collections.abc import Iterable

from sefarun import build, packages
from sefarun.shell import Failure, run

from .rows import Row

NAME = "engine"
PROGRAM = "sefa-engine-bench"


def rows_of(outputs: Iterable[str]) -> list[Row]:
    """Each output is one run's lines of CASE FIGURE VALUE UNIT."""
    rows: dict[tuple[str, str], Row] = {}
    for line in (line for output in outputs for line in output.splitlines()):
        try:
            case, figure, value, unit = line.split()
            sample = float(value)
        except ValueError as error:
            raise Failure(f"{PROGRAM} printed '{line}', not CASE FIGURE VALUE UNIT") from error
        row = rows.setdefault((case, figure), Row(case, figure, unit))
        row.samples.append(sample)
        row.median = statistics.median(row.figures)
    if not rows:
        raise Failure(f"{PROGRAM} printed no figure")
    return list(rows.values())


def measure(repeats: int) -> list[Row]:
    packages.require("run", "bench")
    program = build.user_space(PROGRAM) / "bin" / PROGRAM
    return rows_of(run(program) for _ in range(repeats))
