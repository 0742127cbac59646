# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs a case's contenders in turn, several times over, and works out medians and ratios."""

import statistics
from dataclasses import dataclass, field, replace

from sefarun.shell import Failure

from .cases import Case, Contender
from .testbed import Testbed, Unavailable


@dataclass
class Row:
    case: str
    contender: str
    unit: str
    # In a case that has several.
    size: int | None = None
    # One for each round; None where it failed.
    samples: list[float | None] = field(default_factory=list)
    median: float | None = None
    # Ours divided by this contender's: the median over the rounds, since the two runs of a round
    # see much the same load on the machine.
    ratio: float | None = None
    meets_target: bool | None = None
    # Why the first of the failed rounds did.
    failure: str = ""
    # The testbed was at fault.
    unavailable: bool = False

    @property
    def figures(self) -> list[float]:
        return [sample for sample in self.samples if sample is not None]


# What a contender gave in one round: a figure for each size, or for None if the case has no sizes.
Outcome = dict[int | None, float] | Failure | Unavailable


def _run_round(bed: Testbed, case: Case, contender: Contender) -> Outcome:
    try:
        setting = contender.setting or case.setting
        bed.prepare(setting, contender.link_type, contender.queues, contender.module)
        found = contender.measure(bed)
    except (Failure, Unavailable) as error:
        return error
    except (ValueError, LookupError) as error:
        return Failure(f"its output cannot be read: {error!r}")
    return dict(found.items()) if isinstance(found, dict) else {None: found}


def _rows_of(case: Case, name: str, outcomes: list[Outcome]) -> dict[int | None, Row]:
    rounds = [outcome if isinstance(outcome, dict) else {} for outcome in outcomes]
    error = next((outcome for outcome in outcomes if not isinstance(outcome, dict)), "")
    sizes = list(dict.fromkeys(size for found in rounds for size in found)) or [None]
    blank = Row(case.name, name, case.unit, failure=str(error))
    blank.unavailable = isinstance(error, Unavailable)
    return {
        size: replace(blank, size=size, samples=[found.get(size) for found in rounds])
        for size in sizes
    }


def _judge(case: Case, row: Row, ours: Row | None) -> None:
    row.median = statistics.median(row.figures)
    if ours and ours is not row:
        pairs = zip(ours.samples, row.samples, strict=True)
        ratios = [mine / theirs for mine, theirs in pairs if mine is not None and theirs]
        row.ratio = statistics.median(ratios) if ratios else None
    target, figure = case.targets.get(row.contender), row.median if row is ours else row.ratio
    if target and figure is not None:
        row.meets_target = target.least <= figure <= target.most


def measure(bed: Testbed, case: Case, repeats: int) -> list[Row]:
    """Ours come first. A contender that fails a round keeps its other rounds."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in case.contenders}
    order = list(case.contenders)
    for _ in range(repeats):
        for name in order:
            outcomes[name].append(_run_round(bed, case, case.contenders[name]))
        # So that a drift in the machine's speed favours nobody.
        order.reverse()
    found = [_rows_of(case, name, rounds) for name, rounds in outcomes.items()]
    all_rows = [row for rows in found for row in rows.values()]
    for row in all_rows:
        if row.figures:
            _judge(case, row, found[0].get(row.size))
    return all_rows
