# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The results as a Markdown table, a line for each peer."""

import math

from .cases import Case, Target
from .rows import Row

HEADER = "| Case | Ours | Peer | Ours / peer | Target |\n|---|---|---|---|---|"
ENGINE_HEADER = "| Case | Figure | Value |\n|---|---|---|"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _figure(row: Row) -> str:
    if row.median is None:
        return f"not run: {row.failure}" if row.unavailable else "failed"
    spread = f"{_number(min(row.figures))} to {_number(max(row.figures))}"
    if failed := row.samples.count(None):
        spread += f"; {failed} of {len(row.samples)} rounds failed"
    return f"{_number(row.median)} {row.unit} ({spread})"


def _verdict(target: Target | None, row: Row) -> str:
    if not target:
        return ""
    if math.isinf(target.least):
        wanted = f"at most {target.most:,g}"
    elif math.isinf(target.most):
        wanted = f"at least {target.least:g}"
    else:
        wanted = f"{target.least:g} to {target.most:g}"
    return wanted + {True: ": met", False: ": **missed**", None: ""}[row.meets_target]


def lines(case: Case, rows: list[Row]) -> list[str]:
    """Of a case with several sizes, the one with our worst latency."""
    title = case.title
    size = max(rows, key=lambda row: row.ratio or 0).size
    if size:
        title += f": {size:,} B"
    ours, *peers = (row for row in rows if row.size in (size, None))
    result: list[str] = []
    for row in peers if peers and not ours.unavailable else [ours]:
        cells = ["", ""] if result else [title, _figure(ours)]
        cells.append("" if row is ours else f"{row.contender}: {_figure(row)}")
        cells.append("" if row.ratio is None else f"{row.ratio:.2f}")
        cells.append(_verdict(case.targets.get(row.contender), row))
        result.append(f"| {' | '.join(cells)} |".replace("|  |", "| |").replace("|  |", "| |"))
    return result


def engine_lines(rows: list[Row]) -> list[str]:
    return [f"| {row.case} | {row.contender} | {_figure(row)} |" for row in rows]
