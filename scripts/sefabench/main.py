# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs each case's contenders in turn, several times over, and reports medians and ratios."""

import argparse
import json
import statistics
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from sefarun import qemu
from sefarun.cluster import Cluster
from sefarun.config import Config
from sefarun.shell import Failure, say

from .cases import CASES, Case


@dataclass
class Row:
    case: str
    contender: str
    unit: str
    samples: list[float]
    median: float | None = None
    # Ours divided by this contender's: the median over the rounds, since the two runs of a round
    # see much the same load on the machine.
    ratio: float | None = None
    failure: str = ""


def _measure(cluster: Cluster, case: Case, repeats: int) -> list[Row]:
    rows = [Row(case.name, name, case.unit, []) for name in case.contenders]
    for _ in range(repeats):
        for row in (row for row in rows if not row.failure):
            try:
                row.samples.append(case.contenders[row.contender](cluster))
            except Failure as failure:
                row.failure = str(failure)
                cluster.kill_all()
    for row in (row for row in rows if not row.failure):
        row.median = statistics.median(row.samples)
        if row is not rows[0] and not rows[0].failure and all(row.samples):
            pairs = zip(rows[0].samples, row.samples, strict=True)
            row.ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    return rows


def _show(case: Case, rows: list[Row]) -> None:
    for row in rows:
        start = f"{case.title if row is rows[0] else '':44}{row.contender:8}"
        if row.median is None:
            print(f"{start}failed: {row.failure.splitlines()[0]}", flush=True)
            continue
        spread = f"{min(row.samples):.1f} to {max(row.samples):.1f}"
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}"
        print(f"{start}{row.median:9.1f} {row.unit:5}{spread:>20}{ratio:>11}", flush=True)


def _run(cases: list[Case], config: Config, repeats: int) -> list[Row]:
    rows = []
    cluster = Cluster(config)
    try:
        processor = "KVM" if qemu.has_kvm() else "emulated"
        print(f"Linux {cluster.kernel.release}, {config.cpus} CPUs ({processor}), {repeats} runs")
        print(f"{'':52}{'median':>9}{'range':>26}{'sefa/peer':>11}")
        for case in cases:
            if cluster.config != replace(config, **case.link):
                cluster.rebuild(replace(config, **case.link))
            measured = _measure(cluster, case, repeats)
            _show(case, measured)
            rows += measured
        if warnings := cluster.machine.console.take_warnings():
            raise Failure(f"the guest kernel reported a fault:\n{warnings}")
    finally:
        cluster.stop()
    return rows


def main() -> int:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(prog="bench", description="Measures sefa beside its peers.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)} (all)")
    parser.add_argument("--repeat", type=int, default=5, metavar="N", help="runs of each (5)")
    parser.add_argument("--kernel", default=Config.kernel, help="as for sefa-run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample here")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(names):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(names)}")
    if given.repeat < 1:
        parser.error("--repeat must be at least 1")
    cases = [case for case in CASES if case.name in (given.cases or names)]
    try:
        rows = _run(cases, Config(kernel=given.kernel), given.repeat)
        if given.json:
            report = {"emulated": not qemu.has_kvm(), "rows": [asdict(row) for row in rows]}
            given.json.write_text(json.dumps(report, indent=1) + "\n")
    except (Failure, OSError) as failure:
        say(str(failure))
        return 1
    return 1 if any(row.failure and row.contender == "sefa" for row in rows) else 0
