# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs a case's contenders in turn, several times over, and works out medians and ratios."""

import statistics
from dataclasses import dataclass, field

from sefarun.shell import Failure

from .cases import Case
from .testbed import Testbed, Unavailable


@dataclass
class Row:
    case: str
    contender: str
    unit: str
    # In a case that has several.
    size: int | None = None
    samples: list[float] = field(default_factory=list)
    median: float | None = None
    # Ours divided by this contender's: the median over the rounds, since the two runs of a round
    # see much the same load on the machine.
    ratio: float | None = None
    meets_target: bool | None = None
    failure: str = ""
    # The testbed was at fault.
    unavailable: bool = False


def _sample(bed: Testbed, case: Case, name: str, rows: dict[int | None, Row]) -> None:
    contender = case.contenders[name]
    try:
        bed.prepare(case.setting, contender.link_type, contender.queues)
        found = contender.measure(bed)
    except (Failure, Unavailable, ValueError, LookupError) as error:
        is_known = isinstance(error, Failure | Unavailable)
        failure = str(error) if is_known else f"its output cannot be read: {error!r}"
        rows.clear()
        rows[None] = Row(case.name, name, case.unit, failure=failure)
        rows[None].unavailable = isinstance(error, Unavailable)
        return
    for size, value in found.items() if isinstance(found, dict) else [(None, found)]:
        rows.setdefault(size, Row(case.name, name, case.unit, size)).samples.append(value)


def _judge(case: Case, row: Row, ours: Row | None) -> None:
    row.median = statistics.median(row.samples)
    if ours and ours is not row and ours.samples and all(row.samples):
        pairs = zip(ours.samples, row.samples, strict=True)
        row.ratio = statistics.median(mine / theirs for mine, theirs in pairs)
    target, figure = case.targets.get(row.contender), row.median if row is ours else row.ratio
    if target and figure is not None:
        row.meets_target = target.least <= figure <= target.most


def measure(bed: Testbed, case: Case, repeats: int) -> list[Row]:
    """Ours come first. A contender that fails once has one row, which says why."""
    found: dict[str, dict[int | None, Row]] = {name: {} for name in case.contenders}
    for _ in range(repeats):
        for name, rows in found.items():
            if not any(row.failure for row in rows.values()):
                _sample(bed, case, name, rows)
    ours = next(iter(found.values()))
    all_rows = [row for rows in found.values() for row in rows.values()]
    for row in all_rows:
        if row.samples:
            _judge(case, row, ours.get(row.size))
    return all_rows
